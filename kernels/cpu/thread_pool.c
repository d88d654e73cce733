#include "kernels/cpu/thread_pool.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/clock.h"

/* Longer than the gaps within a step, which a sleep and a wake would outlast. */
#define SPIN_SECONDS 200e-6
enum {
    SPINS_PER_ROUND = 128
};

struct helper {
    struct thread_pool *pool;
    pthread_t handle;
    uint32_t index;
};

struct thread_pool {
    /* The job may be read only while holding one of its tasks, which keeps it from changing. */
    alignas(64) atomic_uint unclaimed;
    atomic_uint unfinished;
    task_function *run;
    void *context;
    uint32_t task_count;

    alignas(64) atomic_bool stopping;
    atomic_bool caller_asleep;
    atomic_uint helpers_asleep;
    pthread_mutex_t lock;
    pthread_cond_t posted;
    pthread_cond_t finished;
    struct helper *helpers;
    uint32_t helper_count;
};

static bool has_news(struct thread_pool *pool)
{
    return atomic_load(&pool->unclaimed) > 0 || atomic_load(&pool->stopping);
}

static bool is_finished(struct thread_pool *pool)
{
    return atomic_load(&pool->unfinished) == 0;
}

static bool spin_until(struct thread_pool *pool, bool (*ready)(struct thread_pool *), bool yielding)
{
    double deadline = 0;
    for (;;) {
        for (int spin = 0; spin < SPINS_PER_ROUND; spin++) {
            if (ready(pool))
                return true;
#ifdef __x86_64__
            __builtin_ia32_pause();
#endif
        }
        if (deadline == 0)
            deadline = clock_now() + SPIN_SECONDS;
        else if (clock_now() > deadline)
            return false;
        if (yielding)
            sched_yield();
    }
}

static void wake(struct thread_pool *pool, pthread_cond_t *condition)
{
    pthread_mutex_lock(&pool->lock);
    pthread_mutex_unlock(&pool->lock);
    pthread_cond_broadcast(condition);
}

static void run_tasks(struct thread_pool *pool, uint32_t thread)
{
    unsigned left = atomic_load(&pool->unclaimed);
    while (left > 0) {
        if (!atomic_compare_exchange_weak(&pool->unclaimed, &left, left - 1))
            continue;
        pool->run(pool->context, pool->task_count - left, thread);
        if (atomic_fetch_sub(&pool->unfinished, 1) == 1 && atomic_load(&pool->caller_asleep))
            wake(pool, &pool->finished);
        left = atomic_load(&pool->unclaimed);
    }
}

/* An idle helper offers its core to others as it spins: the job can do without it. */
static void await_news(struct thread_pool *pool)
{
    if (spin_until(pool, has_news, true))
        return;
    pthread_mutex_lock(&pool->lock);
    atomic_fetch_add(&pool->helpers_asleep, 1);
    while (!has_news(pool))
        pthread_cond_wait(&pool->posted, &pool->lock);
    atomic_fetch_sub(&pool->helpers_asleep, 1);
    pthread_mutex_unlock(&pool->lock);
}

/* The caller does not yield, since it could lose a whole time slice to a stranger. */
static void await_finish(struct thread_pool *pool)
{
    if (spin_until(pool, is_finished, false))
        return;
    pthread_mutex_lock(&pool->lock);
    atomic_store(&pool->caller_asleep, true);
    while (!is_finished(pool))
        pthread_cond_wait(&pool->finished, &pool->lock);
    atomic_store(&pool->caller_asleep, false);
    pthread_mutex_unlock(&pool->lock);
}

static void *help(void *argument)
{
    const struct helper *helper = argument;
    while (!atomic_load(&helper->pool->stopping)) {
        run_tasks(helper->pool, helper->index);
        await_news(helper->pool);
    }
    return NULL;
}

static bool start_helpers(struct thread_pool *pool, uint32_t thread_count, struct error *err)
{
    pool->helpers = calloc(thread_count, sizeof *pool->helpers);
    if (!pool->helpers)
        return error_out_of_memory(err);
    for (uint32_t index = 1; index < thread_count; index++) {
        struct helper *helper = &pool->helpers[pool->helper_count];
        *helper = (struct helper){.pool = pool, .index = index};
        errno = pthread_create(&helper->handle, NULL, help, helper);
        if (errno != 0)
            return error_set_errno(err, "cannot start thread %u of %u", index + 1, thread_count);
        pool->helper_count++;
    }
    return true;
}

struct thread_pool *thread_pool_new(uint32_t thread_count, struct error *err)
{
    struct thread_pool *pool = aligned_alloc(alignof(struct thread_pool), sizeof *pool);
    if (!pool) {
        (void)error_out_of_memory(err);
        return NULL;
    }
    *pool = (struct thread_pool){
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .posted = PTHREAD_COND_INITIALIZER,
        .finished = PTHREAD_COND_INITIALIZER,
    };
    if (!start_helpers(pool, thread_count, err)) {
        thread_pool_free(pool);
        return NULL;
    }
    return pool;
}

void thread_pool_free(struct thread_pool *pool)
{
    if (!pool)
        return;
    atomic_store(&pool->stopping, true);
    wake(pool, &pool->posted);
    for (uint32_t i = 0; i < pool->helper_count; i++)
        pthread_join(pool->helpers[i].handle, NULL);
    free(pool->helpers);
    free(pool);
}

void thread_pool_run(struct thread_pool *pool, uint32_t task_count, task_function *run,
                     void *context)
{
    if (task_count <= 1 || pool->helper_count == 0) {
        for (uint32_t task = 0; task < task_count; task++)
            run(context, task, 0);
        return;
    }
    pool->run = run;
    pool->context = context;
    pool->task_count = task_count;
    atomic_store_explicit(&pool->unfinished, task_count, memory_order_relaxed);
    atomic_store(&pool->unclaimed, task_count);
    if (atomic_load(&pool->helpers_asleep) > 0)
        wake(pool, &pool->posted);
    run_tasks(pool, 0);
    await_finish(pool);
}
