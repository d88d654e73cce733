#include "runtime/text/grammar/schema/document.h"

#include <ctype.h>
#include <stdlib.h>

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

const json_t *document_resolve(const struct schema_document *document, const json_t *reference)
{
    struct budget *budget = document->terms->budget;
    const char *text = json_string_value(reference);
    if (text[0] != '#' || (text[1] != '/' && text[1] != '\0'))
        budget_fail(budget, ERROR_UNSUPPORTED,
                    "the `$ref` %.200s is not a pointer into this schema, such as #/$defs/name",
                    text);
    if (!budget_spend(budget, json_string_length(reference)))
        return NULL;
    const json_t *target = document->root;
    for (const char *rest = text + 1; target && *rest == '/';) {
        SCOPED_BUFFER name = {0};
        rest = read_pointer_name(rest + 1, &name);
        if (name.failed)
            budget_fail_memory(budget);
        const char *key = buffer_string(&name);
        target = json_is_array(target) && isdigit((uint8_t)key[0])
                     ? json_array_get(target, strtoul(key, NULL, 10))
                     : json_object_getn(target, key, name.length);
    }
    if (!target)
        budget_fail(budget, ERROR_INVALID, "the `$ref` %.200s points at nothing", text);
    return target;
}

void document_refuse_inner_bases(struct schema_document *document, const json_t *schema)
{
    const char *id = json_string_value(json_member(schema, "$id"));
    document->has_inner_id |= id && id[0] != '#' && schema != document->root;
    document->has_reference |= json_member(schema, "$ref") != NULL;
    if (document->has_inner_id && document->has_reference)
        budget_fail(document->terms->budget, ERROR_UNSUPPORTED,
                    "`$ref` is not supported in a schema with an `$id` below its top");
}
