/* The threaded engine with several replicas. */
#include <poll.h>
#include <string.h>

#include "runtime/engine/roster/recovery.h"
#include "runtime/ranks/front/executor.h"
#include "tests/engine/running_engine.h"

static struct fake_replica *const fakes = fake_workers.replicas;

static void start_replicas(uint32_t count)
{
    config.data_parallel_size = count;
    start();
}

static struct replica_report report_of(uint32_t replica)
{
    struct replica_report report;
    engine_read_replica(engine, replica, &report);
    return report;
}

static uint32_t requests_in(uint32_t replica)
{
    struct engine_statistics statistics = report_of(replica).statistics;
    return statistics.running_requests + statistics.waiting_requests;
}

static void take_events_for_a_moment(void)
{
    poll(NULL, 0, 1);
    for (struct event event; engine_next_event(engine, &event);)
        order_receive(&event);
}

static void await_readiness(uint32_t replica, bool is_ready)
{
    while (report_of(replica).is_ready != is_ready)
        take_events_for_a_moment();
}

/* It stays down until `loading` is cleared. */
static void bring_down(uint32_t replica)
{
    await_readiness(replica, true);
    fakes[replica].loading = true;
    fakes[replica].dies = true;
    await_readiness(replica, false);
}

static enum engine_state state(void)
{
    struct engine_health health;
    engine_read_health(engine, &health);
    return health.state;
}

static void submit_mixed(uint32_t i)
{
    struct order *order = i % 3 ? order_new(i % 4, 1 + i * 2 % 200, 90) : constrained_order(i);
    order->spec.choice_count = 1 + i % 2;
    order->spec.scope.enabled = i % 5 > 1;
    order->spec.sampling.temperature = 1;
    submit(order);
}

static void meddle_with(struct order *order, uint32_t i)
{
    if (order->done)
        return;
    if (i % 3 == 0) {
        cancel(order);
    } else if (i % 3 == 1) {
        order->may_abort = true;
        engine_abort(engine, order->request);
    } else {
        engine_set_paused(engine, order->request, true);
        take_events_for_a_moment();
        if (!order->done)
            engine_set_paused(engine, order->request, false);
    }
}

START_TEST(replies_equal_solo_through_kills_and_changes_of_weights)
{
    fake_workers.kill_every = 100;
    if (_i)
        speculate(true);
    start_replicas(3);
    for (uint32_t i = 0; i < 200; i++) {
        submit_mixed(i);
        if (i % 7 == 6)
            meddle_with(orders[i - 3], i);
        if (i % 10 == 9)
            await_done(orders[i - 8]);
        if (i % 25 != 24)
            continue;
        enum hold hold = i % 2 ? HOLD_ALL : HOLD_NEWCOMERS;
        struct engine_command replace = {hold, .workers = WORKERS_REPLACE, .weights = &description,
                                         .releases = true};
        ck_assert_int_eq(command(replace).failure.code, ERROR_NONE);
    }
    struct engine_statistics statistics = await_all();
    ck_assert(statistics.worker_restarts > 0 && statistics.moved_requests > 0);
}
END_TEST

START_TEST(a_pause_waits_for_requests_that_are_moving)
{
    fake_workers.kill_every = 40;
    start_replicas(3);
    for (uint32_t round = 0; round < 20; round++) {
        for (uint32_t i = 0; i < 6; i++)
            submit_mixed(i);
        command((struct engine_command){.hold = HOLD_NEWCOMERS});
        take_events_for_a_moment();
        for (uint32_t i = 0; i < order_count; i++)
            ck_assert(orders[i]->done);
        command((struct engine_command){.releases = true});
    }
    ck_assert_uint_gt(await_all().moved_requests, 0);
}
END_TEST

/* A replica that restarts takes requests, but no command. */
START_TEST(a_request_that_overtakes_a_hold_is_held)
{
    start_replicas(_i);
    for (int replica = 0; replica < _i; replica++)
        bring_down(replica);
    struct order *before = submit(order_new(1, 10, 10));
    engine_give_command(engine, &(struct engine_command){.hold = HOLD_NEWCOMERS});
    struct order *after = submit(order_new(2, 10, 10));
    for (int replica = 0; replica < _i; replica++)
        fakes[replica].loading = false;
    for (struct command_report report; !engine_take_report(engine, &report);)
        await_events();
    await_done(before);
    take_events_for_a_moment();
    ck_assert_uint_eq(after->choices[0].received, 0);

    command((struct engine_command){.releases = true});
    submit(order_new(3, 10, 10));
    await_all();
}
END_TEST

