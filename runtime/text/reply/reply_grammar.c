#include "runtime/text/reply/reply_grammar.h"

#include <string.h>

#include "runtime/text/reply/formats/row.h"

/* Text that does not open with a brace, which would start a bare call. */
#define NOT_AN_OBJECT "[ \\t\\r\\n]*([^{ \\t\\r\\n][\\s\\S]*)?"

static bool is_strict(const json_t *function)
{
    return json_is_true(json_member(function, "strict"));
}

bool reply_needs_grammar(const struct reply_rules *rules)
{
    if (rules->choice != TOOL_CHOICE_AUTO)
        return reply_rules_must_call(rules);
    for (size_t i = 0; i < json_array_size(rules->tools); i++)
        if (is_strict(reply_rules_function(rules, i)) || !reply_rules_allow(rules, i))
            return true;
    return false;
}

/* Arguments are an object, whether or not their schema says so. */
static json_t *schema_of_arguments(const struct reply_rules *rules, const json_t *function,
                                   struct error *err)
{
    const json_t *schema = json_member(function, "parameters");
    const json_t *type = json_member(schema, "type");
    SCOPED_JSON *typed = NULL;
    if (!reply_rules_must_call(rules) && !is_strict(function)) {
        typed = json_object();
    } else if (!schema) {
        typed = json_pack("{s:i}", "maxProperties", 0);
    } else if (type && !json_string_is(type, "object")) {
        error_write(err, ERROR_INVALID, "the type must be \"object\"");
        return NULL;
    } else {
        typed = json_copy((json_t *)schema);
    }
    if (typed && json_object_set_new(typed, "type", json_string("object")) == 0)
        return json_incref(typed);
    (void)error_out_of_memory(err);
    return NULL;
}

static bool compose_function(struct grammar_builder *builder, const struct reply_rules *rules,
                             const json_t *function, struct grammar_part *part, struct error *err)
{
    SCOPED_JSON *schema = schema_of_arguments(rules, function, err);
    if (!schema)
        return false;
    const char *name = json_string_value(json_member(function, "name"));
    grammar_builder_loosen(builder, !is_strict(function));
    *part = tool_format_row(rules->format.tools)
                ->spell_function(
                    builder,
                    &(struct function){name, schema, json_object_get(rules->argument_types, name)});
    grammar_builder_loosen(builder, false);
    return grammar_builder_check(builder, err);
}

static bool compose_any_function(struct grammar_builder *builder, const struct reply_rules *rules,
                                 struct grammar_part *part, struct error *err)
{
    SCOPED_MEMORY struct grammar_part *parts = calloc(json_array_size(rules->tools), sizeof *parts);
    if (!parts)
        return error_out_of_memory(err);
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(rules->tools); i++) {
        if (reply_rules_allow(rules, i) &&
            !compose_function(builder, rules, reply_rules_function(rules, i), &parts[count++], err))
            return error_prefix(err, "tools[%zu].function.parameters", i);
    }
    *part = grammar_alternatives(builder, parts, count);
    return true;
}

/* A named function is called exactly once. */
static uint32_t most_calls(const struct reply_rules *rules)
{
    return rules->parallel_calls && rules->choice != TOOL_CHOICE_NAMED ? GRAMMAR_UNBOUNDED : 1;
}

static struct grammar_part separated(struct grammar_builder *builder,
                                     const struct reply_rules *rules, struct grammar_part item)
{
    if (most_calls(rules) == 1)
        return item;
    const char *separator = tool_format_row(rules->format.tools)->between_calls;
    struct grammar_part further = GRAMMAR_SEQUENCE(builder, spell_text(builder, separator), item);
    return GRAMMAR_SEQUENCE(builder, item, grammar_repeat(builder, further, 0, GRAMMAR_UNBOUNDED));
}

static struct grammar_part on_new_line(struct grammar_builder *builder,
                                       const struct reply_rules *rules, struct grammar_part part)
{
    const char *start = tool_format_row(rules->format.tools)->line_start;
    if (!start)
        return part;
    return GRAMMAR_SEQUENCE(builder, spell_optional(builder, spell_text(builder, start)), part);
}

