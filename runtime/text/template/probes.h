/* Learns what a template accepts by rendering small chats, and looking for their words. */
#pragma once

#include "runtime/text/template/prompt.h"

/* Fills in the rest of a style that has its template and named tokens. Many templates behave
 * differently in chats with tools. ERROR_UNSUPPORTED means that even the simplest chat needs a
 * construct that we lack. */
bool probes_learn(struct prompt_style *style, bool with_tools, struct error *err);
