#include "runtime/text/template/history/adapt.h"

#include "base/arithmetic.h"
#include "runtime/text/template/history/rewrites.h"

/* What changes a message's role comes before what joins messages, and that before what adds any. */
static const struct {
    uint64_t adaptations; /* Any one of them asks for it. */
    void (*rewrite)(struct history *history);
} steps[] = {
    {ADAPT_DEVELOPER_AS_SYSTEM, rename_developers},
    {ADAPT_DROP_EMPTY_ANSWERS, drop_empty_answers},
    {ADAPT_TOOLS_AS_TEXT, write_tools_as_text},
    {ADAPT_DEFAULTS_AS_TEXT, write_defaults_as_text},
    {ADAPT_DESCRIBE_KEYWORD_PARAMETERS, describe_keyword_parameters},
    {ADAPT_CALLS_AS_TEXT, write_calls_as_text},
    {ADAPT_JOIN_LEADING_SYSTEM, join_leading_system},
    {ADAPT_FOLD_SYSTEM_AFTER_USER | ADAPT_FOLD_SYSTEM_AFTER_ANSWER |
         ADAPT_FOLD_SYSTEM_AFTER_RESULT | ADAPT_FOLD_SYSTEM_WITHIN_TURN,
     fold_later_system},
    {ADAPT_SYSTEM_AS_USER, give_system_to_user},
    {ADAPT_STRAY_RESULTS_AS_TEXT, write_stray_results_as_text},
    {ADAPT_JOIN_USERS, join_users},
    {ADAPT_JOIN_ASSISTANTS, join_assistants},
    {ADAPT_CONTENT_IN_RESULT, put_content_in_result},
    {ADAPT_NAME_RESULTS, name_results},
    {ADAPT_ONE_CALL_A_TURN, make_one_call_a_turn},
    {ADAPT_CONTENT_BEFORE_CALLS | ADAPT_LATER_CONTENT_BEFORE_CALLS, put_content_before_calls},
    {ADAPT_CONTENT_AS_THINKING, put_content_in_thinking},
    {ADAPT_ANSWER_BEFORE_USER, answer_before_user},
    {ADAPT_START_WITH_USER | ADAPT_START_WITH_USER_OR_SYSTEM, start_with_user},
    {ADAPT_HAVE_A_USER, have_a_user},
    {ADAPT_PART_QUOTED_HEADERS, part_quoted_headers},
};

void history_adapt(struct history *history)
{
    for (size_t i = 0; i < COUNT_OF(steps) && !history->space->failed; i++) {
        if (history->adaptations & steps[i].adaptations)
            steps[i].rewrite(history);
    }
}
