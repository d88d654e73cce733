#include "runtime/text/grammar/schema/branches.h"

enum {
    MAX_MEMBERS = 128,
    PROOF_DEPTH = 3, /* How far into properties to look for what tells options apart. */
    NO_ORIGIN = -1,
};

/* The keywords at which a member makes the branches part. */
enum choice {
    ANY_OF,
    ONE_OF,
    CHOICE_COUNT
};

/* A schema that the value must satisfy in the branch being unfolded. */
struct member {
    const json_t *schema;
    int origin; /* The member that points at it. */
    bool says_anything;
};

struct unfolding {
    struct schema_document *document;
    struct budget *budget;
    branch_visitor *visit;
    void *context;
    bool is_proof; /* Then `oneOf` passes as `anyOf`, which can only add values. */
    struct member members[MAX_MEMBERS];
    int member_count;
};

static void refuse_cycle(struct unfolding *unfolding, const json_t *schema, int origin)
{
    for (; origin != NO_ORIGIN; origin = unfolding->members[origin].origin)
        if (unfolding->members[origin].schema == schema)
            budget_fail(unfolding->budget, ERROR_INVALID,
                        "a `$ref` leads back to itself with no object or array in between");
}

static bool is_member(const struct unfolding *unfolding, const json_t *schema)
{
    for (int i = 0; i < unfolding->member_count; i++)
        if (unfolding->members[i].schema == schema)
            return true;
    return false;
}

static bool is_usable(struct unfolding *unfolding, const json_t *schema)
{
    document_refuse_inner_bases(unfolding->document, schema);
    if (!json_is_object(schema))
        budget_fail(unfolding->budget, ERROR_INVALID, "a schema cannot be %s",
                    json_type_name(schema));
    else if (unfolding->member_count == MAX_MEMBERS)
        budget_fail(unfolding->budget, ERROR_INVALID,
                    "`$ref`, `allOf`, `anyOf` and `oneOf` are nested too deeply");
    return budget_spend(unfolding->budget, 4 + (size_t)unfolding->member_count / 8);
}

/* Zod writes {"not": {}} for a value that cannot be. */
static bool rejects_everything(const json_t *schema)
{
    const json_t *negated = json_member(schema, "not");
    return json_is_true(negated) || (json_is_object(negated) && json_object_size(negated) == 0);
}

/* Adds a schema and all that must hold with it. Returns false if no value can satisfy them. */
static bool include(struct unfolding *unfolding, const json_t *schema, int origin)
{
    if (json_is_boolean(schema))
        return budget_spend(unfolding->budget, 1) && json_is_true(schema);
    if (!is_usable(unfolding, schema) || rejects_everything(schema))
        return false;
    refuse_cycle(unfolding, schema, origin);
    if (is_member(unfolding, schema))
        return !unfolding->budget->failed;

    int index = unfolding->member_count++;
    bool says_anything = keywords_check(unfolding->budget, schema);
    unfolding->members[index] = (struct member){schema, origin, says_anything};
    const json_t *reference = json_member(schema, "$ref");
    if (unfolding->budget->failed ||
        (reference && !include(unfolding, document_resolve(unfolding->document, reference), index)))
        return false;
    const json_t *parts = json_member(schema, "allOf");
    for (size_t i = 0; i < json_array_size(parts); i++)
        if (!include(unfolding, json_array_get(parts, i), index))
            return false;
    return true;
}

static void unfold(struct unfolding *unfolding, int step);

static void unfold_all(struct unfolding *unfolding, const struct conjunction *all)
{
    for (size_t i = 0; i < all->count; i++)
        if (!include(unfolding, all->schemas[i], NO_ORIGIN))
            return;
    unfold(unfolding, 0);
}

/* A search for a branch that some value might satisfy. */
struct proof {
    struct schema_document *document;
    unsigned depth;
    bool may_hold;
};

static void examine_branch(void *context, const struct conjunction *branch);

static bool may_have_property(const struct proof *outer, const struct conjunction *branch,
                              const json_t *name)
{
    struct schema_document *document = outer->document;
    struct conjunction property = conjunction_for_property(
        document->terms, branch, json_string_value(name), json_string_length(name));
    struct proof proof = {document, .depth = outer->depth + 1};
    struct unfolding unfolding = {document, document->terms->budget, examine_branch, &proof,
                                  .is_proof = true};
    unfold_all(&unfolding, &property);
    return proof.may_hold;
}

