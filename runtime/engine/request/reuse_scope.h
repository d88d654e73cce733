/* The reuse policy: which requests may share pages. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/digest.h"
#include "base/error.h"

struct config;

/* Pages are reused only between requests of one scope. {0} reuses nothing. */
struct reuse_scope {
    bool enabled;
    struct digest digest;
};

/* Applies the reuse policy of `config` (enable_prefix_caching). `key` stands for the API key and
 * `salt` is the request's; either may have length 0 for none. Any thread may call it. */
bool reuse_scope_choose(const struct config *config, const char *key, size_t key_length,
                        const char *salt, size_t salt_length, struct reuse_scope *scope,
                        struct error *err);
/* A sentence for the start-up log: the policy and the flag that changes it. */
const char *reuse_scope_describe_policy(const struct config *config);
