/* A response's `instructions` and `input`. */
#pragma once

#include "server/formats/responses/namespaces.h"
#include "server/formats/translation/transcript.h"

/* An item may bring tools of its own, which join `namespaces`. */
void responses_read_input(struct transcript *transcript, struct namespaces *namespaces,
                          const struct fields *fields);
