/* Any bytes as tokenizer.json, which also serves as its own configuration. One that loads must
 * give ids within its vocabulary, and decode them to UTF-8. */
#include "base/utf8.h"
#include "runtime/text/tokenizer/detokenizer.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char text[] = " ab <s> a\u0301 12\u9F98\n<e>b ";
    struct error err;
    SCOPED_JSON *config = json_parse((const char *)data, size, &err);
    SCOPED(tokenizer) *tokenizer = tokenizer_parse((const char *)data, size, config, &err);
    struct encode_options options = {true, &(struct text_range){5, 12}, .client_range_count = 1};
    SCOPED_TOKEN_LIST tokens = {0};
    if (!tokenizer || !tokenizer_encode(tokenizer, text, sizeof text - 1, &options, &tokens, &err))
        return 0;
    for (size_t i = 0; i < tokens.count; i++)
        if ((uint32_t)tokens.ids[i] >= tokenizer_size(tokenizer))
            abort();
    SCOPED_BUFFER decoded = {0};
    detokenize(tokenizer, tokens.ids, tokens.count, false, &decoded, &err);
    if (!utf8_is_valid(decoded.data, decoded.length))
        abort();
    return 0;
}
