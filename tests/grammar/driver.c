/* Requests:
 *   {load: folder}             a tokenizer; answers with each token's bytes in hexadecimal
 *   {compile: part}            a part is a list that begins with the name of its builder function
 *   {follow: [id]}             whether the tokens, and then EOS, are allowed
 *   {allowed: [id]}            the mask after the tokens, as a list of ids
 *   {generate: seed, limit}    the tokens that seeded random logits choose, with EOS if they end
 * Each also checks that the mask, advancing and completeness agree wherever it can. */
#include <string.h>

#include "base/arithmetic.h"
#include "base/rng.h"
#include "runtime/text/grammar/grammar.h"
#include "tests/grammar/mask_allows.h"
#include "tests/support/driver_main.h"

enum {
    PADDING = 40, /* Ids of the model that the tokenizer lacks. */
    MAX_PARTS = 16,
};

static struct tokenizer *tokenizer;
static struct grammar_vocabulary *vocabulary;
static struct grammar *grammar;
static uint32_t size;
static int32_t eos;
static uint32_t *mask;

static json_t *load(const char *folder, struct error *err)
{
    tokenizer = tokenizer_load(folder, err);
    if (!tokenizer)
        return NULL;
    size = tokenizer_size(tokenizer) + PADDING;
    mask = calloc(DIVIDE_UP(size, 32), sizeof *mask);
    if (!mask) {
        error_out_of_memory(err);
        return NULL;
    }
    eos = tokenizer_named_id(tokenizer, "eos_token");
    vocabulary = grammar_vocabulary_new(tokenizer, size, &eos, 1, err);
    if (!vocabulary)
        return NULL;
    json_t *texts = json_array();
    for (int32_t id = 0; (uint32_t)id < size; id++) {
        struct token_bytes bytes = tokenizer_token_bytes(tokenizer, id);
        SCOPED_BUFFER hex = {0};
        for (size_t i = 0; i < bytes.length && !tokenizer_is_control(tokenizer, id); i++)
            buffer_printf(&hex, "%02x", (uint8_t)bytes.data[i]);
        json_array_append_new(texts, json_string(buffer_string(&hex)));
    }
    return json_pack("{s:i, s:o}", "eos", eos, "texts", texts);
}

static struct grammar_part compose(struct grammar_builder *builder, const json_t *part)
{
    const json_t *name = json_array_get(part, 0);
    const json_t *argument = json_array_get(part, 1);
    const char *text = json_string_value(argument);
    if (json_string_is(name, "json_schema"))
        return grammar_json_schema(builder, argument);
    if (json_string_is(name, "json_object"))
        return grammar_json_object(builder);
    if (json_string_is(name, "regex"))
        return grammar_regex(builder, text, json_string_length(argument));
    if (json_string_is(name, "choice"))
        return grammar_choice(builder, argument);
    if (json_string_is(name, "marker"))
        return grammar_marker(builder, text);
    if (json_string_is(name, "text_without"))
        return grammar_text_without(builder, text);
    if (json_string_is(name, "text_through"))
        return grammar_text_through(builder, text);
    if (json_string_is(name, "repeat"))
        return grammar_repeat(builder, compose(builder, argument),
                              (uint32_t)json_integer_value(json_array_get(part, 2)),
                              (uint32_t)json_integer_value(json_array_get(part, 3)));

    struct grammar_part parts[MAX_PARTS];
    size_t count = MIN(json_array_size(part) - 1, MAX_PARTS);
    for (size_t i = 0; i < count; i++)
        parts[i] = compose(builder, json_array_get(part, 1 + i));
    return json_string_is(name, "sequence") ? grammar_sequence(builder, parts, count)
                                            : grammar_alternatives(builder, parts, count);
}

static json_t *compile(const json_t *part, struct error *err)
{
    grammar_free(grammar);
    SCOPED(grammar_builder) *builder = grammar_builder_new(vocabulary, err);
    grammar = builder ? grammar_compile(builder, compose(builder, part), err) : NULL;
    return grammar ? json_true() : NULL;
}

