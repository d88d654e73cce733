/* Lists this host's cards, through a process of its own. */
#pragma once

#include "parallel/group.h"
#include "runtime/ranks/front/executor.h"
#include "runtime/ranks/placement/placement.h"

/* Leaves any probe to the caller to free, so that nobody waits while it ends. */
bool survey_cards(const struct executor_options *options, struct group **probe,
                  struct card_survey *survey, struct error *err);
