/* Rewrites of the tools, for templates that spell a schema in a notation of their own. */
#include "runtime/text/template/history/rewrites.h"
#include "runtime/text/template/jinja/values/print.h"

/* Undefined unless the owner is a dict with that member. */
static struct value member(struct workspace *space, struct value owner, const char *key)
{
    struct value name = value_string(text_of_string(key));
    const struct value *found =
        owner.kind == VALUE_DICT ? dict_find(space, owner.dict, name) : NULL;
    return found ? *found : value_undefined(name.text);
}

static struct dict properties_of(struct workspace *space, struct value schema)
{
    struct value properties = member(space, schema, "properties");
    return properties.kind == VALUE_DICT ? *properties.dict : (struct dict){0};
}

static struct text json_of(struct workspace *space, struct value value)
{
    const struct json_style style = {.item_separator = TEXT(", "), .key_separator = TEXT(": ")};
    return value_to_json(space, value, &style);
}

static void rewrite_each_function(struct history *history,
                                  void (*rewrite)(struct workspace *, struct value function))
{
    struct list tools = history->tools.kind == VALUE_LIST ? history->tools.list : (struct list){0};
    for (uint32_t i = 0; i < tools.count && !history->space->failed; i++)
        rewrite(history->space, member(history->space, tools.items[i], "function"));
}

static void quote_defaults(struct workspace *space, struct value function)
{
    struct list schemas = properties_of(space, member(space, function, "parameters")).values;
    for (uint32_t i = 0; i < schemas.count && !space->failed; i++) {
        struct value schema = schemas.items[i];
        struct value fallback = member(space, schema, "default");
        bool has_choices = value_is_true(member(space, schema, "enum")) ||
                           value_is_true(member(space, schema, "oneOf"));
        if (has_choices && fallback.kind != VALUE_UNDEFINED && fallback.kind != VALUE_STRING)
            members_set(space, schema.dict, "default", value_string(json_of(space, fallback)));
    }
}

/* gpt-oss's template adds the default among choices to a string, so a number fails. */
void write_defaults_as_text(struct history *history)
{
    rewrite_each_function(history, quote_defaults);
}

static bool is_keyword(struct text name)
{
    return text_is(name, "description") || text_is(name, "type") || text_is(name, "properties") ||
           text_is(name, "required") || text_is(name, "nullable");
}

static void list_keyword_parameters(struct workspace *space, struct value schema, struct text path,
                                    struct text *out)
{
    if (schema.kind != VALUE_DICT || !workspace_enter(space))
        return;
    list_keyword_parameters(space, member(space, schema, "items"), path, out);
    struct dict properties = properties_of(space, schema);
    for (uint32_t i = 0; i < properties.keys.count && !space->failed; i++) {
        struct text name = properties.keys.items[i].text;
        struct text inner = path;
        text_append(space, &inner, path.length > 0 ? TEXT(".") : TEXT(""));
        text_append(space, &inner, name);
        if (!is_keyword(name)) {
            list_keyword_parameters(space, properties.values.items[i], inner, out);
            continue;
        }
        *out = paragraphs(space, *out, TEXT("It also has the parameter "));
        text_append(space, out, inner);
        text_append(space, out, TEXT(": "));
        text_append(space, out, json_of(space, properties.values.items[i]));
    }
    workspace_leave(space);
}

static void describe_parameters(struct workspace *space, struct value function)
{
    struct text lost = TEXT("");
    list_keyword_parameters(space, member(space, function, "parameters"), TEXT(""), &lost);
    if (lost.length == 0)
        return;
    struct value description = member(space, function, "description");
    struct text before = description.kind == VALUE_STRING ? description.text : TEXT("");
    members_set(space, function.dict, "description", value_string(paragraphs(space, before, lost)));
}

/* Gemma 4's earlier templates skip a parameter that has the name of a schema's keyword. */
void describe_keyword_parameters(struct history *history)
{
    rewrite_each_function(history, describe_parameters);
}
