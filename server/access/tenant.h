/* Whoever holds the API key of one name. Tenants share the server fairly and are counted apart.
 * A tenant outlives any reload of the keys. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

#include "config/api_keys.h"

struct job;

struct tenant {
    char name[sizeof(((struct api_key *)0)->name)]; /* Empty on a server without keys. */
    uint64_t number;
    uint64_t body_bytes; /* Of requests that are still being received or read. */
    uint64_t prompt_tokens;
    uint64_t completion_tokens;
    unsigned running_jobs;
    STAILQ_HEAD(, job) jobs;        /* Those that wait for a helper thread. */
    STAILQ_ENTRY(tenant) next_turn; /* In the job pool's line, while it has any. */
    SLIST_ENTRY(tenant) link;
};

static inline bool tenant_has_key(const struct tenant *tenant)
{
    return tenant->name[0] != '\0';
}

SLIST_HEAD(tenant_list, tenant);

/* Adds the tenant if it is new. NULL if memory runs out. */
struct tenant *tenant_list_find(struct tenant_list *tenants, const char *name);
void tenant_list_release(struct tenant_list *tenants);
