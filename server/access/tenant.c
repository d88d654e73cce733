#include "server/access/tenant.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct tenant *tenant_list_find(struct tenant_list *tenants, const char *name)
{
    uint64_t count = 0;
    struct tenant *tenant;
    SLIST_FOREACH (tenant, tenants, link) {
        if (strcmp(tenant->name, name) == 0)
            return tenant;
        count++;
    }
    tenant = calloc(1, sizeof *tenant);
    if (!tenant)
        return NULL;
    (void)snprintf(tenant->name, sizeof tenant->name, "%s", name);
    tenant->number = count;
    STAILQ_INIT(&tenant->jobs);
    SLIST_INSERT_HEAD(tenants, tenant, link);
    return tenant;
}

void tenant_list_release(struct tenant_list *tenants)
{
    while (!SLIST_EMPTY(tenants)) {
        struct tenant *tenant = SLIST_FIRST(tenants);
        SLIST_REMOVE_HEAD(tenants, link);
        free(tenant);
    }
}
