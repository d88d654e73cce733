/* A response's `tools` and `tool_choice`. */
#pragma once

#include "server/formats/responses/namespaces.h"
#include "server/formats/translation/transcript.h"

/* `offered`, unless NULL, is a list that gains each tool which is not left out. */
void responses_read_tools(struct transcript *transcript, struct namespaces *namespaces,
                          const struct place *tools, json_t *offered);
/* Call it after all the tools are read. */
void responses_read_tool_choice(struct transcript *transcript, const struct namespaces *namespaces,
                                const struct place *choice);
