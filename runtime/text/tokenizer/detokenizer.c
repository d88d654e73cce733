#include "runtime/text/tokenizer/detokenizer.h"

#include <string.h>

#include "base/allowance.h"
#include "base/utf8.h"
#include "runtime/text/tokenizer/state.h"

enum {
    TEXT_COPIES = 3 /* Itself, and a reply that may escape each byte with another. */
};

static bool is_skipped(const struct detokenizer *detokenizer, int32_t token)
{
    return detokenizer->skip_control_tokens && tokenizer_is_control(detokenizer->tokenizer, token);
}

struct detokenizer detokenizer_start(const struct tokenizer *tokenizer, const int32_t *prompt,
                                     size_t prompt_count, bool skip_control_tokens)
{
    struct detokenizer detokenizer = {
        .tokenizer = tokenizer, .skip_control_tokens = skip_control_tokens, .at_start = true};
    for (size_t i = 0; i < prompt_count && detokenizer.at_start; i++)
        detokenizer.at_start = is_skipped(&detokenizer, prompt[i]) ||
                               tokenizer_token_bytes(tokenizer, prompt[i]).length == 0;
    return detokenizer;
}

static void push_byte(struct detokenizer *detokenizer, char byte, struct buffer *text)
{
    char *pending = detokenizer->pending;
    pending[detokenizer->pending_length++] = byte;
    while (detokenizer->pending_length > 0) {
        struct utf8_character character = utf8_decode(pending, detokenizer->pending_length);
        if (character.status == UTF8_INCOMPLETE)
            return;
        if (character.status == UTF8_OK)
            buffer_append(text, pending, character.length);
        else
            buffer_append_string(text, UTF8_REPLACEMENT);
        detokenizer->pending_length -= character.length;
        memmove(pending, pending + character.length, detokenizer->pending_length);
    }
}

void detokenizer_push(struct detokenizer *detokenizer, int32_t token, struct buffer *text)
{
    if (!is_skipped(detokenizer, token))
        detokenizer_push_shown(detokenizer, token, text);
}

void detokenizer_push_shown(struct detokenizer *detokenizer, int32_t token, struct buffer *text)
{
    struct token_bytes bytes = tokenizer_token_bytes(detokenizer->tokenizer, token);
    enum opening_rule rule =
        detokenizer->at_start ? detokenizer->tokenizer->decoded.opening : KEEP_SPACES;
    for (size_t i = 0; i < bytes.length; i++) {
        bool drops_space = rule == DROP_ALL_SPACES || (rule == DROP_LEADING_SPACE && i == 0);
        if (!drops_space || bytes.data[i] != ' ')
            push_byte(detokenizer, bytes.data[i], text);
        detokenizer->at_start = false;
    }
}

void detokenizer_finish(struct detokenizer *detokenizer, struct buffer *text)
{
    if (detokenizer->pending_length > 0)
        buffer_append_string(text, UTF8_REPLACEMENT);
    detokenizer->pending_length = 0;
}

bool detokenize(const struct tokenizer *tokenizer, const int32_t *tokens, size_t count,
                bool skip_control_tokens, struct buffer *text, struct error *err)
{
    struct detokenizer detokenizer = detokenizer_start(tokenizer, NULL, 0, skip_control_tokens);
    size_t held = 0; /* Never released: the text lasts as long as the request. */
    for (size_t i = 0; i < count; i++) {
        detokenizer_push(&detokenizer, tokens[i], text);
        if (!allowance_hold(&held, TEXT_COPIES * text->length, err))
            return false;
    }
    detokenizer_finish(&detokenizer, text);
    return buffer_check(text, err);
}
