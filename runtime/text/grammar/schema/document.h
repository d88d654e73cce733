/* A whole JSON Schema, within which `$ref` is resolved. */
#pragma once

#include "base/json.h"
#include "runtime/text/grammar/terms/term.h"

struct schema_document {
    struct terms *terms;
    const json_t *root;
    json_t *made; /* A list that keeps alive the schemas that compiling makes up. */
    bool has_reference;
    bool has_inner_id;
};

/* Takes over `schema`, which may be NULL from a failed allocation, and returns it. */
const json_t *document_keep(struct schema_document *document, json_t *schema);
/* The schema within `root` that the value of a `$ref` points at or names, or NULL. */
const json_t *document_find(struct budget *budget, const json_t *root, const json_t *reference);
/* The same, but if there is none, fails the budget. */
const json_t *document_resolve(const struct schema_document *document, const json_t *reference);
/* To be shown each schema in use. An inner `$id` would change what the references below it mean,
 * so this fails the budget once it has seen both. */
void document_refuse_inner_bases(struct schema_document *document, const json_t *schema);
