/* Rewrites a history into one that a template takes without refusing or losing any of it.
 *
 * Each adaptation touches only the shape that it names, and decides by the template and by the
 * messages of one turn. So the next turn adapts the earlier ones in the same way, and its prompt
 * begins as theirs did. */
#pragma once

#include "runtime/text/template/history/messages.h"

enum adaptation {
    /* Turns. */
    ADAPT_DEVELOPER_AS_SYSTEM = 1ULL << 0,
    ADAPT_SYSTEM_AS_USER = 1ULL << 1,
    ADAPT_JOIN_LEADING_SYSTEM = 1ULL << 2,
    ADAPT_FOLD_SYSTEM_AFTER_USER = 1ULL << 3,
    ADAPT_FOLD_SYSTEM_AFTER_ANSWER = 1ULL << 4,
    ADAPT_FOLD_SYSTEM_AFTER_RESULT = 1ULL << 5,
    ADAPT_FOLD_SYSTEM_WITHIN_TURN = 1ULL << 6, /* Where it parts two of one speaker. */
    ADAPT_JOIN_USERS = 1ULL << 7,
    ADAPT_JOIN_ASSISTANTS = 1ULL << 8,
    ADAPT_DROP_EMPTY_ANSWERS = 1ULL << 9,
    ADAPT_START_WITH_USER = 1ULL << 10, /* After any system message. */
    ADAPT_START_WITH_USER_OR_SYSTEM = 1ULL << 11,
    ADAPT_HAVE_A_USER = 1ULL << 12,
    ADAPT_ANSWER_BEFORE_USER = 1ULL << 13, /* Where a user follows calls or their results. */

    /* Tools. */
    ADAPT_TOOLS_AS_TEXT = 1ULL << 14,
    ADAPT_CALLS_AS_TEXT = 1ULL << 15,         /* And their results. */
    ADAPT_STRAY_RESULTS_AS_TEXT = 1ULL << 16, /* Those that follow no call. */
    ADAPT_ONE_CALL_A_TURN = 1ULL << 17,
    ADAPT_CONTENT_BEFORE_CALLS = 1ULL << 18,       /* In a turn of its own. */
    ADAPT_LATER_CONTENT_BEFORE_CALLS = 1ULL << 19, /* Likewise, but for the first turn of calls. */
    ADAPT_CONTENT_IN_RESULT = 1ULL << 20, /* Where it can stand neither beside calls nor before. */
    ADAPT_NAME_RESULTS = 1ULL << 21,

    /* Members. */
    ADAPT_DESCRIBE_TOOLS = 1ULL << 22,
    ADAPT_STRING_ARGUMENTS = 1ULL << 23,
    ADAPT_WRAP_TEXT_ARGUMENTS = 1ULL << 24,  /* In an object. */
    ADAPT_WRAP_OTHER_ARGUMENTS = 1ULL << 25, /* Those that are neither text nor an object. */
    ADAPT_SHORT_IDS = 1ULL << 26,
    ADAPT_NULL_CONTENT = 1ULL << 27, /* Beside calls. */
    ADAPT_THINKING_MEMBER = 1ULL << 28,
    ADAPT_THINKING_PART = 1ULL << 29,
    ADAPT_CONTENT_AS_THINKING = 1ULL << 30, /* Where calls have both. */

    /* Without these, several parts of text are joined by line feeds. */
    ADAPT_ONLY_PARTS = 1ULL << 31, /* Even for one. */
    ADAPT_LEADING_SYSTEM_PARTS = 1ULL << 32,
    ADAPT_LATER_SYSTEM_PARTS = 1ULL << 33,
    ADAPT_USER_PARTS = 1ULL << 34,
    ADAPT_ASSISTANT_PARTS = 1ULL << 35,

    /* Words that a template trips over. */
    ADAPT_DEFAULTS_AS_TEXT = 1ULL << 36,
    ADAPT_DESCRIBE_KEYWORD_PARAMETERS = 1ULL << 37,
    ADAPT_PART_QUOTED_HEADERS = 1ULL << 38,
};

/* The structure that tools and calls have as text. */
#define HERMES_TAGS "<tools></tools><tool_call></tool_call><tool_response></tool_response>"

struct history {
    struct workspace *space;
    uint64_t adaptations;
    struct message *first;
    struct value tools; /* A list, or none. */
};

static inline bool history_needs(const struct history *history, enum adaptation adaptation)
{
    return (history->adaptations & adaptation) != 0;
}

void history_adapt(struct history *history);
