/* The threaded engine with one replica. */
#include <poll.h>
#include <string.h>

#include "runtime/engine/roster/recovery.h"
#include "runtime/text/grammar/grammar.h"
#include "tests/engine/running_engine.h"

/* The linker sends the engine's calls here, so that a test can hold up the masks that allow "a". */
static atomic_bool masks_are_stuck;
bool __real_grammar_matcher_fill_mask(struct grammar_matcher *, uint32_t *, struct error *);
bool __wrap_grammar_matcher_fill_mask(struct grammar_matcher *, uint32_t *, struct error *);

bool __wrap_grammar_matcher_fill_mask(struct grammar_matcher *matcher, uint32_t *mask,
                                      struct error *err)
{
    bool filled = __real_grammar_matcher_fill_mask(matcher, mask, err);
    while (masks_are_stuck && (*mask & 1))
        poll(NULL, 0, 1);
    return filled;
}

START_TEST(replies_equal_solo_under_load_with_cancellations_and_kills)
{
    bool kills = _i % 2 == 1;
    bool speculates = _i >= 2;
    fake_workers.kill_every = kills ? 100 : 0;
    if (speculates)
        speculate(true);
    start();
    for (uint32_t i = 0; i < 120; i++) {
        struct order *order = i % 3 ? order_new(i % 4, 1 + i * 2, 90) : constrained_order(i);
        order->spec.choice_count = 1 + i % 2;
        order->spec.scope.enabled = i % 5 > 1;
        order->spec.sampling.temperature = 1;
        order->spec.sampling.presence_penalty = (float)(i % 2);
        submit(order);
        if (i % 7 == 6 && !orders[i - 3]->done)
            cancel(orders[i - 3]);
        if (i % 10 == 9)
            await_done(orders[i - 8]);
    }
    struct engine_statistics statistics = await_all();
    ck_assert((statistics.worker_restarts > 0) == kills);
    ck_assert((statistics.accepted_tokens > 0) == speculates);
}
END_TEST

static uint32_t a_or_b_then_the_alphabet(const int32_t *generated, uint32_t count)
{
    (void)generated;
    return count == 0 ? 0x3 : 1U << (count - 1); /* EOS follows z. */
}

START_TEST(the_text_that_a_grammar_forces_is_drafted)
{
    SCOPED(grammar) *alphabet = compile("[ab]abcdefghijklmnopqrstuvwxyz");
    speculate(false);
    fake_workers.speculation.uses_ngrams = false;
    start();
    /* A late mask costs a step its drafts, so one reply might have none on a busy machine. */
    for (uint32_t i = 0; i < 20; i++) {
        struct order *order = constrained_order(i);
        order->spec.grammar = alphabet;
        order->mask = a_or_b_then_the_alphabet;
        await_done(submit(order));
    }
    ck_assert_uint_gt(await_all().accepted_tokens, 0);
}
END_TEST

static uint32_t ten_of_y_or_z(const int32_t *generated, uint32_t count)
{
    (void)generated;
    return count < 10 ? 3U << 24 : 1U << TOY_EOS;
}

START_TEST(a_stuck_grammar_delays_no_other_stream)
{
    SCOPED(grammar) *quick = compile("[yz]{10}");
    masks_are_stuck = true;
    start();
    struct order *stuck = constrained_order(1);
    stuck->spec.choice_count = 4;
    submit(stuck);
    struct order *other = constrained_order(2);
    other->spec.grammar = quick;
    other->mask = ten_of_y_or_z;
    await_done(submit(other));
    await_done(submit(order_new(3, 30, 100)));
    ck_assert_uint_eq(stuck->choices[0].received, 0);
    masks_are_stuck = false;
    await_all();
}
END_TEST

START_TEST(a_finished_grammar_overrides_min_tokens)
{
    start();
    struct order *order = constrained_order(1);
    order->spec.min_tokens = order->spec.max_tokens;
    await_done(submit(order));
    ck_assert_int_eq(order->choices[0].finish, FINISH_STOP);
    ck_assert_uint_eq(order->outcome.generated_tokens, 20 + 1);
}
END_TEST

START_TEST(a_kept_special_token_is_not_skipped)
{
    static const int32_t marker = TOY_MARKER;
    start();
    struct order *order = order_new(1, 10, 2);
    order->bias[order->spec.logit_bias_count++] = (struct logit_edit){TOY_MARKER, 100};
    order->spec.kept_tokens = &marker;
    order->spec.kept_token_count = 1;
    await_done(submit(order));
    ck_assert_str_eq(order->choices[0].text, "<m><m>");
}
END_TEST

START_TEST(nothing_is_accepted_while_the_model_loads)
{
    fake_workers.loading = true;
    launch();
    await_state(ENGINE_STARTING);
    SCOPED_MEMORY struct order *order = order_new(1, 10, 10);
    struct error err = {0};
    ck_assert_ptr_null(engine_facts(engine));
    ck_assert_ptr_null(engine_submit(engine, &order->spec, &err));
    ck_assert_int_eq(err.code, ERROR_UNAVAILABLE);
}
END_TEST

START_TEST(a_failed_start_is_reported)
{
    fake_workers.start_error = ERROR_NOT_FOUND;
    launch();
    struct engine_health health = await_state(ENGINE_FAILED);
    ck_assert_str_eq(health.failure.message, "the model is gone");
}
END_TEST