START_TEST(requests_go_on_while_their_replica_is_down)
{
    start_replicas(2);
    await_readiness(1, true);
    fake_workers.hung = true;
    for (uint32_t i = 0; i < 10; i++)
        submit_mixed(i);
    while (requests_in(0) == 0)
        take_events_for_a_moment();
    bring_down(0);
    ck_assert_int_eq(state(), ENGINE_READY);
    fake_workers.hung = false;
    submit_mixed(10);
    ck_assert_uint_gt(await_all().moved_requests, 0);
    ck_assert(!report_of(0).is_ready && report_of(0).statistics.generated_tokens == 0);
}
END_TEST

START_TEST(with_all_down_requests_wait_for_whichever_is_back_first)
{
    start_replicas(2);
    bring_down(0);
    bring_down(1);
    ck_assert_int_eq(state(), ENGINE_RESTARTING);
    for (uint32_t i = 0; i < 6; i++)
        submit_mixed(i);
    cancel(orders[0]);
    await_done(orders[0]);
    fakes[_i].loading = false;
    await_all();
    ck_assert(!report_of(1 - _i).is_ready);
}
END_TEST

START_TEST(a_replica_that_is_back_takes_a_part_of_the_queue)
{
    start_replicas(2);
    bring_down(0);
    await_readiness(1, true);
    fakes[1].hung = true;
    for (uint32_t i = 0; i < 40; i++)
        submit(order_new(i, 10, 10));
    fakes[0].loading = false;
    while (report_of(0).statistics.generated_tokens == 0)
        take_events_for_a_moment();
    fakes[1].hung = false;
    ck_assert_uint_gt(await_all().moved_requests, 0);
}
END_TEST

START_TEST(the_queue_has_one_limit_for_all_replicas)
{
    config.max_queued_requests = 4;
    start_replicas(2);
    command((struct engine_command){.hold = HOLD_NEWCOMERS});
    for (uint32_t i = 0; i < config.max_queued_requests; i++)
        submit(order_new(i, 10, 10));
    SCOPED_MEMORY struct order *excess = order_new(9, 10, 10);
    struct error err = {0};
    ck_assert_ptr_null(engine_submit(engine, &excess->spec, &err));
    ASSERT_SAYS(err, "the queue is full");
    command((struct engine_command){.releases = true});
    await_all();
}
END_TEST

START_TEST(each_killer_brings_down_two_replicas_at_most_and_none_for_good)
{
    start_replicas(FAKE_REPLICAS);
    for (uint32_t round = 0; round < 2 * FAILURES_TO_GIVE_UP; round++) {
        uint32_t starts[FAKE_REPLICAS];
        for (uint32_t replica = 0; replica < FAKE_REPLICAS; replica++) {
            await_readiness(replica, true);
            starts[replica] = fakes[replica].starts;
        }
        struct order *killer = order_new(round, 10, 10);
        killer->prompt[5] = TOY_KILLER_TOKEN;
        killer->spec.scope.enabled = true; /* So that the same replica always meets it first. */
        await_done(submit(killer));
        ck_assert_int_eq(killer->outcome.error.code, ERROR_DEVICE);
        uint32_t spared = 0;
        for (uint32_t replica = 0; replica < FAKE_REPLICAS; replica++)
            spared += fakes[replica].starts == starts[replica] && report_of(replica).is_ready;
        ck_assert_uint_ge(spared, FAKE_REPLICAS - 2);
    }
}
END_TEST

START_TEST(the_engine_outlives_every_replica_but_the_last)
{
    start_replicas(2);
    fakes[0].start_error = ERROR_INVALID;
    bring_down(0);
    fakes[0].loading = false;
    struct engine_command sleep = {HOLD_ALL, .workers = WORKERS_STOP};
    struct engine_command wake = {HOLD_ALL, .workers = WORKERS_START, .releases = true};
    ck_assert(!command(sleep).has_workers && command(wake).has_workers);
    await_done(submit(order_new(1, 10, 10)));
    ck_assert_int_eq(state(), ENGINE_READY);

    fakes[1].start_error = ERROR_INVALID;
    fake_workers.broken = true;
    struct order *order = constrained_order(1);
    order->may_fail = true;
    await_done(submit(order));
    ck_assert_int_eq(order->outcome.error.code, ERROR_UNAVAILABLE);
    ASSERT_SAYS(await_state(ENGINE_FAILED).failure, "cannot be restarted");
}
END_TEST

static void assert_all_have(const struct model_description *weights)
{
    for (uint32_t replica = 0; replica < config.data_parallel_size; replica++)
        ck_assert_ptr_eq(fakes[replica].loaded, weights);
}