static bool fill_mask(struct grammar_matcher *matcher, struct error *err)
{
    memset(mask, 0xA5, DIVIDE_UP(size, 32) * sizeof *mask);
    if (!grammar_matcher_fill_mask(matcher, mask, err))
        return false;
    size_t count = 0;
    for (size_t i = 0; i < DIVIDE_UP(size, 32); i++)
        count += (size_t)__builtin_popcount(mask[i]);
    if (count == 0)
        return error_set(err, ERROR_INTERNAL, "a dead end");
    if (mask_allows(mask, eos) != grammar_matcher_is_complete(matcher) ||
        (mask_allows(mask, eos) && count == 1) != grammar_matcher_is_finished(matcher))
        return error_set(err, ERROR_INTERNAL, "the mask disagrees on whether the output can end");
    return true;
}

/* Sets `allowed`, and advances if it is. */
static bool try_token(struct grammar_matcher *matcher, int32_t token, bool *allowed,
                      struct error *err)
{
    *allowed = grammar_matcher_advance(matcher, token, err);
    return *allowed == mask_allows(mask, token) ||
           error_set(err, ERROR_INTERNAL, "the mask disagrees with advancing by %d", token);
}

static json_t *follow(const json_t *ids, bool lists_mask, struct error *err)
{
    SCOPED(grammar_matcher) *matcher = grammar_matcher_new(grammar, err);
    if (!matcher || !fill_mask(matcher, err))
        return NULL;
    for (size_t i = 0; i < json_array_size(ids); i++) {
        bool allowed;
        int32_t token = (int32_t)json_integer_value(json_array_get(ids, i));
        if (!try_token(matcher, token, &allowed, err) || !fill_mask(matcher, err))
            return NULL;
        if (!allowed)
            return json_false();
    }
    if (!lists_mask)
        return json_boolean(mask_allows(mask, eos));
    json_t *list = json_array();
    for (int32_t token = 0; (uint32_t)token < size; token++)
        if (mask_allows(mask, token))
            json_array_append_new(list, json_integer(token));
    return list;
}

static bool closes_something(int32_t token)
{
    struct token_bytes bytes = tokenizer_token_bytes(tokenizer, token);
    return token == eos || (bytes.length > 0 && strchr("\"]}", bytes.data[0]));
}

/* Draws any allowed token, but now and then one that closes something, so that outputs end. */
static int32_t draw(struct rng *rng, double urge_to_close)
{
    bool wants_close = rng_uniform(rng) < urge_to_close;
    int32_t chosen = NO_TOKEN;
    uint64_t best = 0;
    for (int32_t token = 0; (uint32_t)token < size; token++) {
        if (!mask_allows(mask, token))
            continue;
        uint64_t logit = rng_next(rng) >> 1;
        if (wants_close && closes_something(token))
            logit |= UINT64_C(1) << 63;
        if (logit >= best) {
            best = logit;
            chosen = token;
        }
    }
    return chosen;
}

static json_t *generate(uint64_t seed, size_t limit, struct error *err)
{
    struct rng rng = {seed};
    SCOPED(grammar_matcher) *matcher = grammar_matcher_new(grammar, err);
    SCOPED_JSON *ids = json_array();
    for (int32_t token = NO_TOKEN; token != eos && json_array_size(ids) < limit;) {
        if (!matcher || !fill_mask(matcher, err))
            return NULL;
        bool allowed;
        int32_t other = (int32_t)rng_below(&rng, size);
        if (!mask_allows(mask, other) && !try_token(matcher, other, &allowed, err))
            return NULL;
        double urge_to_close = 0.15 + 2.0 * (double)json_array_size(ids) / (double)limit;
        token = draw(&rng, urge_to_close);
        if (!try_token(matcher, token, &allowed, err))
            return NULL;
        json_array_append_new(ids, json_integer(token));
    }
    return json_incref(ids);
}

json_t *driver_answer(const json_t *request, struct error *err)
{
    if (json_member(request, "load"))
        return load(json_string_value(json_member(request, "load")), err);
    if (json_member(request, "compile"))
        return compile(json_member(request, "compile"), err);
    if (json_member(request, "follow"))
        return follow(json_member(request, "follow"), false, err);
    if (json_member(request, "allowed"))
        return follow(json_member(request, "allowed"), true, err);
    return generate((uint64_t)json_integer_value(json_member(request, "generate")),
                    (size_t)json_integer_value(json_member(request, "limit")), err);
}
