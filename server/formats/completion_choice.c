/* A choice of /v1/completions: text, and log-probabilities as four parallel lists. */
#include <string.h>

#include "base/arithmetic.h"
#include "base/utf8.h"
#include "server/formats/choice.h"

static bool same_spelling(const struct choice *choice, int32_t a, int32_t b)
{
    if (a == b || choice->request->tokens_as_ids)
        return a == b;
    struct token_bytes first = tokenizer_token_bytes(choice->model->tokenizer, a);
    struct token_bytes second = tokenizer_token_bytes(choice->model->tokenizer, b);
    return first.length > 0 && first.length == second.length &&
           memcmp(first.data, second.data, first.length) == 0;
}

/* Leaves out a token that is spelt like one of the `earlier` alternatives, which are likelier: of
 * two equal keys, a JSON reader would keep the last. */
static void write_alternative(const struct choice *choice, const struct output_result *result,
                              size_t earlier, int32_t token, float logprob, struct buffer *out)
{
    for (size_t i = 0; i < earlier; i++) {
        if (same_spelling(choice, token, result->top_tokens[i]))
            return;
    }
    if (earlier > 0)
        buffer_append_byte(out, ',');
    choice_write_token(choice, token, out);
    buffer_append_byte(out, ':');
    choice_write_logprob(logprob, out);
}

static void write_alternatives(const struct choice *choice, int32_t token,
                               const struct output_result *result, struct buffer *out)
{
    size_t count = (size_t)choice->request->spec.sampling.top_logprobs;
    buffer_append_byte(out, '{');
    for (size_t i = 0; i < count; i++)
        write_alternative(choice, result, i, result->top_tokens[i], result->top_logprobs[i], out);
    write_alternative(choice, result, count, token, result->logprob, out);
    buffer_append_byte(out, '}');
}

static void pass_generated_token(struct choice *choice, int32_t token)
{
    const struct tokenizer *tokenizer = choice->model->tokenizer;
    struct token_bytes bytes = tokenizer_token_bytes(tokenizer, token);
    if (!choice->request->spec.skip_special_tokens || !tokenizer_is_control(tokenizer, token))
        choice->characters += utf8_count(bytes.data, bytes.length);
}

/* The echo has the control tokens that the client wrote, but neither an added BOS nor the space
 * that some tokenizers put first. */
static void pass_prompt_token(struct choice *choice, int32_t token)
{
    const struct tokenizer *tokenizer = choice->model->tokenizer;
    const char *rest = buffer_string(&choice->prompt->echo) + choice->echo_bytes;
    size_t rest_length = choice->prompt->echo.length - choice->echo_bytes;
    struct token_bytes bytes = tokenizer_token_bytes(tokenizer, token);
    size_t length = bytes.length;
    bool is_echoed =
        length == 0 || (length <= rest_length && memcmp(rest, bytes.data, length) == 0);
    if (!is_echoed && tokenizer_is_control(tokenizer, token))
        return;
    if (!is_echoed && bytes.data[0] == ' ' && rest[0] != ' ')
        length--;
    length = MIN(length, rest_length);
    choice->echo_bytes += length;
    choice->characters += utf8_count(rest, length);
}

/* `result` is NULL for a prompt's first token, which nothing predicts. */
static void add_logprobs(struct choice *choice, int32_t token, const struct output_result *result)
{
    choice_write_token(choice, token, choice_next_item(choice, CHOICE_TOKENS));
    json_write_integer(choice_next_item(choice, CHOICE_TEXT_OFFSETS), (int64_t)choice->characters);

    struct buffer *logprobs = choice_next_item(choice, CHOICE_LOGPROBS);
    struct buffer *alternatives = choice_next_item(choice, CHOICE_TOP_LOGPROBS);
    if (result) {
        choice_write_logprob(result->logprob, logprobs);
        write_alternatives(choice, token, result, alternatives);
    } else {
        buffer_append_string(logprobs, "null");
        buffer_append_string(alternatives, "null");
    }
}

static void add_score(struct choice *choice, uint32_t position, const struct output_result *result)
{
    const struct prompt *prompt = choice->prompt;
    add_logprobs(choice, prompt->tokens.ids[position], result);
    pass_prompt_token(choice, prompt->tokens.ids[position]);
    /* Whatever a normalizer did to the prompt, the reply begins where the echo ends. */
    if (position == prompt->tokens.count - 1)
        choice->characters = utf8_count(prompt->echo.data, prompt->echo.length);
}

static bool add(struct choice *choice, const struct event *event, struct error *err)
{
    (void)err;
    struct buffer *text = &choice->columns[CHOICE_TEXT];
    if (!choice->started) {
        buffer_append(text, choice->prompt->echo.data, choice->prompt->echo.length);
        if (choice->request->spec.score_prompt)
            add_score(choice, 0, NULL);
    }
    if (event->kind == EVENT_SCORE) {
        add_score(choice, event->position, event->logprobs);
        return true;
    }
    buffer_append(text, event->text, event->text_length);
    if (event->logprobs && event->token != NO_TOKEN) {
        add_logprobs(choice, event->token, event->logprobs);
        pass_generated_token(choice, event->token);
    }
    return true;
}

static void write_logprobs(const struct choice *choice, struct buffer *out)
{
    static const struct {
        enum choice_column column;
        const char *name;
    } lists[] = {
        {CHOICE_TOKENS, "tokens"},
        {CHOICE_LOGPROBS, "token_logprobs"},
        {CHOICE_TOP_LOGPROBS, "top_logprobs"},
        {CHOICE_TEXT_OFFSETS, "text_offset"},
    };
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        buffer_append_byte(out, i == 0 ? '{' : ',');
        choice_write_list(choice, lists[i].column, lists[i].name, out);
    }
    buffer_append_byte(out, '}');
}

static const char *write_members(const struct choice *choice, struct buffer *out)
{
    const struct buffer *text = &choice->columns[CHOICE_TEXT];
    buffer_append_string(out, ",\"text\":");
    json_write_string(out, buffer_string(text), text->length);
    buffer_append_string(out, ",\"logprobs\":");
    if (choice->request->spec.sampling.top_logprobs == NO_LOGPROBS)
        buffer_append_string(out, "null");
    else
        write_logprobs(choice, out);
    return finish_reason_name(choice->finish);
}

const struct choice_shape completion_shape = {
    .id_prefix = "cmpl-",
    .object = "text_completion",
    .chunk_object = "text_completion",
    .add = add,
    .write = write_members,
};
