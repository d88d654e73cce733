/* Rewrites a history into one that a template takes without refusing or losing any of it.
 *
 * Each adaptation touches only the shape that it names, and decides by the template and by the
 * messages of one turn. So the next turn adapts the earlier ones in the same way, and its prompt
 * begins as theirs did. */
#pragma once

#include "runtime/text/template/history/messages.h"

enum adaptation {
    /* Turns. */
    ADAPT_DEVELOPER_AS_SYSTEM = 1 << 0,
    ADAPT_SYSTEM_AS_USER = 1 << 1,
    ADAPT_JOIN_LEADING_SYSTEM = 1 << 2,
    ADAPT_FOLD_LATER_SYSTEM = 1 << 3,
    ADAPT_FOLD_SYSTEM_WITHIN_TURN = 1 << 4, /* Where it parts two of one speaker. */
    ADAPT_JOIN_USERS = 1 << 5,
    ADAPT_JOIN_ASSISTANTS = 1 << 6,
    ADAPT_DROP_EMPTY_ANSWERS = 1 << 7,
    ADAPT_START_WITH_USER = 1 << 8,
    ADAPT_HAVE_A_USER = 1 << 9,
    ADAPT_ANSWER_BEFORE_USER = 1 << 10, /* Where a user follows calls or their results. */

    /* Tools. */
    ADAPT_TOOLS_AS_TEXT = 1 << 11,
    ADAPT_CALLS_AS_TEXT = 1 << 12,         /* And their results. */
    ADAPT_STRAY_RESULTS_AS_TEXT = 1 << 13, /* Those that follow no call. */
    ADAPT_ONE_CALL_A_TURN = 1 << 14,
    ADAPT_CONTENT_BEFORE_CALLS = 1 << 15,       /* In a turn of its own. */
    ADAPT_LATER_CONTENT_BEFORE_CALLS = 1 << 16, /* Likewise, but for the first turn of calls. */
    ADAPT_CONTENT_IN_RESULT = 1 << 17, /* Where it can stand neither beside calls nor before. */
    ADAPT_NAME_RESULTS = 1 << 18,

    /* Members. */
    ADAPT_DESCRIBE_TOOLS = 1 << 19,
    ADAPT_STRING_ARGUMENTS = 1 << 20,
    ADAPT_WRAP_ARGUMENTS = 1 << 21, /* Those that are no object. */
    ADAPT_SHORT_IDS = 1 << 22,
    ADAPT_NULL_CONTENT = 1 << 23, /* Beside calls. */
    ADAPT_THINKING_MEMBER = 1 << 24,
    ADAPT_THINKING_PART = 1 << 25,
    ADAPT_CONTENT_AS_THINKING = 1 << 26, /* Where calls have both. */

    /* Without these, several parts of text are joined by line feeds. */
    ADAPT_LEADING_SYSTEM_PARTS = 1 << 27,
    ADAPT_LATER_SYSTEM_PARTS = 1 << 28,
    ADAPT_USER_PARTS = 1 << 29,
    ADAPT_ASSISTANT_PARTS = 1 << 30,
};

/* The structure that tools and calls have as text. */
#define HERMES_TAGS "<tools></tools><tool_call></tool_call><tool_response></tool_response>"

struct history {
    struct workspace *space;
    uint32_t adaptations;
    struct message *first;
    struct value tools; /* A list, or none. */
};

static inline bool history_needs(const struct history *history, enum adaptation adaptation)
{
    return (history->adaptations & adaptation) != 0;
}

void history_adapt(struct history *history);
