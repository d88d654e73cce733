/* Unfolds $ref, allOf, anyOf and oneOf. A value satisfies a conjunction if it satisfies one of its
 * branches, and a branch is a conjunction in which only each schema's own keywords count. */
#pragma once

#include "runtime/text/grammar/schema/conjunction.h"
#include "runtime/text/grammar/schema/document.h"

typedef void branch_visitor(void *context, const struct conjunction *branch);

/* Fails the budget at a `oneOf` whose options cannot be shown to exclude each other. */
void visit_branches(struct schema_document *document, const struct conjunction *all,
                    branch_visitor *visit, void *context);
