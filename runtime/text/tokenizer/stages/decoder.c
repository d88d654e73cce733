#include "runtime/text/tokenizer/stages/decoder.h"

#include <ctype.h>
#include <string.h>

#include "base/utf8.h"
#include "runtime/text/tokenizer/characters/byte_level.h"
#include "runtime/text/tokenizer/file/part.h"
#include "runtime/text/tokenizer/stages/pre_tokenizer.h"

struct decoder {
    bool byte_level;
    bool byte_fallback;
    bool fused;               /* Later parts see the whole text, not each token. */
    const json_t *space_mark; /* The string that stands for a space, or NULL. */
    enum opening_rule opening;
};

static bool refuse_use(const json_t *json, struct error *err)
{
    return error_set(err, ERROR_UNSUPPORTED, "the decoder %s is not supported with these settings",
                     json_string_value(json_member(json, "type")));
}

static bool has_no_part_yet(const struct decoder *decoder)
{
    return !decoder->space_mark && !decoder->byte_fallback && !decoder->fused;
}

static bool set_space_mark(struct decoder *decoder, const json_t *mark)
{
    bool comes_first = has_no_part_yet(decoder);
    decoder->space_mark = mark;
    return comes_first && json_string_length(mark) > 0;
}

static bool set_strip(struct decoder *decoder, const json_t *json)
{
    json_int_t start = json_integer_value(json_member(json, "start"));
    bool fits = decoder->fused && decoder->opening == KEEP_SPACES && start <= 1 &&
                json_integer_value(json_member(json, "stop")) == 0 &&
                json_string_is(json_member(json, "content"), " ");
    decoder->opening = start == 1 ? DROP_LEADING_SPACE : KEEP_SPACES;
    return fits;
}

static bool add_part(void *target, const json_t *json, struct error *err)
{
    struct decoder *decoder = target;
    bool fits = true;
    if (part_is(json, "ByteLevel")) {
        fits = has_no_part_yet(decoder);
        decoder->byte_level = true;
        decoder->fused = true;
    } else if (part_is(json, "Metaspace")) {
        fits = set_space_mark(decoder, json_member(json, "replacement"));
        if (metaspace_prepend_scheme(json) != PREPEND_NEVER)
            decoder->opening = DROP_ALL_SPACES;
    } else if (part_is(json, "Replace")) {
        fits = set_space_mark(decoder, json_member(json_member(json, "pattern"), "String")) &&
               json_string_is(json_member(json, "content"), " ");
    } else if (part_is(json, "ByteFallback")) {
        fits = !decoder->fused;
        decoder->byte_fallback = true;
    } else if (part_is(json, "Fuse")) {
        decoder->fused = true;
    } else if (part_is(json, "Strip")) {
        fits = set_strip(decoder, json);
    } else {
        return part_refuse(json, "decoder", err);
    }
    return fits || refuse_use(json, err);
}

/* Appends nothing and returns false if the spelling has a character outside the alphabet. */
static bool decode_byte_level(struct token_bytes spelling, struct buffer *out)
{
    size_t start = out->length;
    for (size_t at = 0; at < spelling.length;) {
        struct utf8_character character = utf8_decode(spelling.data + at, spelling.length - at);
        int byte = byte_level_byte(character.code_point);
        if (byte == NOT_A_BYTE) {
            buffer_truncate(out, start);
            return false;
        }
        buffer_append_byte(out, (char)byte);
        at += character.length;
    }
    return true;
}

static bool decode_byte_token(struct token_bytes spelling, struct buffer *out)
{
    const char *text = spelling.data;
    if (spelling.length != strlen("<0x00>") || memcmp(text, "<0x", 3) != 0 ||
        !isxdigit((uint8_t)text[3]) || !isxdigit((uint8_t)text[4]) || text[5] != '>')
        return false;
    buffer_append_byte(out, (char)strtol(text + 3, NULL, 16));
    return true;
}

static void restore_spaces(struct token_bytes spelling, const json_t *mark, struct buffer *out)
{
    const char *rest = spelling.data;
    const char *end = rest + spelling.length;
    while (mark) {
        const char *found =
            memmem(rest, (size_t)(end - rest), json_string_value(mark), json_string_length(mark));
        if (!found)
            break;
        buffer_append(out, rest, (size_t)(found - rest));
        buffer_append_byte(out, ' ');
        rest = found + json_string_length(mark);
    }
    buffer_append(out, rest, (size_t)(end - rest));
}

static void decode_token(const struct decoder *decoder, const struct vocabulary *vocabulary,
                         int32_t id, struct buffer *out)
{
    struct token_bytes spelling = vocabulary_spelling(vocabulary, id);
    /* An added token is found by its plain spelling, so that is what it stands for. */
    if (decoder->byte_level && !vocabulary->entries[id].added && decode_byte_level(spelling, out))
        return;
    if (decoder->byte_fallback && decode_byte_token(spelling, out))
        return;
    restore_spaces(spelling, decoder->space_mark, out);
}

bool decode_vocabulary(const json_t *json, const struct vocabulary *vocabulary,
                       struct decoded_tokens *decoded, struct error *err)
{
    struct decoder decoder = {0};
    if (!json)
        return part_refuse(json, "decoder", err);
    if (!part_for_each(json, "decoders", add_part, &decoder, err))
        return false;
    decoded->opening = decoder.opening;
    decoded->offsets = calloc(vocabulary->size + 1, sizeof *decoded->offsets);
    if (!decoded->offsets)
        return error_out_of_memory(err);
    for (uint32_t id = 0; id < vocabulary->size; id++) {
        decode_token(&decoder, vocabulary, (int32_t)id, &decoded->bytes);
        decoded->offsets[id + 1] = (uint32_t)decoded->bytes.length;
    }
    return buffer_check(&decoded->bytes, err);
}

void decoded_tokens_release(struct decoded_tokens *decoded)
{
    buffer_release(&decoded->bytes);
    free(decoded->offsets);
}
