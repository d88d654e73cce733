/* A message's `system` and `messages`. */
#pragma once

#include "server/formats/translation/transcript.h"

/* A system message may set the effort from there on. `*effort` becomes the last of those. */
void messages_read_content(struct transcript *transcript, const struct fields *fields,
                           const json_t **effort);