START_TEST(a_hung_worker_stalls_the_engine_until_its_deadline_restarts_it)
{
    config.step_timeout = 1;
    start();
    fake_workers.hung = true;
    fake_workers.loading = true;
    fake_workers.frozen = true; /* Or a busy machine might not see the stall before it is over. */
    submit(order_new(1, 10, 10));
    await_state(ENGINE_STALLED);
    fake_workers.frozen = false;
    await_state(ENGINE_RESTARTING);

    submit(order_new(2, 10, 10));
    struct order *leaver = submit(order_new(3, 10, 10));
    cancel(leaver);
    await_done(leaver);
    fake_workers.loading = false;
    ck_assert_uint_eq(await_all().worker_restarts, 1);
    await_state(ENGINE_READY);
}
END_TEST

START_TEST(one_killer_after_another_does_not_end_the_engine)
{
    start();
    for (uint32_t i = 0; i < 2; i++) {
        struct order *killer = order_new(i, 10, 10);
        killer->prompt[5] = TOY_KILLER_TOKEN;
        await_done(submit(killer));
        ck_assert_int_eq(killer->outcome.error.code, ERROR_DEVICE);
    }
    await_done(submit(order_new(3, 10, 10)));
}
END_TEST

START_TEST(the_engine_gives_up_on_a_broken_device_or_a_changed_model)
{
    start();
    fake_workers.broken = true;
    fake_workers.start_error = _i ? ERROR_INVALID : ERROR_NONE;
    struct order *order = constrained_order(1);
    order->may_fail = true;
    submit(order);
    await_all();
    const char *words = _i ? "cannot be restarted: the model is gone" : "without progress";
    ck_assert_ptr_nonnull(strstr(order->outcome.error.message, words));
    struct engine_health health = await_state(ENGINE_FAILED);
    ck_assert_ptr_nonnull(strstr(health.failure.message, words));
    struct error err = {0};
    ck_assert_ptr_null(engine_submit(engine, &order->spec, &err));
}
END_TEST

START_TEST(requests_outlast_sleeps_and_a_wake_that_fails)
{
    start();
    for (uint32_t i = 0; i < 30; i++) {
        submit(i % 3 ? order_new(i, 40, 200) : constrained_order(i));
        ck_assert(!command((struct engine_command){HOLD_ALL, .workers = WORKERS_STOP}).has_workers);
        struct order *aborted = submit(order_new(i, 10, 10));
        aborted->may_abort = true;
        engine_abort(engine, aborted->request);
        await_done(aborted);
        ck_assert_uint_eq(aborted->outcome.generated_tokens, 0);

        struct engine_command wake = {HOLD_ALL, .workers = WORKERS_START, .releases = true};
        fake_workers.start_error = ERROR_MEMORY;
        ck_assert_int_eq(command(wake).failure.code, ERROR_MEMORY);
        fake_workers.start_error = ERROR_NONE;
        ck_assert(command(wake).has_workers);
    }
    ck_assert_uint_eq(await_all().worker_restarts, 0);
}
END_TEST

START_TEST(steps_wait_for_a_reader_that_has_fallen_behind)
{
    enum {
        ORDERS = 100,
        TOKENS = 300,
    };
    start();
    for (uint32_t i = 0; i < ORDERS; i++)
        submit(order_new(i, 10, TOKENS));
    struct engine_statistics statistics = {0};
    for (uint64_t before = 0; before == 0 || statistics.generated_tokens > before;) {
        before = statistics.generated_tokens;
        poll(NULL, 0, 50);
        engine_read_statistics(engine, &statistics);
    }
    ck_assert_uint_lt(statistics.generated_tokens, ORDERS * TOKENS / 2);
    ck_assert_uint_eq(await_all().generated_tokens, (uint64_t)ORDERS * TOKENS);
}
END_TEST

START_TEST(freeing_the_engine_takes_its_open_requests_along)
{
    start();
    fake_workers.hung = true;
    for (uint32_t i = 0; i < 20; i++)
        submit(constrained_order(i));
    struct engine_statistics statistics = {0};
    while (statistics.running_requests + statistics.waiting_requests < 20)
        engine_read_statistics(engine, &statistics);
    ck_assert_uint_gt(statistics.live_pages, 0);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("engine");
    TCase *threads = tcase_create("threads");
    tcase_add_checked_fixture(threads, set_up, tear_down);
    tcase_add_loop_test(threads, replies_equal_solo_under_load_with_cancellations_and_kills, 0, 4);
    tcase_add_test(threads, the_text_that_a_grammar_forces_is_drafted);
    tcase_add_test(threads, a_stuck_grammar_delays_no_other_stream);
    tcase_add_test(threads, a_finished_grammar_overrides_min_tokens);
    tcase_add_test(threads, a_kept_special_token_is_not_skipped);
    tcase_add_test(threads, nothing_is_accepted_while_the_model_loads);
    tcase_add_test(threads, a_failed_start_is_reported);
    tcase_add_test(threads, a_hung_worker_stalls_the_engine_until_its_deadline_restarts_it);
    tcase_add_test(threads, one_killer_after_another_does_not_end_the_engine);
    tcase_add_loop_test(threads, the_engine_gives_up_on_a_broken_device_or_a_changed_model, 0, 2);
    tcase_add_test(threads, requests_outlast_sleeps_and_a_wake_that_fails);
    tcase_add_test(threads, steps_wait_for_a_reader_that_has_fallen_behind);
    tcase_add_test(threads, freeing_the_engine_takes_its_open_requests_along);
    suite_add_tcase(suite, threads);
    return suite;
}
