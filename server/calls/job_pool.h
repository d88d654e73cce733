/* Runs slow work on libuv's helper threads, taking tenants in turn so that one's flood does not
 * keep another waiting. Every call belongs to the loop's thread. */
#pragma once

#include <stdatomic.h>
#include <uv.h>

#include "server/access/tenant.h"

/* The first member of whatever the job works on. */
struct job {
    void (*work)(struct job *job);   /* On a helper thread, under an allowance of its own. */
    void (*finish)(struct job *job); /* Back on the loop. It may free the job. */
    atomic_bool cancelled;           /* Set it to skip `work`, or to cut it short. */

    struct job_pool *pool;
    struct tenant *tenant;
    uv_work_t request;
    STAILQ_ENTRY(job) link;
};

struct job_pool {
    uv_loop_t *loop;
    unsigned running;
    STAILQ_HEAD(, tenant) line;
};

void job_pool_init(struct job_pool *pool, uv_loop_t *loop);
/* `finish` is called exactly once, and never before this returns. */
void job_pool_add(struct job_pool *pool, struct tenant *tenant, struct job *job);
