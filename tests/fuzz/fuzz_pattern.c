/* Any bytes as a pattern. An output that ends must be UTF-8. */
#include "base/utf8.h"
#include "tests/fuzz/grammar_walk.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    SCOPED(grammar_builder) *builder = walk_builder_new();
    struct grammar_part pattern = grammar_regex(builder, (const char *)data, size);
    SCOPED_BUFFER output = {0};
    if (walk(builder, pattern, hash_bytes(data, size), &output) &&
        !utf8_is_valid(output.data, output.length))
        abort();
    return 0;
}
