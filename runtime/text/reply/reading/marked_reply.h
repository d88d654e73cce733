/* The stages of a reply that is plain text, with markers around its reasoning and its calls. */
#pragma once

#include "runtime/text/reply/reading/reading.h"

bool read_marked_reply(struct reading *reading);
bool read_marked_answer(struct reading *reading); /* For one whose reasoning is over. */
