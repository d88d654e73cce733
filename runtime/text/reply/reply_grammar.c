/* Calls are spelt just as the formats' own templates print them, which is what models learned. */
#include "runtime/text/reply/reply_grammar.h"

#include <string.h>

#include "runtime/text/reply/markers.h"

/* Text that does not open with a brace, which would start one of Llama's bare calls. */
#define NOT_AN_OBJECT "[ \\t\\r\\n]*([^{ \\t\\r\\n][\\s\\S]*)?"

static bool is_strict(const json_t *function)
{
    return json_is_true(json_member(function, "strict"));
}

static bool must_call(const struct reply_rules *rules)
{
    return rules->choice == TOOL_CHOICE_REQUIRED || rules->choice == TOOL_CHOICE_NAMED;
}

bool reply_needs_grammar(const struct reply_rules *rules)
{
    if (rules->choice != TOOL_CHOICE_AUTO)
        return must_call(rules);
    for (size_t i = 0; i < json_array_size(rules->tools); i++)
        if (is_strict(reply_rules_function(rules, i)))
            return true;
    return false;
}

static struct grammar_part literal(struct grammar_builder *builder, const char *text)
{
    return grammar_literal(builder, text, strlen(text));
}

static struct grammar_part optional(struct grammar_builder *builder, struct grammar_part part)
{
    return grammar_repeat(builder, part, 0, 1);
}

/* Arguments are an object, whether or not their schema says so. */
static bool compose_arguments(struct grammar_builder *builder, const json_t *schema,
                              struct grammar_part *part, struct error *err)
{
    if (!schema) {
        *part = literal(builder, "{}");
        return true;
    }
    const json_t *type = json_member(schema, "type");
    if (type && !json_string_is(type, "object"))
        return error_set(err, ERROR_INVALID, "the type must be \"object\"");
    SCOPED_JSON *typed = json_copy((json_t *)schema);
    if (!typed || json_object_set_new(typed, "type", json_string("object")) != 0)
        return error_out_of_memory(err);
    *part = grammar_json_schema(builder, typed);
    return grammar_builder_check(builder, err);
}

/* One function's call, without the format's markers around it. */
static bool compose_function(struct grammar_builder *builder, const struct reply_rules *rules,
                             const json_t *function, struct grammar_part *part, struct error *err)
{
    struct grammar_part arguments;
    if (!must_call(rules) && !is_strict(function))
        arguments = grammar_json_object(builder);
    else if (!compose_arguments(builder, json_member(function, "parameters"), &arguments, err))
        return false;

    const char *name = json_string_value(json_member(function, "name"));
    if (rules->format.tools == TOOL_FORMAT_MISTRAL_NAMED) {
        *part = GRAMMAR_SEQUENCE(builder, literal(builder, name),
                                 grammar_marker(builder, MISTRAL_ARGUMENTS), arguments);
        return true;
    }
    SCOPED_BUFFER head = {0};
    buffer_append_string(&head, "{\"name\": ");
    json_write_string(&head, name, strlen(name));
    buffer_printf(&head, ", \"%s\": ",
                  rules->format.tools == TOOL_FORMAT_LLAMA3_JSON ? "parameters" : "arguments");
    *part = GRAMMAR_SEQUENCE(builder, literal(builder, buffer_string(&head)), arguments,
                             literal(builder, "}"));
    return buffer_check(&head, err);
}

static bool compose_any_function(struct grammar_builder *builder, const struct reply_rules *rules,
                                 struct grammar_part *part, struct error *err)
{
    SCOPED_MEMORY struct grammar_part *parts = calloc(json_array_size(rules->tools), sizeof *parts);
    if (!parts)
        return error_out_of_memory(err);
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(rules->tools); i++) {
        const json_t *function = reply_rules_function(rules, i);
        if (rules->choice == TOOL_CHOICE_NAMED && function != rules->named_function)
            continue;
        if (!compose_function(builder, rules, function, &parts[count++], err))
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
                                     const struct reply_rules *rules, struct grammar_part item,
                                     const char *separator)
{
    if (most_calls(rules) == 1)
        return item;
    struct grammar_part further = GRAMMAR_SEQUENCE(builder, literal(builder, separator), item);
    return GRAMMAR_SEQUENCE(builder, item, grammar_repeat(builder, further, 0, GRAMMAR_UNBOUNDED));
}

