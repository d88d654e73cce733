/* Any JSON as a schema. An output that ends must be JSON. */
#include "tests/fuzz/grammar_walk.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct error err;
    SCOPED_JSON *schema = json_parse((const char *)data, size, &err);
    if (!schema)
        return 0;
    SCOPED(grammar_builder) *builder = walk_builder_new();
    SCOPED_BUFFER output = {0};
    if (!walk(builder, grammar_json_schema(builder, schema), hash_bytes(data, size), &output))
        return 0;
    /* jansson refuses a NUL in a key, and a number beyond the range of a double. */
    SCOPED_JSON *value = json_parse(output.data, output.length, &err);
    if (!value && !strstr(err.message, "NUL byte") && !strstr(err.message, "overflow"))
        abort();
    return 0;
}
