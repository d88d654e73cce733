/* What the machine has: its cards, their driver and the links between them. */
#pragma once

#include "runtime/ranks/placement/placement.h"

struct survey {
    struct card_survey cards;
    struct links_message links; /* Only if there is a card. */
};

bool survey_take(const struct config *config, struct survey *survey, struct error *err);
/* As lines for people. */
void survey_write(const struct survey *survey, struct buffer *out);
