#include "server/api/readers/reasoning_fields.h"

#include <string.h>

#include "base/arithmetic.h"
#include "runtime/text/tokenizer/detokenizer.h"

enum {
    NO_BUDGET = -1,
    MARKER_TOKENS = 32, /* More than a marker and the white space after it take. */
};

static bool ends_with(const struct buffer *text, const char *marker)
{
    size_t end = text->length;
    while (end > 0 && text->data[end - 1] == '\n')
        end--;
    return end >= strlen(marker) &&
           memcmp(text->data + end - strlen(marker), marker, strlen(marker)) == 0;
}

/* Rendering has looked for <think> alone. */
static bool find_other_thinking(struct reply_rules *rules, const struct token_list *prompt,
                                const struct tokenizer *tokenizer, struct error *err)
{
    const struct reasoning_markers *markers = &reasoning_markers[rules->format.reasoning];
    size_t count = MIN(prompt->count, MARKER_TOKENS);
    SCOPED_BUFFER end = {0};
    if (!detokenize(tokenizer, prompt->ids + prompt->count - count, count, false, &end, err))
        return false;
    bool is_continued = rules->thinking != CHAT_THINKING_UNDECIDED;
    if (is_continued || (!markers->header_end && ends_with(&end, markers->close)))
        rules->thinking = CHAT_THINKING_OVER;
    else if (!markers->header_end && ends_with(&end, markers->opening))
        rules->thinking = CHAT_THINKING_OPEN;
    return true;
}

/* Whoever stops at the closing marker wants the reasoning alone. */
static bool stops_at(const struct request_spec *spec, const char *marker)
{
    for (size_t i = 0; i < spec->stop_string_count; i++) {
        if (memmem(spec->stop_strings[i].text, spec->stop_strings[i].length, marker,
                   strlen(marker)))
            return true;
    }
    return false;
}

static bool set_budget(struct reasoning_spec *spec, uint32_t budget,
                       const struct tokenizer *tokenizer, struct error *err)
{
    const char *marker = spec->start.markers->close;
    struct token_list tokens = {0};
    bool encoded = tokenizer_encode(tokenizer, marker, strlen(marker), &(struct encode_options){0},
                                    &tokens, err);
    spec->budget = budget;
    for (size_t i = 0; i < MIN(tokens.count, MAX_CLOSING_TOKENS); i++)
        spec->closing[spec->closing_count++] = tokens.ids[i];
    token_list_release(&tokens);
    return encoded;
}

bool reasoning_fields_read(struct generation_request *request, const struct served_model *model,
                           const struct fields *fields)
{
    static const enum reasoning_stage stages[] = {
        [CHAT_THINKING_UNDECIDED] = REASONING_MAY_OPEN,
        [CHAT_THINKING_OPEN] = REASONING_OPEN,
        [CHAT_THINKING_OVER] = REASONING_OVER,
    };
    struct reply_rules *rules = &request->reply_rules;
    struct error *err = &fields->failure->error;
    int64_t budget =
        field_integer(fields, "thinking_token_budget", NO_BUDGET, NO_BUDGET, INT64_MAX);
    request->hides_reasoning = !field_boolean(fields, "include_reasoning", true);
    if (!fields_ok(fields) ||
        (rules->format.reasoning != REASONING_THINK &&
         !find_other_thinking(rules, &request->prompts[0].tokens, model->tokenizer, err)))
        return false;

    const struct reasoning_markers *markers = &reasoning_markers[rules->format.reasoning];
    request->spec.reasoning = (struct reasoning_spec){
        .start = {markers, stages[rules->thinking], .may_follow_space = rules->format.thinks},
        .meets_stop_strings = stops_at(&request->spec, markers->close),
    };
    /* No reply is long enough to spend a larger one. */
    return budget == NO_BUDGET || budget > INT32_MAX ||
           set_budget(&request->spec.reasoning, (uint32_t)budget, model->tokenizer, err);
}
