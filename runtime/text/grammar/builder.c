/* Composes a grammar. A part is checked and prepared when it is made. */
#include <string.h>

#include "base/utf8.h"
#include "runtime/text/grammar/masks/token_index.h"
#include "runtime/text/grammar/parts.h"
#include "runtime/text/grammar/schema/schema.h"
#include "runtime/text/grammar/terms/regex.h"

enum {
    COMPILE_STEPS = 20 * 1000 * 1000,
    COMPILE_BYTES = 96 << 20,
};

static void part_release(struct part *part)
{
    words_release(&part->items);
    automaton_release(&part->text);
}

struct grammar_builder *grammar_builder_new(const struct grammar_vocabulary *vocabulary,
                                            struct error *err)
{
    SCOPED(grammar_builder) *builder = calloc(1, sizeof *builder);
    if (!builder) {
        error_out_of_memory(err);
        return NULL;
    }
    builder->vocabulary = vocabulary;
    struct workshop *shop = &builder->shop;
    shop->tokenizer = vocabulary->tokenizer;
    shop->budget = (struct budget){
        .steps_left = COMPILE_STEPS,
        .bytes_left = COMPILE_BYTES,
        .when_spent = "the constraint is too large or too complex to compile",
    };
    shop->rules.budget = &shop->budget;
    terms_start(&shop->terms, &shop->budget);
    program_start(&shop->program, &shop->budget);
    return grammar_builder_check(builder, err) ? MOVE(builder) : NULL;
}

void grammar_builder_free(struct grammar_builder *builder)
{
    if (!builder)
        return;
    for (size_t i = 0; i < builder->part_count; i++)
        part_release(&builder->parts[i]);
    free(builder->parts);
    terms_release(&builder->shop.terms);
    program_release(&builder->shop.program);
    intern_table_release(&builder->shop.rules);
    budget_release(&builder->shop.budget);
    free(builder);
}

bool grammar_builder_check(const struct grammar_builder *builder, struct error *err)
{
    return budget_check(&builder->shop.budget, err);
}

void grammar_builder_fail_memory(struct grammar_builder *builder)
{
    budget_fail_memory(&builder->shop.budget);
}

static struct grammar_part add_part(struct grammar_builder *builder, struct part part)
{
    struct budget *budget = &builder->shop.budget;
    const size_t steps_for_its_memory = 100;
    if (!budget_spend(budget, steps_for_its_memory) ||
        !BUDGET_RESERVE(budget, builder->parts, builder->part_capacity, builder->part_count + 1)) {
        part_release(&part);
        return (struct grammar_part){0};
    }
    builder->parts[builder->part_count] = part;
    return (struct grammar_part){(uint32_t)builder->part_count++};
}

static struct grammar_part add_text(struct grammar_builder *builder, uint32_t term)
{
    return add_part(builder,
                    (struct part){PART_TEXT, .text = automaton_build(&builder->shop.terms, term)});
}

static uint32_t checked_literal(struct grammar_builder *builder, const char *text, size_t length)
{
    if (!utf8_is_valid(text, length))
        budget_fail(&builder->shop.budget, ERROR_INVALID, "a literal is not UTF-8");
    return term_literal(&builder->shop.terms, text, length);
}

struct grammar_part grammar_literal(struct grammar_builder *builder, const char *text,
                                    size_t length)
{
    return add_text(builder, checked_literal(builder, text, length));
}

struct grammar_part grammar_choice(struct grammar_builder *builder, const json_t *strings)
{
    struct budget *budget = &builder->shop.budget;
    SCOPED_WORDS options = {0};
    for (size_t i = 0; json_is_string(json_array_get(strings, i)); i++) {
        const json_t *string = json_array_get(strings, i);
        words_push(budget, &options,
                   checked_literal(builder, json_string_value(string), json_string_length(string)));
    }
    if (options.count == 0 || options.count < json_array_size(strings))
        budget_fail(budget, ERROR_INVALID, "a choice must be a list of one or more strings");
    return add_text(builder, term_or_all(&builder->shop.terms, &options));
}

struct grammar_part grammar_regex(struct grammar_builder *builder, const char *pattern,
                                  size_t length)
{
    return add_text(builder, regex_whole(&builder->shop.terms, pattern, length));
}

