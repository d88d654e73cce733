/* Chat templates know no namespaces, so the model knows a function in one as NAMESPACE__NAME. */
#pragma once

#include "runtime/text/reply/reply_rules.h"
#include "server/formats/translation/place.h"

/* Starts as {0}. Each maps a name to an object with the `name`, and any `namespace`, of a call. */
struct namespaces {
    json_t *by_full_name;
    json_t *by_bare_name; /* False where several namespaces have it. */
};

void namespaces_release(struct namespaces *namespaces);

/* The model's name for a function, which the caller owns. `namespace` may be NULL. NULL after any
 * failure. */
json_t *namespaces_join(const json_t *namespace, const json_t *name, struct api_error *failure);
/* The same, for a function that `tool` offers. */
json_t *namespaces_add(struct namespaces *namespaces, const json_t *namespace, const json_t *name,
                       const struct place *tool);
/* The function that the model or the client means, or NULL. */
const json_t *namespaces_resolve(const struct namespaces *namespaces, const char *name);
/* So that a call by a bare name is read with its function's types too. */
bool namespaces_add_aliases(const struct namespaces *namespaces, struct reply_rules *rules,
                            struct error *err);