/* `opened` is all that one marker opens. */
static struct grammar_part calls_alone(struct grammar_builder *builder,
                                       const struct reply_rules *rules, struct grammar_part opened)
{
    const struct tool_format_row *row = tool_format_row(rules->format.tools);
    struct grammar_part marker = grammar_marker(builder, row->calls.open);
    if (row->calls.may_be_bare)
        marker = spell_optional(builder, marker);
    struct grammar_part calls = GRAMMAR_SEQUENCE(builder, marker, opened);
    return on_new_line(builder, rules, row->spell_list ? calls : separated(builder, rules, calls));
}

static struct grammar_part calls_among_text(struct grammar_builder *builder,
                                            const struct reply_rules *rules,
                                            struct grammar_part opened)
{
    const struct call_markup *markup = &tool_format_row(rules->format.tools)->calls;
    if (markup->may_be_bare)
        return GRAMMAR_ALTERNATIVES(builder, calls_alone(builder, rules, opened),
                                    grammar_regex(builder, NOT_AN_OBJECT, strlen(NOT_AN_OBJECT)));
    struct grammar_part call =
        GRAMMAR_SEQUENCE(builder, grammar_text_through(builder, markup->open), opened);
    return GRAMMAR_SEQUENCE(builder, grammar_repeat(builder, call, 0, most_calls(rules)),
                            grammar_text_without(builder, markup->open));
}

static struct grammar_part spell_answer(struct grammar_builder *builder,
                                        const struct reply_rules *rules,
                                        const struct reply_shape *shape)
{
    const struct tool_format_row *row = tool_format_row(rules->format.tools);
    if (!shape->function)
        return *shape->content;
    struct grammar_part opened = *shape->function;
    if (row->spell_list)
        opened = row->spell_list(builder, separated(builder, rules, opened));
    if (shape->has_free_text)
        return calls_among_text(builder, rules, opened);
    struct grammar_part calls = calls_alone(builder, rules, opened);
    return shape->content ? GRAMMAR_ALTERNATIVES(builder, calls, *shape->content) : calls;
}

static struct grammar_part spell_reasoning(struct grammar_builder *builder,
                                           const struct reply_rules *rules)
{
    const struct reasoning_markers *markers = &reasoning_markers[rules->format.reasoning];
    struct grammar_part rest =
        GRAMMAR_SEQUENCE(builder, grammar_text_through(builder, markers->close),
                         grammar_repeat(builder, spell_text(builder, "\n"), 0, 2));
    if (rules->thinking == CHAT_THINKING_OPEN)
        return rest;
    struct grammar_part block =
        GRAMMAR_SEQUENCE(builder, grammar_marker(builder, markers->open),
                         spell_text(builder, markers->opening + strlen(markers->open)), rest);
    return spell_optional(builder, on_new_line(builder, rules, block));
}

static struct grammar_part spell_reply(struct grammar_builder *builder,
                                       const struct reply_rules *rules,
                                       const struct reply_shape *shape)
{
    const struct tool_format_row *row = tool_format_row(rules->format.tools);
    if (row->spell_reply)
        return row->spell_reply(builder, shape);
    struct grammar_part answer = spell_answer(builder, rules, shape);
    if (!shape->may_reason)
        return answer;
    return GRAMMAR_SEQUENCE(builder, spell_reasoning(builder, rules), answer);
}

struct grammar *reply_grammar_compile(struct grammar_builder *builder,
                                      const struct reply_rules *rules,
                                      const struct grammar_part *content, struct error *err)
{
    struct grammar_part function;
    bool may_call = rules->choice != TOOL_CHOICE_NONE;
    if (!grammar_builder_check(builder, err) ||
        (may_call && !compose_any_function(builder, rules, &function, err)))
        return NULL;

    struct grammar_part any_text = grammar_text_without(builder, NULL);
    struct reply_shape shape = {
        .may_reason = rules->thinking == CHAT_THINKING_OPEN ||
                      (rules->thinking == CHAT_THINKING_UNDECIDED && rules->format.thinks),
        .function = may_call ? &function : NULL,
    };
    if (!reply_rules_must_call(rules)) {
        shape.content = content ? content : &any_text;
        shape.has_free_text = !content;
    }
    return grammar_compile(builder, spell_reply(builder, rules, &shape), err);
}
