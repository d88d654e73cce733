/* Leads a text through the parts of a tokenizer. */
#include "base/allowance.h"
#include "base/arithmetic.h"
#include "base/utf8.h"
#include "runtime/text/tokenizer/state.h"

enum {
    SEGMENT_COPIES = 4 /* Itself, one with stand-ins, and one that spells each byte with two. */
};

struct encoder {
    const struct tokenizer *tokenizer;
    struct token_list *tokens;
    size_t enough_tokens;
    bool has_enough;
    size_t held_bytes;
    struct bpe_scratch scratch;

    /* The segment at hand, and the client's ranges within it. */
    struct buffer segment;
    struct text_range *ranges;
    size_t range_count;
    size_t range_capacity;
    size_t passed_ranges; /* Of the whole text. */
};

static void encoder_release(struct encoder *encoder)
{
    allowance_release(&encoder->held_bytes);
    bpe_scratch_release(&encoder->scratch);
    buffer_release(&encoder->segment);
    free(encoder->ranges);
}

static bool append_all(struct token_list *tokens, const struct token_list *more, struct error *err)
{
    return token_list_extend(tokens, more->ids, more->count, err);
}

/* False unwinds the stages: with an error, or with `has_enough`. */
static bool may_go_on(struct encoder *encoder, struct error *err)
{
    encoder->has_enough = encoder->tokens->count >= encoder->enough_tokens;
    size_t bytes =
        SEGMENT_COPIES * encoder->segment.length + encoder->tokens->count * sizeof(int32_t);
    return !encoder->has_enough && allowance_hold(&encoder->held_bytes, bytes, err);
}

static bool encode_word(void *context, const char *word, size_t length, struct error *err)
{
    struct encoder *encoder = context;
    return may_go_on(encoder, err) &&
           bpe_encode(encoder->tokenizer->bpe, &encoder->scratch, word, length,
                      encoder->enough_tokens, encoder->tokens, err);
}

static bool copy_segment(struct encoder *encoder, struct marked_text text, struct text_range part,
                         struct error *err)
{
    encoder->range_count = 0;
    for (size_t i = encoder->passed_ranges; i < text.options.client_range_count; i++) {
        struct text_range range = text.options.client_ranges[i];
        if (range.start >= part.end)
            break;
        encoder->passed_ranges = i;
        range = (struct text_range){MAX(range.start, part.start), MIN(range.end, part.end)};
        if (range.start >= range.end)
            continue;
        if (!ARRAY_RESERVE(encoder->ranges, encoder->range_capacity, encoder->range_count + 1))
            return error_out_of_memory(err);
        encoder->ranges[encoder->range_count++] =
            (struct text_range){range.start - part.start, range.end - part.start};
    }
    buffer_truncate(&encoder->segment, 0);
    buffer_append(&encoder->segment, text.bytes + part.start, part.end - part.start);
    return buffer_check(&encoder->segment, err);
}

/* Encodes what lies between two of the added tokens that are found before normalization. */
static bool encode_segment(struct encoder *encoder, struct marked_text text, struct text_range part,
                           struct error *err)
{
    const struct tokenizer *tokenizer = encoder->tokenizer;
    if (!copy_segment(encoder, text, part, err) ||
        !normalizer_apply(tokenizer->normalizer, &encoder->segment, encoder->ranges,
                          encoder->range_count, err) ||
        !may_go_on(encoder, err))
        return false;

    struct marked_text normal = {encoder->segment.data, encoder->segment.length, text.options};
    normal.options.client_ranges = encoder->ranges;
    normal.options.client_range_count = encoder->range_count;
    struct added_token_search search = {.added = &tokenizer->normalized_added, .text = normal};
    for (struct text_segment segment; added_tokens_next(&search, &segment);) {
        size_t start = segment.text.start;
        if (!pre_tokenizer_split(tokenizer->pre_tokenizer, normal.bytes + start,
                                 segment.text.end - start, part.start == 0 && start == 0,
                                 (struct word_sink){encode_word, encoder}, err))
            return false;
        if (segment.token != NO_TOKEN && !token_list_append(encoder->tokens, segment.token, err))
            return false;
    }
    return true;
}

static bool encode_text(const struct tokenizer *tokenizer, struct marked_text text,
                        struct token_list *tokens, struct error *err)
{
    __attribute__((cleanup(encoder_release))) struct encoder encoder = {
        .tokenizer = tokenizer,
        .tokens = tokens,
        .enough_tokens = text.options.enough_tokens ? text.options.enough_tokens : SIZE_MAX};
    struct added_token_search search = {.added = &tokenizer->raw_added, .text = text};
    for (struct text_segment segment; added_tokens_next(&search, &segment);) {
        bool has_text = segment.text.start < segment.text.end;
        if (!may_go_on(&encoder, err) ||
            (has_text && !encode_segment(&encoder, text, segment.text, err)))
            return encoder.has_enough;
        if (segment.token != NO_TOKEN && !token_list_append(tokens, segment.token, err))
            return false;
    }
    return true;
}

bool tokenizer_encode(const struct tokenizer *tokenizer, const char *text, size_t length,
                      const struct encode_options *options, struct token_list *tokens,
                      struct error *err)
{
    size_t valid_length = utf8_valid_length(text, length);
    if (valid_length < length)
        return error_set(err, ERROR_INVALID, "the text is not UTF-8 at byte %zu", valid_length);

    struct marked_text marked = {text, length, options ? *options : (struct encode_options){0}};
    if (!marked.options.add_special_tokens)
        return encode_text(tokenizer, marked, tokens, err);
    return append_all(tokens, &tokenizer->post_processor.prefix, err) &&
           encode_text(tokenizer, marked, tokens, err) &&
           append_all(tokens, &tokenizer->post_processor.suffix, err);
}

bool tokenizer_encode_pair(const struct tokenizer *tokenizer, struct token_bytes first,
                           struct token_bytes second, const struct encode_options *options,
                           struct token_list *tokens, struct error *err)
{
    static const struct token_list none[PAIR_GAPS];
    const struct post_processor *processor = &tokenizer->post_processor;
    if (options->add_special_tokens && processor->spoils_pairs)
        return error_set(err, ERROR_UNSUPPORTED,
                         "the tokenizer's template for pairs must hold each text once, in order");
    const struct token_list *gaps = options->add_special_tokens ? processor->pair : none;
    struct encode_options bare = {.enough_tokens = options->enough_tokens};
    return append_all(tokens, &gaps[0], err) &&
           tokenizer_encode(tokenizer, first.data, first.length, &bare, tokens, err) &&
           append_all(tokens, &gaps[1], err) &&
           tokenizer_encode(tokenizer, second.data, second.length, &bare, tokens, err) &&
           append_all(tokens, &gaps[2], err);
}
