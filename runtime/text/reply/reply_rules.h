/* What one request allows of reasoning and tool calls. */
#pragma once

#include <jansson.h>
#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "runtime/text/reply/reply_format.h"
#include "runtime/text/template/chat_template.h"

enum {
    MAX_TOOLS = 1024
};

enum tool_choice {
    TOOL_CHOICE_NONE, /* Also when there are no tools. */
    TOOL_CHOICE_AUTO,
    TOOL_CHOICE_REQUIRED,
    TOOL_CHOICE_NAMED,
};

/* Start with {.format = ...}, call reply_rules_read_tools, and copy `thinking` from the chat's
 * prompt. */
struct reply_rules {
    struct reply_format format;
    enum chat_thinking thinking;
    enum tool_choice choice;
    bool parallel_calls;
    bool whole_calls;       /* A call does not stream, and one that does not parse is content. */
    json_t *argument_types; /* From a tool's name to the types of its properties, where needed. */
    size_t held_bytes;      /* About what that takes. */

    const json_t *tools; /* Borrowed from the request, and read only while its grammar is built. */
    uint8_t excluded[MAX_TOOLS / CHAR_BIT]; /* A bit for each that `tool_choice` rules out. */
};

void reply_rules_release(struct reply_rules *rules);

/* Checks and reads the request's `tools` and `tool_choice`, each NULL if absent. */
bool reply_rules_read_tools(struct reply_rules *rules, const json_t *tools,
                            const json_t *tool_choice, bool parallel_calls, struct error *err);
/* Has a call to `alias` read with the types of the tool `name`, unless a tool is called `alias`. */
bool reply_rules_add_alias(struct reply_rules *rules, const char *alias, const char *name,
                           struct error *err);
/* The `function` of the tool at `index`. */
const json_t *reply_rules_function(const struct reply_rules *rules, size_t index);
bool reply_rules_allow(const struct reply_rules *rules, size_t index);

static inline bool reply_rules_must_call(const struct reply_rules *rules)
{
    return rules->choice == TOOL_CHOICE_REQUIRED || rules->choice == TOOL_CHOICE_NAMED;
}
