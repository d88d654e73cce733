/* Each of its choices is text, with log-probabilities as four parallel lists. */
#include "server/formats/completions.h"

#include <string.h>

#include "base/arithmetic.h"
#include "base/utf8.h"
#include "server/formats/completion_fields.h"
#include "server/formats/envelope.h"
#include "server/formats/ranked_logprobs.h"
#include "server/formats/spelling.h"

enum part {
    PART_TEXT,
    PART_TOKEN_IDS,
    PART_TOKENS,
    PART_LOGPROBS,
    PART_TOP_LOGPROBS,
    PART_TEXT_OFFSETS,
    PART_PROMPT_LOGPROBS,
    PART_COUNT,
};
_Static_assert((int)PART_COUNT <= ANSWER_EXPERTS, "an answer has room for them");

/* How much of a prompt's echo its tokens so far cover. */
struct text_cursor {
    size_t characters;
    size_t echo_bytes;
};

struct completion {
    struct envelope envelope;
    bool echoes_logprobs;
    /* These are there only for log-probabilities. */
    struct text_cursor *prompt_cursors;
    size_t *generated_characters; /* For each answer. */
};

static bool read_request(struct generation_request *request, const struct served_model *model,
                         const struct fields *fields)
{
    struct completion *completion = request->format_state;
    return common_fields_read(request, model, fields, &completion->envelope.options) &&
           completion_fields_read(request, model, fields, &completion->echoes_logprobs);
}

static void release(void *state)
{
    struct completion *completion = state;
    envelope_release(&completion->envelope);
    free(completion->prompt_cursors);
    free(completion->generated_characters);
}

static void write_logprobs(struct answer *answer, struct rope *out)
{
    static const struct {
        enum part part;
        const char *name;
    } lists[] = {
        {PART_TOKENS, "tokens"},
        {PART_LOGPROBS, "token_logprobs"},
        {PART_TOP_LOGPROBS, "top_logprobs"},
        {PART_TEXT_OFFSETS, "text_offset"},
    };
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        buffer_append_byte(&out->bytes, i == 0 ? '{' : ',');
        answer_write_list(answer, lists[i].part, lists[i].name, out);
    }
    buffer_append_byte(&out->bytes, '}');
}

static void write_choice(const struct reply *reply, struct answer *answer, struct buffer *out)
{
    buffer_append_string(out, "{\"index\":");
    json_write_integer(out, answer->index);
    buffer_append_string(out, ",\"text\":\"");
    if (!answer->written)
        rope_append_shared(reply->output, reply->request->prompts[answer->prompt].spelt_echo);
    answer_write_part(answer, PART_TEXT, reply->output);
    buffer_append_string(out, "\",\"logprobs\":");
    if (reply->request->spec.sampling.top_logprobs == NO_LOGPROBS)
        buffer_append_string(out, "null");
    else
        write_logprobs(answer, reply->output);
    buffer_append_string(out, ",\"finish_reason\":");
    buffer_append_string(out, spell_finish(answer->finish));
    spell_ending(reply, answer, out);
    spell_token_ids(reply, answer, PART_TOKEN_IDS, out);
    if (!answer->written)
        spell_prompt_logprobs(reply, answer, PART_PROMPT_LOGPROBS, out);
    buffer_append_byte(out, '}');
    answer_clear(answer, PART_COUNT);
}

static bool allocate_cursors(const struct reply *reply)
{
    const struct generation_request *request = reply->request;
    struct completion *completion = request->format_state;
    completion->prompt_cursors = calloc(request->prompt_count, sizeof(struct text_cursor));
    completion->generated_characters = calloc(reply->answer_count, sizeof(size_t));
    return completion->prompt_cursors && completion->generated_characters;
}

static bool begin(struct reply *reply, struct buffer *out)
{
    static const struct envelope_style style = {
        .id_prefix = "cmpl-",
        .object = "text_completion",
        .chunk_object = "text_completion",
        .list_name = "choices",
        .write = write_choice,
    };
    (void)out;
    return envelope_begin(reply, &style) &&
           (reply->request->spec.sampling.top_logprobs == NO_LOGPROBS || allocate_cursors(reply));
}

static bool same_spelling(const struct reply *reply, int32_t a, int32_t b)
{
    if (a == b || envelope_options(reply)->tokens_as_ids)
        return a == b;
    struct token_bytes first = tokenizer_token_bytes(reply->model->tokenizer, a);
    struct token_bytes second = tokenizer_token_bytes(reply->model->tokenizer, b);
    return first.length > 0 && first.length == second.length &&
           memcmp(first.data, second.data, first.length) == 0;
}

/* Leaves out a token that is spelt like one of the `earlier` alternatives, which are likelier: of
 * two equal keys, a JSON reader would keep the last. */
static void write_alternative(const struct reply *reply, const struct output_result *result,
                              size_t earlier, int32_t token, float logprob, struct buffer *out)
{
    for (size_t i = 0; i < earlier; i++) {
        if (same_spelling(reply, token, result->top[i].token))
            return;
    }
    if (earlier > 0)
        buffer_append_byte(out, ',');
    spell_token(reply, token, out);
    buffer_append_byte(out, ':');
    spell_logprob(logprob, out);
}

