/* The thread pool of the CPU back end. */
#include <pthread.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

#include "base/arithmetic.h"
#include "base/rng.h"
#include "kernels/cpu/thread_pool.h"
#include "tests/support/check_main.h"

enum {
    MOST_THREADS = 32,
    MOST_TASKS = 40
};

static const uint32_t thread_counts[] = {1, 2, 5, MOST_THREADS};

struct job {
    uint32_t runs[MOST_TASKS];
    atomic_uint occupants[MOST_THREADS];
    atomic_bool shared_a_thread;
    bool slow;
};

static void count_run(void *context, uint32_t task, uint32_t thread)
{
    struct job *job = context;
    if (atomic_fetch_add(&job->occupants[thread], 1) != 0)
        job->shared_a_thread = true;
    if (job->slow)
        usleep(task % 3 * 400);
    job->runs[task]++;
    atomic_fetch_sub(&job->occupants[thread], 1);
}

static struct thread_pool *new_pool(uint32_t thread_count)
{
    struct error err = {0};
    struct thread_pool *pool = thread_pool_new(thread_count, &err);
    ASSERT_OK(pool, err);
    return pool;
}

/* Slow tasks put the caller to sleep, and pauses the helpers. */
START_TEST(every_task_runs_once_through_spins_and_sleeps)
{
    struct thread_pool *pool = new_pool(thread_counts[_i]);
    struct rng rng = {(uint64_t)_i};
    uint32_t wrong = 0;
    for (int round = 0; round < 3000; round++) {
        struct job job = {.slow = round % 300 == 0};
        uint32_t count = rng_below(&rng, MOST_TASKS + 1);
        if (round % 100 == 50)
            usleep(rng_below(&rng, 600));
        thread_pool_run(pool, count, count_run, &job);
        for (uint32_t task = 0; task < MOST_TASKS; task++)
            wrong += job.runs[task] != (task < count);
        wrong += job.shared_a_thread;
    }
    thread_pool_free(pool);
    ck_assert_uint_eq(wrong, 0);
}
END_TEST

static void meet(void *context, uint32_t task, uint32_t thread)
{
    (void)task;
    (void)thread;
    pthread_barrier_wait(context);
}

/* The job can end only if all four threads take a task. */
START_TEST(sleeping_helpers_all_wake_for_a_job)
{
    struct thread_pool *pool = new_pool(4);
    pthread_barrier_t barrier;
    ck_assert_int_eq(pthread_barrier_init(&barrier, NULL, 4), 0);
    for (int round = 0; round < 20; round++) {
        usleep(2000);
        thread_pool_run(pool, 4, meet, &barrier);
    }
    thread_pool_free(pool);
    ck_assert_int_eq(pthread_barrier_destroy(&barrier), 0);
}
END_TEST

START_TEST(an_idle_pool_stops_using_the_processor)
{
    struct thread_pool *pool = new_pool(4);
    bool rested = false;
    for (int attempt = 0; attempt < 200 && !rested; attempt++) {
        clock_t before = clock();
        usleep(50000);
        rested = clock() - before < CLOCKS_PER_SEC / 1000;
    }
    thread_pool_free(pool);
    ck_assert(rested);
}
END_TEST

Suite *test_suite(void)
{
    TCase *cases = tcase_create("threads");
    tcase_add_loop_test(cases, every_task_runs_once_through_spins_and_sleeps, 0,
                        COUNT_OF(thread_counts));
    tcase_add_test(cases, sleeping_helpers_all_wake_for_a_job);
    tcase_add_test(cases, an_idle_pool_stops_using_the_processor);
    Suite *suite = suite_create("cpu_threads");
    suite_add_tcase(suite, cases);
    return suite;
}