static bool may_have_required(const struct proof *proof, const struct conjunction *branch)
{
    for (size_t i = 0; i < branch->count && proof->depth < PROOF_DEPTH; i++) {
        const json_t *names = json_member(branch->schemas[i], "required");
        for (size_t j = 0; j < json_array_size(names); j++) {
            const json_t *name = json_array_get(names, j);
            if (!budget_spend(proof->document->terms->budget, 4) ||
                (json_is_string(name) && !may_have_property(proof, branch, name)))
                return false;
        }
    }
    return true;
}

static void examine_branch(void *context, const struct conjunction *branch)
{
    struct proof *proof = context;
    if (proof->may_hold)
        return;
    struct budget *budget = proof->document->terms->budget;
    unsigned types = conjunction_types(budget, branch);
    SCOPED_JSON *values = conjunction_values(budget, branch);
    unsigned value_types = values ? 0 : TYPE_ANY;
    for (size_t i = 0; i < json_array_size(values); i++)
        value_types |= type_of_value(json_array_get(values, i));
    types &= value_types;
    proof->may_hold = types == TYPE_OBJECT ? may_have_required(proof, branch) : types != 0;
}

/* Whether a value might satisfy both options of the `oneOf` at `step`, and the members so far. */
static bool may_overlap(const struct unfolding *unfolding, int step, const json_t *a,
                        const json_t *b)
{
    struct proof proof = {.document = unfolding->document};
    struct unfolding both = *unfolding;
    both.visit = examine_branch;
    both.context = &proof;
    both.is_proof = true;
    if (include(&both, a, step / CHOICE_COUNT) && include(&both, b, step / CHOICE_COUNT))
        unfold(&both, step + 1);
    return proof.may_hold;
}

static void require_exclusion(const struct unfolding *unfolding, int step, const json_t *options)
{
    for (size_t i = 0; i < json_array_size(options) && !unfolding->budget->failed; i++)
        for (size_t j = 0; j < i && budget_spend(unfolding->budget, 4); j++)
            if (may_overlap(unfolding, step, json_array_get(options, j),
                            json_array_get(options, i)))
                budget_fail(
                    unfolding->budget, ERROR_UNSUPPORTED,
                    "`oneOf` cannot be enforced: options %zu and %zu differ neither in type "
                    "nor in the values of a required property; use `anyOf`",
                    j, i);
}

/* Pydantic leaves a tag that has a default out of `required`, but needs it to pick the option. */
static bool require_discriminator(struct unfolding *unfolding, int index)
{
    const json_t *discriminator = json_member(unfolding->members[index].schema, "discriminator");
    json_t *name = json_member(discriminator, "propertyName");
    if (!json_is_string(name))
        return true;
    json_t *requirement = json_pack("{s:[O]}", "required", name);
    return include(unfolding, document_keep(unfolding->document, requirement), index);
}

static void unfold_options(struct unfolding *unfolding, int step, const json_t *options)
{
    int index = step / CHOICE_COUNT;
    if (step % CHOICE_COUNT == ONE_OF && !unfolding->is_proof) {
        if (!require_discriminator(unfolding, index))
            return;
        if (!unfolding->document->terms->loosens)
            require_exclusion(unfolding, step, options);
    }
    int member_count = unfolding->member_count;
    for (size_t i = 0; i < json_array_size(options) && !unfolding->budget->failed; i++) {
        if (include(unfolding, json_array_get(options, i), index))
            unfold(unfolding, step + 1);
        unfolding->member_count = member_count;
    }
}

/* Steps go through each choice of each member in turn. With none left, the members are a branch. */
static void unfold(struct unfolding *unfolding, int step)
{
    for (; step < unfolding->member_count * CHOICE_COUNT; step++) {
        const json_t *options = json_member(unfolding->members[step / CHOICE_COUNT].schema,
                                            step % CHOICE_COUNT == ANY_OF ? "anyOf" : "oneOf");
        if (!budget_spend(unfolding->budget, 1))
            return;
        if (options) {
            unfold_options(unfolding, step, options);
            return;
        }
    }
    struct conjunction branch = {0};
    for (int i = 0; i < unfolding->member_count; i++)
        if (unfolding->members[i].says_anything)
            conjunction_add(unfolding->budget, &branch, unfolding->members[i].schema);
    if (budget_spend(unfolding->budget, 8 * (1 + branch.count)))
        unfolding->visit(unfolding->context, &branch);
}

void visit_branches(struct schema_document *document, const struct conjunction *all,
                    branch_visitor *visit, void *context)
{
    struct unfolding unfolding = {document, document->terms->budget, visit, .context = context};
    unfold_all(&unfolding, all);
}