static void write_alternatives(const struct reply *reply, int32_t token,
                               const struct output_result *result, struct buffer *out)
{
    size_t count = MIN(result->top_count, (size_t)reply->request->spec.sampling.top_logprobs);
    buffer_append_byte(out, '{');
    for (size_t i = 0; i < count; i++)
        write_alternative(reply, result, i, result->top[i].token, result->top[i].logprob, out);
    write_alternative(reply, result, count, token, result->logprob, out);
    buffer_append_byte(out, '}');
}

static void add_logprobs(const struct reply *reply, const struct reply_item *token, size_t offset)
{
    struct answer *answer = token->answer;
    spell_token(reply, token->token, answer_next_element(answer, PART_TOKENS));
    json_write_integer(answer_next_element(answer, PART_TEXT_OFFSETS), (int64_t)offset);

    struct buffer *logprobs = answer_next_element(answer, PART_LOGPROBS);
    struct buffer *alternatives = answer_next_element(answer, PART_TOP_LOGPROBS);
    if (token->logprobs) {
        spell_logprob(token->logprobs->logprob, logprobs);
        write_alternatives(reply, token->token, token->logprobs, alternatives);
    } else {
        buffer_append_string(logprobs, "null");
        buffer_append_string(alternatives, "null");
    }
}

/* The echo has the control tokens that the client wrote, but neither an added BOS nor the space
 * that some tokenizers put first. */
static void pass_prompt_token(struct text_cursor *cursor, const struct tokenizer *tokenizer,
                              const struct buffer *echo, int32_t token)
{
    const char *rest = buffer_string(echo) + cursor->echo_bytes;
    size_t rest_length = echo->length - cursor->echo_bytes;
    struct token_bytes bytes = tokenizer_token_bytes(tokenizer, token);
    size_t length = bytes.length;
    bool is_echoed =
        length == 0 || (length <= rest_length && memcmp(rest, bytes.data, length) == 0);
    if (!is_echoed && tokenizer_is_control(tokenizer, token))
        return;
    if (!is_echoed && bytes.data[0] == ' ' && rest[0] != ' ')
        length--;
    length = MIN(length, rest_length);
    cursor->echo_bytes += length;
    cursor->characters += utf8_count(rest, length);
}

static void add_score(const struct reply *reply, const struct reply_item *score)
{
    const struct completion *completion = reply->request->format_state;
    gather_prompt_logprobs(reply, score, PART_PROMPT_LOGPROBS);
    if (!completion->echoes_logprobs)
        return;
    size_t prompt = score->answer->prompt;
    struct text_cursor *cursor = &completion->prompt_cursors[prompt];
    add_logprobs(reply, score, cursor->characters);
    pass_prompt_token(cursor, reply->model->tokenizer, &reply->request->prompts[prompt].echo,
                      score->token);
}

static size_t characters_of(const struct reply *reply, int32_t token)
{
    const struct tokenizer *tokenizer = reply->model->tokenizer;
    if (reply->request->spec.skip_special_tokens && tokenizer_is_control(tokenizer, token))
        return 0;
    struct token_bytes bytes = tokenizer_token_bytes(tokenizer, token);
    return utf8_count(bytes.data, bytes.length);
}

/* Every token gets a chunk, even one without text yet: clients time tokens by them. */
static void add_token(const struct reply *reply, const struct reply_item *token, struct buffer *out)
{
    gather_token_id(reply, token, PART_TOKEN_IDS);
    if (token->logprobs && token->token != NO_TOKEN) {
        const struct completion *completion = reply->request->format_state;
        const struct prompt *prompt = &reply->request->prompts[token->answer->prompt];
        size_t *generated = &completion->generated_characters[token->answer->index];
        /* Whatever a normalizer did to the prompt, the reply begins where the echo ends. */
        add_logprobs(reply, token, prompt->echo_characters + *generated);
        *generated += characters_of(reply, token->token);
    }
    if (reply->request->stream)
        envelope_write_chunk(reply, write_choice, token->answer, out);
}

static void add(struct reply *reply, const struct reply_item *item, struct buffer *out)
{
    if (item->kind == REPLY_EXTEND)
        answer_add_text(item->answer, PART_TEXT, item->text, item->length);
    else if (item->kind == REPLY_TOKEN)
        add_token(reply, item, out);
    else if (item->kind == REPLY_SCORE)
        add_score(reply, item);
}

const struct wire_format completions_format = {
    .read = read_request,
    .state_size = sizeof(struct completion),
    .release = release,
    .begin = begin,
    .add = add,
    .end = envelope_end,
    .fail = envelope_fail,
    .ignores_fields = true,
    .spells_abort = true,
    .stream_type = ENVELOPE_STREAM_TYPE,
    .heartbeat = ENVELOPE_HEARTBEAT,
};
