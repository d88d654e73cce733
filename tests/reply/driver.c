/* Reads the rules from a request's folder, template, parser, reasoning_parser, tools, tool_choice,
 * serial, streams and thinking. Then it does one of these, and otherwise describes the format:
 *   pieces   feeds them to a parser, and returns the deltas of each and of the end
 *   tokens   returns whether the grammar takes them as a whole reply
 *   seed     returns the text of a random reply within the grammar, or null if it ran long */
#include "base/ascii.h"
#include "base/rng.h"
#include "runtime/text/reply/reply_grammar.h"
#include "runtime/text/reply/reply_parser.h"
#include "runtime/text/tokenizer/detokenizer.h"
#include "tests/grammar/mask_allows.h"
#include "tests/support/driver_main.h"

enum {
    MAX_RANDOM_TOKENS = 400
};

static void record(void *context, const struct reply_delta *delta)
{
    static const char *const kinds[] = {"reasoning", "content", "arguments", "open", "close"};
    json_t *groups = context;
    json_array_append_new(json_array_get(groups, json_array_size(groups) - 1),
                          json_pack("{ss ss% si ss? ss? sb}", "kind", kinds[delta->kind], "text",
                                    delta->text ? delta->text : "", delta->length, "index",
                                    delta->call_index, "id", delta->call_id, "name",
                                    delta->call_name, "broken", delta->call_is_broken));
}

/* A piece that spells an added token is that token. */
static json_t *parse(const struct tokenizer *tokenizer, const struct reply_rules *rules,
                     const json_t *request, struct error *err)
{
    const json_t *pieces = json_member(request, "pieces");
    SCOPED_JSON *groups = json_array();
    SCOPED(reply_parser) *parser = reply_parser_new(rules, record, groups, err);
    for (size_t i = 0; parser && i < json_array_size(pieces); i++) {
        const char *text = json_string_value(json_array_get(pieces, i));
        json_array_append_new(groups, json_array());
        if (!reply_parser_feed(parser, tokenizer_find_added(tokenizer, text), text,
                               json_string_length(json_array_get(pieces, i)), err))
            return NULL;
    }
    json_array_append_new(groups, json_array());
    bool was_cut_off = json_is_true(json_member(request, "cut_off"));
    return parser && reply_parser_finish(parser, was_cut_off, err) ? json_incref(groups) : NULL;
}

static json_t *accepts(struct grammar_matcher *matcher, const json_t *tokens)
{
    struct error ignored;
    for (size_t i = 0; i < json_array_size(tokens); i++) {
        int32_t token = (int32_t)json_integer_value(json_array_get(tokens, i));
        if (!grammar_matcher_advance(matcher, token, &ignored))
            return json_false();
    }
    return json_boolean(grammar_matcher_is_complete(matcher));
}

/* Favours the tokens that close things, so that replies end. */
static int32_t draw_token(const struct tokenizer *tokenizer, const uint32_t *mask, struct rng *rng)
{
    int32_t best = NO_TOKEN;
    double best_score = -1;
    for (int32_t id = 0; id < (int32_t)tokenizer_size(tokenizer); id++) {
        if (!mask_allows(mask, id))
            continue;
        struct token_bytes token = tokenizer_token_bytes(tokenizer, id);
        bool favoured = tokenizer_is_added(tokenizer, id) || byte_is_one_of(token.data[0], "\"]}");
        double score = rng_uniform(rng) * (favoured ? 1.2 : 1);
        if (score > best_score) {
            best = id;
            best_score = score;
        }
    }
    return best;
}

static json_t *generate(const struct tokenizer *tokenizer, struct grammar_matcher *matcher,
                        struct rng rng, struct error *err)
{
    SCOPED_MEMORY uint32_t *mask = calloc(tokenizer_size(tokenizer) / 32 + 1, sizeof *mask);
    struct detokenizer detokenizer = detokenizer_start(tokenizer, NULL, 0, false);
    SCOPED_BUFFER text = {0};
    for (int count = 0; mask && count < MAX_RANDOM_TOKENS; count++) {
        if (!grammar_matcher_fill_mask(matcher, mask, err))
            return NULL;
        int32_t token = draw_token(tokenizer, mask, &rng);
        if (token == tokenizer_named_id(tokenizer, "eos_token"))
            return json_stringn(buffer_string(&text), text.length);
        if (!grammar_matcher_advance(matcher, token, err))
            return NULL;
        detokenizer_push(&detokenizer, token, &text);
    }
    return json_null();
}

static json_t *follow_grammar(const struct tokenizer *tokenizer, const struct reply_rules *rules,
                              const json_t *request, struct error *err)
{
    int32_t eos = tokenizer_named_id(tokenizer, "eos_token");
    SCOPED(grammar_vocabulary) *vocabulary =
        grammar_vocabulary_new(tokenizer, tokenizer_size(tokenizer), &eos, 1, err);
    SCOPED(grammar_builder) *builder = vocabulary ? grammar_builder_new(vocabulary, err) : NULL;
    if (!builder)
        return NULL;
    const json_t *schema = json_member(request, "schema");
    struct grammar_part content =
        schema ? grammar_json_schema(builder, schema) : (struct grammar_part){0};
    SCOPED(grammar) *grammar = reply_grammar_compile(builder, rules, schema ? &content : NULL, err);
    SCOPED(grammar_matcher) *matcher = grammar ? grammar_matcher_new(grammar, err) : NULL;
    if (!matcher)
        return NULL;
    if (json_member(request, "tokens"))
        return accepts(matcher, json_member(request, "tokens"));
    uint64_t seed = (uint64_t)json_integer_value(json_member(request, "seed"));
    return generate(tokenizer, matcher, (struct rng){seed}, err);
}

static json_t *describe(const struct reply_rules *rules)
{
    const struct reply_format *format = &rules->format;
    json_t *markers = json_array();
    for (size_t i = 0; i < format->marker_token_count; i++)
        json_array_append_new(markers, json_integer(format->marker_tokens[i]));
    return json_pack("{si si sb sb so sb}", "tools", format->tools, "reasoning", format->reasoning,
                     "recognized", format->tools_recognized, "thinks", format->thinks, "markers",
                     markers, "needs_grammar", reply_needs_grammar(rules));
}

json_t *driver_answer(const json_t *request, struct error *err)
{
    /* Loading is the slow part, and a driver only ever sees one folder. */
    static struct tokenizer *tokenizer;
    if (!tokenizer)
        tokenizer = tokenizer_load(json_string_value(json_member(request, "folder")), err);
    if (!tokenizer)
        return NULL;

    __attribute__((cleanup(reply_rules_release))) struct reply_rules rules = {
        .format = reply_format_detect(json_string_value(json_member(request, "template")),
                                      json_integer_value(json_member(request, "parser")),
                                      json_string_value(json_member(request, "reasoning_parser")),
                                      tokenizer),
        .thinking = json_integer_value(json_member(request, "thinking")),
        .whole_calls = !json_is_true(json_member(request, "streams")),
    };
    if (!reply_rules_read_tools(&rules, json_member(request, "tools"),
                                json_member(request, "tool_choice"),
                                !json_is_true(json_member(request, "serial")), err))
        return NULL;
    if (json_member(request, "pieces"))
        return parse(tokenizer, &rules, request, err);
    if (json_member(request, "tokens") || json_member(request, "seed"))
        return follow_grammar(tokenizer, &rules, request, err);
    return describe(&rules);
}
