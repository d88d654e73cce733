/* Steps that read arguments written in tags, and give them as JSON.
 *
 * A value is bare text. It is read as JSON if that gives a type which the tool's schema allows for
 * it, or if the schema allows no string. Otherwise it is a string. */
#pragma once

#include "runtime/text/grammar/schema/argument_tags.h"
#include "runtime/text/reply/reading/call_reader.h"

/* Reads through `tags->end`, for a draft that has its name. `tags` must outlast the reader. */
enum scan_status read_tagged_arguments(struct call_reader *reader, const struct argument_tags *tags,
                                       call_step *after);