START_TEST(new_weights_reach_all_replicas_or_none)
{
    static const struct model_description newer;
    struct engine_command replace = {HOLD_ALL, .workers = WORKERS_REPLACE, .weights = &newer,
                                     .releases = true};
    start_replicas(3);
    for (uint32_t i = 0; i < 10; i++)
        submit_mixed(i);
    *(_i ? &fakes[1].misread : &fakes[1].refused) = &newer;
    struct command_report report = command(replace);
    ASSERT_SAYS(report.failure, _i ? "different weights" : "these weights are refused");
    ck_assert(report.has_workers && report.weights == 0);
    assert_all_have(&description);
    await_all();

    fakes[1].misread = fakes[1].refused = NULL;
    ck_assert_int_eq(command(replace).failure.code, ERROR_NONE);
    assert_all_have(&newer);
}
END_TEST

START_TEST(all_replicas_wake_or_none)
{
    struct engine_command wake = {HOLD_ALL, .workers = WORKERS_START, .releases = true};
    start_replicas(3);
    command((struct engine_command){HOLD_ALL, .workers = WORKERS_STOP});
    submit_mixed(0);
    fakes[2].start_error = ERROR_MEMORY;
    struct command_report report = command(wake);
    ck_assert(report.failure.code == ERROR_MEMORY && !report.has_workers);
    assert_all_have(NULL);
    ck_assert_uint_eq(orders[0]->choices[0].received, 0);
    fakes[2].start_error = ERROR_NONE;
    ck_assert(command(wake).has_workers);
    await_all();
}
END_TEST

START_TEST(all_replicas_get_the_shortest_context)
{
    fakes[1].max_context = 200;
    fakes[2].max_context = 300;
    start_replicas(3);
    for (uint32_t replica = 0; replica < 3; replica++)
        ck_assert_uint_eq(report_of(replica).facts->limits.max_context, 200);
}
END_TEST

START_TEST(a_start_fails_unless_all_replicas_start_alike)
{
    static const char *const causes[] = {
        "replicas 0 and 2 would give different replies: card 0 and card 2 differ",
        "replicas 0 and 2 would give different replies: they have loaded different weights",
        "replica 2: the model is gone",
    };
    fakes[2].device_kind = _i == 0;
    fakes[2].misread = _i == 1 ? &description : NULL;
    fakes[2].start_error = _i == 2 ? ERROR_NOT_FOUND : ERROR_NONE;
    fakes[1].loading = _i == 2;
    config.data_parallel_size = 3;
    launch();
    ASSERT_SAYS(await_state(ENGINE_FAILED).failure, causes[_i]);
    ck_assert_ptr_null(engine_facts(engine));
}
END_TEST

START_TEST(freeing_the_engine_takes_moving_requests_along)
{
    start_replicas(2);
    await_readiness(1, true);
    fake_workers.hung = true;
    for (uint32_t i = 0; i < 10; i++)
        submit(constrained_order(i));
    while (requests_in(0) == 0)
        poll(NULL, 0, 1);
    fakes[0].loading = true;
    fakes[0].dies = true;
    while (report_of(0).statistics.moved_requests == 0)
        poll(NULL, 0, 1);
    struct engine_statistics statistics;
    engine_read_statistics(engine, &statistics);
    ck_assert_uint_gt(statistics.waiting_requests, report_of(1).statistics.waiting_requests);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("replicas");
    TCase *threads = tcase_create("threads");
    tcase_add_checked_fixture(threads, set_up, tear_down);
    tcase_add_loop_test(threads, replies_equal_solo_through_kills_and_changes_of_weights, 0, 2);
    tcase_add_test(threads, a_pause_waits_for_requests_that_are_moving);
    tcase_add_loop_test(threads, a_request_that_overtakes_a_hold_is_held, 1, 3);
    tcase_add_test(threads, requests_go_on_while_their_replica_is_down);
    tcase_add_loop_test(threads, with_all_down_requests_wait_for_whichever_is_back_first, 0, 2);
    tcase_add_test(threads, a_replica_that_is_back_takes_a_part_of_the_queue);
    tcase_add_test(threads, the_queue_has_one_limit_for_all_replicas);
    tcase_add_test(threads, each_killer_brings_down_two_replicas_at_most_and_none_for_good);
    tcase_add_test(threads, the_engine_outlives_every_replica_but_the_last);
    tcase_add_loop_test(threads, new_weights_reach_all_replicas_or_none, 0, 2);
    tcase_add_test(threads, all_replicas_wake_or_none);
    tcase_add_test(threads, all_replicas_get_the_shortest_context);
    tcase_add_loop_test(threads, a_start_fails_unless_all_replicas_start_alike, 0, 3);
    tcase_add_test(threads, freeing_the_engine_takes_moving_requests_along);
    suite_add_tcase(suite, threads);
    return suite;
}