void grammar_builder_loosen(struct grammar_builder *builder, bool loosens)
{
    builder->shop.terms.loosens = loosens;
}

static struct grammar_part add_schema(struct grammar_builder *builder, const json_t *schema,
                                      struct notation notation)
{
    struct part part = {.kind = PART_RULES};
    compile_schema(&builder->shop, schema, &notation, &part.items);
    return add_part(builder, part);
}

struct grammar_part grammar_json_schema(struct grammar_builder *builder, const json_t *schema)
{
    return add_schema(builder, schema, (struct notation){0});
}

struct grammar_part grammar_quoted_schema(struct grammar_builder *builder, const json_t *schema,
                                          const char *quote)
{
    return add_schema(builder, schema, (struct notation){.quote = quote});
}

struct grammar_part grammar_tagged_schema(struct grammar_builder *builder, const json_t *schema,
                                          const char *opening, const struct argument_tags *tags,
                                          const json_t *property_types)
{
    return add_schema(builder, schema, (struct notation){NULL, tags, opening, property_types});
}

struct grammar_part grammar_json_object(struct grammar_builder *builder)
{
    SCOPED_JSON *schema = json_pack("{s:s}", "type", "object");
    if (!schema)
        budget_fail_memory(&builder->shop.budget);
    return grammar_json_schema(builder, schema);
}

struct grammar_part grammar_token(struct grammar_builder *builder, int32_t id)
{
    if (id < 0 || (uint32_t)id >= builder->vocabulary->size)
        budget_fail(&builder->shop.budget, ERROR_INVALID, "the model has no token %d", id);
    return add_part(builder, (struct part){PART_TOKEN, .argument = (uint32_t)id});
}

struct grammar_part grammar_marker(struct grammar_builder *builder, const char *marker)
{
    int32_t id = marker_token(&builder->shop, marker);
    return id != NO_TOKEN ? grammar_token(builder, id)
                          : grammar_literal(builder, marker, strlen(marker));
}

static uint32_t ending_with(struct grammar_builder *builder, const char *marker)
{
    return term_concat(&builder->shop.terms, TERM_ANYTHING,
                       checked_literal(builder, marker, strlen(marker)));
}

struct grammar_part grammar_text_without(struct grammar_builder *builder, const char *marker)
{
    struct terms *terms = &builder->shop.terms;
    uint32_t ending = marker ? ending_with(builder, marker) : TERM_NOTHING;
    return add_text(builder, term_not(terms, term_concat(terms, ending, TERM_ANYTHING)));
}

struct grammar_part grammar_text_through(struct grammar_builder *builder, const char *marker)
{
    if (marker_token(&builder->shop, marker) != NO_TOKEN)
        return GRAMMAR_SEQUENCE(builder, grammar_text_without(builder, marker),
                                grammar_marker(builder, marker));
    struct terms *terms = &builder->shop.terms;
    uint32_t ending = ending_with(builder, marker);
    uint32_t more = term_any_text(terms, 1, UNBOUNDED);
    uint32_t going_past = term_concat(terms, ending, more);
    return add_text(builder, term_and(terms, ending, term_not(terms, going_past)));
}

static struct grammar_part add_list(struct grammar_builder *builder, enum part_kind kind,
                                    const struct grammar_part *parts, size_t count)
{
    struct part list = {.kind = kind};
    for (size_t i = 0; i < count; i++)
        words_push(&builder->shop.budget, &list.items, parts[i].index);
    return add_part(builder, list);
}

struct grammar_part grammar_sequence(struct grammar_builder *builder,
                                     const struct grammar_part *parts, size_t count)
{
    return add_list(builder, PART_SEQUENCE, parts, count);
}

struct grammar_part grammar_alternatives(struct grammar_builder *builder,
                                         const struct grammar_part *parts, size_t count)
{
    return add_list(builder, PART_ALTERNATIVES, parts, count);
}

struct grammar_part grammar_repeat(struct grammar_builder *builder, struct grammar_part part,
                                   uint32_t least, uint32_t most)
{
    if (least > most)
        return add_list(builder, PART_ALTERNATIVES, NULL, 0);
    return add_part(
        builder, (struct part){PART_REPEAT, .argument = part.index, .least = least, .most = most});
}
