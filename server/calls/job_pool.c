#include "server/calls/job_pool.h"

#include "base/allowance.h"

enum {
    /* libuv's number of threads. With no more than that handed over, the order stays ours. */
    MAX_RUNNING = 4
};

static void start_jobs(struct job_pool *pool);

static void run_job(uv_work_t *request)
{
    struct job *job = request->data;
    struct allowance allowance;
    allowance_begin(&allowance, &job->cancelled);
    job->work(job);
    allowance_end();
}

static void skip_job(uv_work_t *request)
{
    (void)request;
}

static void finish_job(uv_work_t *request, int status)
{
    (void)status;
    struct job *job = request->data;
    struct job_pool *pool = job->pool;
    pool->running--;
    job->tenant->running_jobs--;
    start_jobs(pool);
    job->finish(job);
}

/* A job may take seconds, so no one key gets every thread. Without keys there is nobody else. */
static struct tenant *next_in_line(const struct job_pool *pool)
{
    if (pool->running == MAX_RUNNING)
        return NULL;
    struct tenant *tenant = STAILQ_FIRST(&pool->line);
    if (tenant && tenant_has_key(tenant) && tenant->running_jobs == MAX_RUNNING - 1)
        return STAILQ_NEXT(tenant, next_turn);
    return tenant;
}

static void start_jobs(struct job_pool *pool)
{
    for (struct tenant *tenant; (tenant = next_in_line(pool));) {
        struct job *job = STAILQ_FIRST(&tenant->jobs);
        STAILQ_REMOVE(&pool->line, tenant, tenant, next_turn);
        STAILQ_REMOVE_HEAD(&tenant->jobs, link);
        if (!STAILQ_EMPTY(&tenant->jobs))
            STAILQ_INSERT_TAIL(&pool->line, tenant, next_turn);
        pool->running++;
        tenant->running_jobs++;
        /* This fails only without a function to run. */
        (void)uv_queue_work(pool->loop, &job->request, job->cancelled ? skip_job : run_job,
                            finish_job);
    }
}

void job_pool_init(struct job_pool *pool, uv_loop_t *loop)
{
    *pool = (struct job_pool){.loop = loop};
    STAILQ_INIT(&pool->line);
}

void job_pool_add(struct job_pool *pool, struct tenant *tenant, struct job *job)
{
    job->pool = pool;
    job->tenant = tenant;
    job->request.data = job;
    if (STAILQ_EMPTY(&tenant->jobs))
        STAILQ_INSERT_TAIL(&pool->line, tenant, next_turn);
    STAILQ_INSERT_TAIL(&tenant->jobs, job, link);
    start_jobs(pool);
}