/* All that one marker opens. */
static struct grammar_part after_marker(struct grammar_builder *builder,
                                        const struct reply_rules *rules,
                                        struct grammar_part function)
{
    switch (rules->format.tools) {
    case TOOL_FORMAT_HERMES:
        return GRAMMAR_SEQUENCE(builder, literal(builder, "\n"), function, literal(builder, "\n"),
                                grammar_marker(builder, HERMES_CLOSE));
    case TOOL_FORMAT_LLAMA3_JSON:
        return separated(builder, rules, function, "; ");
    case TOOL_FORMAT_MISTRAL_LIST:
        return GRAMMAR_SEQUENCE(builder, optional(builder, literal(builder, " ")),
                                literal(builder, "["), separated(builder, rules, function, ", "),
                                literal(builder, "]"));
    default:
        return function;
    }
}

static struct grammar_part calls_alone(struct grammar_builder *builder,
                                       const struct reply_rules *rules, struct grammar_part opened)
{
    enum tool_format format = rules->format.tools;
    struct grammar_part marker = grammar_marker(builder, tool_format_marker(format));
    if (format == TOOL_FORMAT_LLAMA3_JSON)
        return GRAMMAR_SEQUENCE(builder, optional(builder, marker), opened);
    struct grammar_part call = GRAMMAR_SEQUENCE(builder, marker, opened);
    if (format == TOOL_FORMAT_MISTRAL_LIST)
        return call;
    return separated(builder, rules, call, format == TOOL_FORMAT_HERMES ? "\n" : "");
}

static struct grammar_part calls_among_text(struct grammar_builder *builder,
                                            const struct reply_rules *rules,
                                            struct grammar_part opened)
{
    if (rules->format.tools == TOOL_FORMAT_LLAMA3_JSON)
        return GRAMMAR_ALTERNATIVES(builder, calls_alone(builder, rules, opened),
                                    grammar_regex(builder, NOT_AN_OBJECT, strlen(NOT_AN_OBJECT)));
    const char *marker = tool_format_marker(rules->format.tools);
    struct grammar_part call =
        GRAMMAR_SEQUENCE(builder, grammar_text_through(builder, marker), opened);
    return GRAMMAR_SEQUENCE(builder, grammar_repeat(builder, call, 0, most_calls(rules)),
                            grammar_text_without(builder, marker));
}

static bool compose_answer(struct grammar_builder *builder, const struct reply_rules *rules,
                           const struct grammar_part *content, struct grammar_part *answer,
                           struct error *err)
{
    if (rules->choice == TOOL_CHOICE_NONE) {
        *answer = content ? *content : grammar_text_without(builder, NULL);
        return true;
    }
    struct grammar_part function;
    if (!compose_any_function(builder, rules, &function, err))
        return false;
    struct grammar_part opened = after_marker(builder, rules, function);
    if (must_call(rules))
        *answer = calls_alone(builder, rules, opened);
    else if (content)
        *answer = GRAMMAR_ALTERNATIVES(builder, calls_alone(builder, rules, opened), *content);
    else
        *answer = calls_among_text(builder, rules, opened);
    return true;
}

static struct grammar_part after_reasoning(struct grammar_builder *builder,
                                           const struct reply_rules *rules,
                                           struct grammar_part answer)
{
    bool is_open = rules->thinking == CHAT_THINKING_OPEN;
    if (!is_open && (rules->thinking == CHAT_THINKING_OVER || !rules->format.thinks))
        return answer;
    struct grammar_part reasoning =
        GRAMMAR_SEQUENCE(builder, grammar_text_through(builder, THINK_CLOSE),
                         grammar_repeat(builder, literal(builder, "\n"), 0, 2));
    if (!is_open)
        reasoning = optional(
            builder, GRAMMAR_SEQUENCE(builder, grammar_marker(builder, THINK_OPEN), reasoning));
    return GRAMMAR_SEQUENCE(builder, reasoning, answer);
}

struct grammar *reply_grammar_compile(struct grammar_builder *builder,
                                      const struct reply_rules *rules,
                                      const struct grammar_part *content, struct error *err)
{
    struct grammar_part answer;
    if (!grammar_builder_check(builder, err) ||
        !compose_answer(builder, rules, content, &answer, err))
        return NULL;
    return grammar_compile(builder, after_reasoning(builder, rules, answer), err);
}
