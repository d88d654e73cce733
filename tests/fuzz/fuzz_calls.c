/* The first byte chooses a format and whether the tool is strict, and the rest is its schema. A
 * reply that the grammar of a named call allows must be read as just that call. */
#include "runtime/text/reply/reply_grammar.h"
#include "runtime/text/reply/reply_parser.h"
#include "tests/fuzz/grammar_walk.h"

enum {
    MOST_TOKENS = 300
};

static void count_calls(void *count, const struct reply_delta *delta)
{
    if (delta->kind == REPLY_DELTA_CONTENT || delta->call_is_broken)
        abort();
    *(int *)count += delta->kind == REPLY_DELTA_CALL_CLOSE;
}

static void read_back(const struct reply_rules *rules, const struct buffer *reply)
{
    struct error err;
    int count = 0;
    SCOPED(reply_parser) *parser = reply_parser_new(rules, count_calls, &count, &err);
    if (!parser || !reply_parser_feed(parser, NO_TOKEN, reply->data, reply->length, &err) ||
        !reply_parser_finish(parser, false, &err) || count != 1)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct error err;
    SCOPED_JSON *schema = size > 0 ? json_parse((const char *)data + 1, size - 1, &err) : NULL;
    if (!schema)
        return 0;
    SCOPED_JSON *tools = json_pack("[{s{ss sO sb}}]", "function", "name", "f", "parameters", schema,
                                   "strict", data[0] < 0x40);
    SCOPED(grammar_builder) *builder = walk_builder_new();
    struct reply_rules rules = {
        .format = reply_format_detect("", CONFIG_TOOL_PARSER_AUTO, NULL, walk_tokenizer),
    };
    rules.format.tools = data[0] % 16 % TOOL_FORMAT_COUNT;
    if (reply_rules_read_tools(&rules, tools, json_array_get(tools, 0), true, &err)) {
        SCOPED(grammar) *grammar = reply_grammar_compile(builder, &rules, NULL, &err);
        SCOPED_BUFFER reply = {0};
        if (walk_grammar(grammar, hash_bytes(data, size), MOST_TOKENS, &reply))
            read_back(&rules, &reply);
    }
    reply_rules_release(&rules);
    return 0;
}
