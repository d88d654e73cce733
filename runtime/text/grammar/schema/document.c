#include "runtime/text/grammar/schema/document.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

const json_t *document_keep(struct schema_document *document, json_t *schema)
{
    const size_t steps_for_its_memory = 200;
    budget_spend(document->terms->budget, steps_for_its_memory);
    if (json_array_append_new(document->made, schema) == 0)
        return schema;
    budget_fail_memory(document->terms->budget);
    return json_false();
}

/* Reads one name of a JSON pointer in a URI's fragment, and returns what follows it. */
static const char *read_pointer_name(const char *pointer, struct buffer *name)
{
    while (*pointer && *pointer != '/') {
        char byte = *pointer++;
        if (byte == '%' && isxdigit((uint8_t)pointer[0]) && isxdigit((uint8_t)pointer[1])) {
            byte = (char)strtol((char[]){pointer[0], pointer[1], '\0'}, NULL, 16);
            pointer += 2;
        } else if (byte == '~' && (*pointer == '0' || *pointer == '1')) {
            byte = *pointer++ == '0' ? '~' : '/';
        }
        buffer_append_byte(name, byte);
    }
    return pointer;
}

static const json_t *follow_pointer(struct budget *budget, const json_t *target, const char *rest)
{
    while (target && *rest == '/') {
        SCOPED_BUFFER name = {0};
        rest = read_pointer_name(rest + 1, &name);
        if (name.failed)
            budget_fail_memory(budget);
        const char *key = buffer_string(&name);
        target = json_is_array(target) && isdigit((uint8_t)key[0])
                     ? json_array_get(target, strtoul(key, NULL, 10))
                     : json_object_getn(target, key, name.length);
    }
    return target;
}

static bool is_one_of(const char *word, const char *const *words)
{
    while (*words && strcmp(word, *words) != 0)
        words++;
    return *words != NULL;
}

/* Drafts before 2019 wrote an anchor as an `$id`. */
static bool has_anchor(const json_t *schema, const char *fragment)
{
    return json_string_is(json_member(schema, "$anchor"), fragment + 1) ||
           json_string_is(json_member(schema, "$dynamicAnchor"), fragment + 1) ||
           json_string_is(json_member(schema, "$id"), fragment);
}

/* `node` is a schema or a list of them, or with `is_map` an object of them. */
static const json_t *find_anchor(struct budget *budget, const json_t *node, bool is_map,
                                 const char *fragment)
{
    static const char *const maps[] = {"properties", "patternProperties", "dependentSchemas",
                                       "$defs",      "definitions",       NULL};
    static const char *const data[] = {"const", "enum", "default", "examples", NULL};
    if (!budget_spend(budget, 4) || !budget_enter(budget))
        return NULL;
    const json_t *found = !is_map && has_anchor(node, fragment) ? node : NULL;
    for (size_t i = 0; i < json_array_size(node) && !found && !budget->failed; i++)
        found = find_anchor(budget, json_array_get(node, i), false, fragment);
    const char *key;
    json_t *child;
    json_object_foreach ((json_t *)node, key, child) {
        if (found || budget->failed)
            break;
        if (is_map || !is_one_of(key, data))
            found = find_anchor(budget, child, !is_map && is_one_of(key, maps), fragment);
    }
    budget_leave(budget);
    return found;
}

const json_t *document_find(struct budget *budget, const json_t *root, const json_t *reference)
{
    const char *text = json_string_value(reference);
    if (!budget_spend(budget, json_string_length(reference)) || text[0] != '#')
        return NULL;
    if (text[1] == '/' || text[1] == '\0')
        return follow_pointer(budget, root, text + 1);
    return find_anchor(budget, root, false, text);
}

const json_t *document_resolve(const struct schema_document *document, const json_t *reference)
{
    struct budget *budget = document->terms->budget;
    const char *text = json_string_value(reference);
    const json_t *target = document_find(budget, document->root, reference);
    if (document->terms->loosens && (!target || document->has_inner_id))
        return json_true();
    if (text[0] != '#')
        budget_fail(budget, ERROR_UNSUPPORTED,
                    "the `$ref` %.200s is not a pointer into this schema, such as #/$defs/name",
                    text);
    if (!target)
        budget_fail(budget, ERROR_INVALID, "the `$ref` %.200s points at nothing", text);
    return target;
}

void document_refuse_inner_bases(struct schema_document *document, const json_t *schema)
{
    const char *id = json_string_value(json_member(schema, "$id"));
    document->has_inner_id |= id && id[0] != '#' && schema != document->root;
    document->has_reference |= json_member(schema, "$ref") != NULL;
    if (document->has_inner_id && document->has_reference && !document->terms->loosens)
        budget_fail(document->terms->budget, ERROR_UNSUPPORTED,
                    "`$ref` is not supported in a schema with an `$id` below its top");
}
