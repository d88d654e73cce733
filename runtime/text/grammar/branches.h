/* Unfolds $ref, allOf, anyOf and oneOf. A value satisfies a conjunction if it satisfies one of its
 * branches, and a branch is a conjunction in which only each schema's own keywords count. */
#pragma once

#include "runtime/text/grammar/conjunction.h"

struct schema_document {
    struct terms *terms;
    const json_t *root;
    json_t *made; /* A list that keeps alive the schemas that compiling makes up. */
    bool has_reference;
    bool has_inner_id;
};

/* Takes over `schema`, which may be NULL from a failed allocation, and returns it. */
const json_t *document_keep(struct schema_document *document, json_t *schema);

typedef void branch_visitor(void *context, const struct conjunction *branch);

/* Fails the budget at a `oneOf` whose options cannot be shown to exclude each other. */
void visit_branches(struct schema_document *document, const struct conjunction *all,
                    branch_visitor *visit, void *context);
