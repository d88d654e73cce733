/* Any bytes as a text, for a tokenizer with every kind of part. It must take all UTF-8, give ASCII
 * back unchanged but for white space, and find no control token in what a client wrote. */
#include <ctype.h>
#include <string.h>

#include "base/utf8.h"
#include "runtime/text/tokenizer/detokenizer.h"

static const char parts[] =
    "{\"added_tokens\": ["
    "  {\"id\": 300, \"content\": \"<s>\", \"special\": true, \"rstrip\": true},"
    "  {\"id\": 301, \"content\": \"<e>\", \"special\": true, \"normalized\": true},"
    "  {\"id\": 302, \"content\": \"ab\", \"single_word\": true, \"lstrip\": true},"
    "  {\"id\": 303, \"content\": \"\\n\\n\"}],"
    " \"normalizer\": {\"type\": \"Sequence\", \"normalizers\": [{\"type\": \"NFKC\"},"
    "  {\"type\": \"Prepend\", \"prepend\": \" \"},"
    "  {\"type\": \"Replace\", \"pattern\": {\"Regex\": \" +\"}, \"content\": \" \"}]},"
    " \"pre_tokenizer\": {\"type\": \"Sequence\", \"pretokenizers\": [{\"type\": \"Digits\"},"
    "  {\"type\": \"Split\", \"pattern\": {\"Regex\": \"\\\\p{L}+|\\\\s+(?!\\\\S)|(?=<)\"},"
    "   \"behavior\": \"MergedWithNext\"}, {\"type\": \"Metaspace\", \"replacement\": "
    "\"\u2581\"}]},"
    " \"decoder\": {\"type\": \"ByteFallback\"},"
    " \"model\": {\"byte_fallback\": true, \"merges\": [\"a a\", \"aa a\", \"aa aa\"],"
    "  \"vocab\": {\"a\": 256, \"aa\": 257, \"aaa\": 258, \"aaaa\": 259";

static const struct tokenizer *shared_tokenizer(void)
{
    static struct tokenizer *tokenizer;
    if (tokenizer)
        return tokenizer;
    SCOPED_BUFFER text = {0};
    buffer_append_string(&text, parts);
    for (unsigned byte = 0; byte < 256; byte++)
        buffer_printf(&text, ", \"<0x%02X>\": %u", byte, byte);
    buffer_append_string(&text, "}}}");
    struct error err;
    tokenizer = tokenizer_parse(text.data, text.length, NULL, &err);
    if (!tokenizer)
        abort();
    return tokenizer;
}

/* Returns whether the text is all ASCII. */
static bool keep_visible(const char *text, size_t length, struct buffer *visible)
{
    for (size_t i = 0; i < length; i++)
        if (isgraph((uint8_t)text[i]))
            buffer_append_byte(visible, text[i]);
    return utf8_count(text, length) == length;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct tokenizer *tokenizer = shared_tokenizer();
    const char *text = (const char *)data;
    bool only_second_half = size > 0 && data[0] % 2 == 1;
    struct text_range client = {only_second_half ? size / 2 : 0, size};
    struct encode_options options = {.client_ranges = &client, .client_range_count = 1};
    struct error err;
    SCOPED_TOKEN_LIST tokens = {0};
    bool encoded = tokenizer_encode(tokenizer, text, size, &options, &tokens, &err);
    if (encoded != utf8_is_valid(text, size))
        abort();
    for (size_t i = 0; i < tokens.count && client.start == 0; i++)
        if (tokenizer_is_control(tokenizer, tokens.ids[i]))
            abort();

    SCOPED_BUFFER decoded = {0};
    SCOPED_BUFFER before = {0};
    SCOPED_BUFFER after = {0};
    detokenize(tokenizer, tokens.ids, tokens.count, false, &decoded, &err);
    keep_visible(decoded.data, decoded.length, &after);
    if (encoded && keep_visible(text, size, &before) &&
        strcmp(buffer_string(&before), buffer_string(&after)) != 0)
        abort();
    return 0;
}
