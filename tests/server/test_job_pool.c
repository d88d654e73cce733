/* How tenants share the helper threads. */
#include "base/arithmetic.h"
#include "server/calls/job_pool.h"
#include "tests/support/check_main.h"

struct held_job {
    struct job job;
    uv_sem_t *release; /* Its work waits for this, unless it is NULL. */
    bool finished;
};

static void wait_for_release(struct job *job)
{
    struct held_job *held = (struct held_job *)job;
    if (held->release)
        uv_sem_wait(held->release);
}

static void note_finish(struct job *job)
{
    ((struct held_job *)job)->finished = true;
}

static void add(struct job_pool *pool, struct tenant *tenant, struct held_job *held,
                uv_sem_t *release)
{
    ck_assert_ptr_nonnull(tenant);
    *held = (struct held_job){{.work = wait_for_release, .finish = note_finish}, release, false};
    job_pool_add(pool, tenant, &held->job);
}

START_TEST(one_keys_slow_jobs_leave_a_thread_for_another)
{
    uv_loop_t loop;
    uv_sem_t release;
    ck_assert(uv_loop_init(&loop) == 0 && uv_sem_init(&release, 0) == 0);
    struct job_pool pool;
    job_pool_init(&pool, &loop);
    struct tenant_list tenants = {0};

    struct held_job flood[10];
    for (size_t i = 0; i < COUNT_OF(flood); i++)
        add(&pool, tenant_list_find(&tenants, "flood"), &flood[i], &release);
    struct held_job calm;
    add(&pool, tenant_list_find(&tenants, "calm"), &calm, NULL);
    while (!calm.finished)
        uv_run(&loop, UV_RUN_ONCE);

    for (size_t i = 0; i < COUNT_OF(flood); i++)
        uv_sem_post(&release);
    uv_run(&loop, UV_RUN_DEFAULT);
    for (size_t i = 0; i < COUNT_OF(flood); i++)
        ck_assert(flood[i].finished);
    tenant_list_release(&tenants);
    uv_sem_destroy(&release);
    ck_assert_int_eq(uv_loop_close(&loop), 0);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("job pool");
    TCase *sharing = tcase_create("sharing");
    tcase_add_test(sharing, one_keys_slow_jobs_leave_a_thread_for_another);
    suite_add_tcase(suite, sharing);
    return suite;
}
