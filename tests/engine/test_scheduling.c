/* The scheduler's policies, one at a time. */
#include <string.h>

#include "runtime/engine/roster/recovery.h"
#include "runtime/engine/thread/pacing.h"
#include "tests/engine/rig.h"

static struct rig *start(uint32_t max_rows, uint32_t max_sequences, uint32_t page_count)
{
    struct step_limits limits = rig_limits(max_rows, max_sequences, page_count);
    return rig_new(&limits);
}

/* Sends one whole step and returns its rows. */
static uint32_t send_step(struct rig *rig)
{
    if (batcher_open_steps(rig->batcher) == MAX_STEPS_IN_FLIGHT)
        ck_assert(rig_return_step(rig));
    ck_assert(rig_forward(rig) && rig_sample(rig));
    return rig->batch->row_count;
}

static struct order *submit_for(struct rig *rig, uint64_t client, uint32_t max_tokens)
{
    struct order *order = order_new(rig->order_count, 10, max_tokens);
    order->spec.client = client;
    return rig_submit(rig, order);
}

static struct order *submit_with_priority(struct rig *rig, uint64_t client, int64_t priority,
                                          uint32_t max_tokens)
{
    struct order *order = order_new(rig->order_count, 10, max_tokens);
    order->spec.client = client;
    order->spec.priority = priority;
    return rig_submit(rig, order);
}

START_TEST(a_priority_overtakes_only_its_own_client)
{
    struct rig *rig = start(64, 1, 8);
    struct order *stranger = submit_with_priority(rig, 1, 100, 3);
    struct order *plain = submit_with_priority(rig, 2, 0, 3);
    struct order *urgent = submit_with_priority(rig, 2, -100, 3);
    rig_run_until_done(rig, stranger);
    ck_assert(!urgent->done);
    rig_run_until_done(rig, urgent);
    ck_assert(!plain->done);
    rig_free(rig);
}
END_TEST

START_TEST(the_least_urgent_is_preempted_although_it_is_older)
{
    struct rig *rig = start(64, 2, 3);
    struct order *plain = submit_with_priority(rig, 1, 0, 150);
    send_step(rig);
    struct order *urgent = submit_with_priority(rig, 1, -1, 150);
    rig_run_until_done(rig, urgent);
    ck_assert(!plain->done);
    ck_assert_uint_gt(rig_statistics(rig).preemptions, 0);
    rig_free(rig);
}
END_TEST

START_TEST(the_second_step_takes_its_token_from_the_slot)
{
    struct rig *rig = start(64, 4, 8);
    rig_submit(rig, order_new(1, 10, 3));
    ck_assert_uint_eq(send_step(rig), 10);
    ck_assert_uint_eq(send_step(rig), 1);
    ck_assert_int_eq(rig->batch->tokens[0], TOKEN_FROM_SLOT);
    ck_assert(!rig_forward(rig));
    rig_run_until_idle(rig);
    ck_assert_uint_eq(rig_statistics(rig).step_rows, 10 + 2); /* The last token is no input. */
    rig_free(rig);
}
END_TEST

START_TEST(prompts_get_the_whole_budget_only_while_no_stream_decodes)
{
    struct rig *rig = start(200, 4, 64);
    rig_submit(rig, order_new(1, 450, 50));
    rig_submit(rig, order_new(2, 1000, 1));
    ck_assert_uint_eq(send_step(rig), 200);
    ck_assert_uint_eq(send_step(rig), 200);
    ck_assert_uint_eq(send_step(rig), 200);
    ck_assert_uint_eq(send_step(rig), 1 + 200 / 8);
    rig_free(rig);
}
END_TEST

START_TEST(only_a_backlog_lengthens_the_steps_of_streams)
{
    struct rig *rig = start(200, 8, 64);
    rig_submit(rig, order_new(0, 5, 50));
    ck_assert_uint_eq(send_step(rig), 5);
    for (uint64_t theme = 1; theme <= 4; theme++)
        rig_submit(rig, order_new(theme, 100, 1));
    ck_assert_uint_eq(send_step(rig), 1 + 200 / 4);
    ck_assert_uint_eq(send_step(rig), 1 + 200 / 8); /* Only three still wait. */
    rig_free(rig);
}
END_TEST

START_TEST(a_step_that_cannot_take_all_is_whole_tiles)
{
    struct rig *rig = start(4096, 8, 64);
    for (uint64_t theme = 0; theme < 3; theme++)
        rig_submit(rig, order_new(theme, 5, 50));
    ck_assert_uint_eq(send_step(rig), 15);
    rig_submit(rig, order_new(3, 509 + 512, 1));
    ck_assert_uint_eq(send_step(rig), 512);
    ck_assert_uint_eq(send_step(rig), 512);
    ck_assert_uint_eq(send_step(rig), 3 + 3);
    rig_free(rig);
}
END_TEST

START_TEST(wipes_alone_leave_the_second_place_to_a_new_request)
{
    struct rig *rig = start(64, 4, 8);
    rig_submit(rig, order_new(1, 10, 1));
    send_step(rig);
    rig_submit(rig, order_new(2, 10, 1));
    send_step(rig);
    ck_assert(rig_return_step(rig));
    ck_assert(!rig_forward(rig));
    rig_submit(rig, order_new(3, 10, 1));
    ck_assert_uint_eq(send_step(rig), 10);
    ck_assert_uint_eq(rig->batch->wipe_count, 1);
    rig_free(rig);
}
END_TEST

START_TEST(a_budget_of_one_row_serves_many_requests)
{
    struct rig *rig = start(1, 1, 4);
    for (uint64_t theme = 0; theme < 5; theme++)
        rig_submit(rig, order_new(theme, 70, 5));
    rig_run_until_idle(rig);
    ck_assert_uint_eq(rig_statistics(rig).generated_tokens, 25);
    rig_free(rig);
}
END_TEST

static struct order *begin_and_pause(struct rig *rig, struct order *order)
{
    rig_submit(rig, order);
    while (order->choices[0].received == 0)
        ck_assert(rig_advance(rig));
    rig_set_paused(rig, order, true);
    while (rig_advance(rig))
        continue;
    return order;
}

START_TEST(a_pause_costs_nothing_while_there_is_room)
{
    struct rig *rig = start(64, 2, 8);
    struct order *paused = begin_and_pause(rig, order_new(1, 10, 50));
    rig_run_until_done(rig, submit_for(rig, 0, 20));
    ck_assert_uint_le(paused->choices[0].received, 1 + MAX_STEPS_IN_FLIGHT);
    ck_assert_uint_eq(rig_statistics(rig).paused_requests, 1);
    rig_set_paused(rig, paused, false);
    rig_run_until_idle(rig);
    ck_assert_uint_eq(rig_statistics(rig).step_rows, (10 + 49) + (10 + 19));
    rig_free(rig);
}
END_TEST

/* The paused request is the oldest, and its client holds the fewest slots. */
START_TEST(a_paused_request_is_the_first_to_give_way)
{
    bool slots_are_short = _i == 0;
    struct rig *rig = slots_are_short ? start(64, 2, 16) : start(64, 4, 7);
    struct order *paused = begin_and_pause(rig, order_new(1, 100, 50));
    struct order *others[] = {submit_for(rig, 1, 150), submit_for(rig, 1, 150)};
    rig_run_until_done(rig, others[0]);
    ck_assert_uint_ge(others[1]->choices[0].received, 145);
    rig_run_until_done(rig, others[1]);
    ck_assert_uint_eq(paused->request->roster.seated_count, 0);
    ck_assert_uint_eq(rig_statistics(rig).preemptions, 1);
    rig_set_paused(rig, paused, false);
    rig_free(rig);
}
END_TEST

START_TEST(a_pool_of_one_context_finishes_everything)
{
    struct rig *rig = start(64, 4, 512 / PAGE_TOKENS);
    for (uint64_t theme = 0; theme < 4; theme++)
        rig_submit(rig, order_new(theme, 60, 300));
    struct order *longest = order_new(5, 100, 1000);
    longest->spec.choice_count = 2;
    rig_submit(rig, longest);
    rig_run_until_idle(rig);
    ck_assert_uint_eq(longest->outcome.generated_tokens, 2 * (uint64_t)412);
    ck_assert_uint_gt(rig_statistics(rig).preemptions, 0);
    rig_free(rig);
}
END_TEST

START_TEST(choices_compute_their_prompt_once_even_with_one_slot)
{
    struct rig *rig = start(64, _i ? 4 : 1, 16);
    struct order *order = order_new(1, 150, 1);
    order->spec.choice_count = 4;
    order->spec.sampling.temperature = 1;
    rig_submit(rig, order);
    rig_run_until_idle(rig);
    ck_assert_uint_eq(rig_statistics(rig).step_rows, 150 + 3);
    ck_assert_uint_eq(rig->copies, 3);
    rig_free(rig);
}
END_TEST

START_TEST(a_window_gives_its_pages_back)
{
    struct step_limits limits = rig_limits(64, 1, 40);
    limits.groups = (struct page_groups){.count = 2, .windows = {0, 100}};
    struct rig *rig = rig_new(&limits);
    struct order *order = rig_submit(rig, order_new(1, 600, 600));
    while (order->choices[0].received < 590)
        ck_assert(rig_advance(rig));
    ck_assert_uint_le(rig_statistics(rig).live_pages, pages_for(1200) + 4);
    rig_free(rig);
}
END_TEST

START_TEST(a_cancelled_request_frees_its_slot_and_its_place_in_the_queue)
{
    struct rig *rig = start(64, 1, 16);
    for (int i = 0; i < 6; i++)
        submit_for(rig, 0, 900);
    send_step(rig);
    send_step(rig);
    for (int i = 0; i < 6; i++)
        rig_cancel(rig, rig->orders[i]);
    ck_assert_uint_eq(rig->open_orders, 1); /* Its steps are still in flight. */
    ck_assert(rig_return_step(rig) && rig_return_step(rig));
    ck_assert_uint_eq(rig_statistics(rig).live_pages, 0);
    submit_for(rig, 0, 1);
    ck_assert_uint_eq(send_step(rig), 10);
    rig_free(rig);
}
END_TEST

START_TEST(a_flood_of_long_requests_makes_way_for_another_client)
{
    struct rig *rig = start(_i ? 64 : 4, 4, 128); /* With and without rows to spare. */
    for (int i = 0; i < 5; i++)
        submit_for(rig, 1, 1000);
    while (rig_statistics(rig).running_requests < 4)
        send_step(rig);
    struct order *other = submit_for(rig, 2, 5);
    rig_run_until_done(rig, other);
    ck_assert_uint_lt(rig->orders[0]->choices[0].received, 100);
    ck_assert_uint_eq(rig_statistics(rig).preemptions, 1);
    rig_free(rig);
}
END_TEST

static uint32_t planned(const struct order *order)
{
    return order->request->sequences[0].progress.planned;
}

START_TEST(a_long_prompt_lends_rows_to_shorter_ones)
{
    struct rig *rig = start(64, 8, 64);
    struct order *lender = order_new(1, 1200, 1);
    lender->spec.score_prompt = _i; /* Then it holds all the outputs too. */
    rig_submit(rig, lender);
    ck_assert_uint_eq(send_step(rig), 64);
    struct order *as_long = rig_submit(rig, order_new(2, 1200, 1));
    struct order *medium = rig_submit(rig, order_new(3, 300, 1));
    struct order *brief = rig_submit(rig, order_new(4, 10, 1));
    ck_assert_uint_eq(send_step(rig), 64);
    ck_assert_uint_eq(planned(lender), 64 + 32);
    ck_assert_uint_eq(planned(medium), 32 - 10);
    ck_assert_uint_eq(planned(brief), 10);
    while (!medium->done)
        ck_assert_uint_eq(send_step(rig), 64);
    ck_assert(!lender->done && !as_long->request->batcher.started);
    rig_free(rig);
}
END_TEST

START_TEST(lent_rows_never_cost_the_lender_its_pages)
{
    struct rig *rig = start(64, 8, 20);
    rig_submit(rig, order_new(1, 18 * PAGE_TOKENS, 1));
    for (uint64_t theme = 2; theme < 8; theme++)
        rig_submit(rig, order_new(theme, 10, 50));
    rig_run_until_idle(rig);
    ck_assert_uint_eq(rig_statistics(rig).preemptions, 0);
    rig_free(rig);
}
END_TEST

START_TEST(a_flood_of_prompts_takes_turns_with_a_client_that_holds_more_slots)
{
    struct rig *rig = start(64, 16, 128);
    for (int i = 0; i < 6; i++)
        submit_for(rig, 1, 1000);
    send_step(rig);
    for (int i = 0; i < 100; i++)
        submit_for(rig, 2, 1);
    rig_run_until_done(rig, submit_for(rig, 1, 1));
    ck_assert_uint_gt(rig->open_orders, 100);
    rig_free(rig);
}
END_TEST

START_TEST(a_client_that_lacks_only_rows_takes_no_further_slots)
{
    struct rig *rig = start(32, 8, 128);
    for (int i = 0; i < 7; i++)
        submit_for(rig, 1, 1000);
    struct order *hog = order_new(20, 1200, 1);
    hog->spec.client = 3;
    while (rig_statistics(rig).running_requests < 7)
        send_step(rig);
    rig_submit(rig, hog);
    send_step(rig);
    struct order *other = order_new(21, 1200, 1);
    other->spec.client = 2;
    rig_run_until_done(rig, rig_submit(rig, other));
    ck_assert_uint_le(rig_statistics(rig).preemptions, 1);
    rig_free(rig);
}
END_TEST

static uint32_t letters_only(const int32_t *generated, uint32_t count)
{
    (void)generated;
    (void)count;
    return (1U << TOY_LETTERS) - 1;
}

START_TEST(a_late_mask_holds_up_only_its_own_stream)
{
    struct rig *rig = start(64, 4, 16);
    struct order *slow = order_new(1, 10, 5);
    slow->mask = letters_only;
    rig_submit(rig, slow);
    struct order *other = rig_submit(rig, order_new(2, 10, 30));
    while (!other->done)
        ck_assert(rig_sample(rig) || rig_forward(rig) || rig_return_step(rig));
    ck_assert_uint_eq(slow->choices[0].received, 0);
    ck_assert_uint_eq(rig->skips, 1);
    rig_submit(rig, order_new(3, 100, 1));
    ck_assert_uint_eq(send_step(rig), 64 / 8); /* It still counts as a stream. */
    rig_free(rig);
}
END_TEST

START_TEST(a_request_that_kills_the_workers_fails_alone)
{
    struct rig *rig = start(64, 8, 32);
    for (int i = 0; i < 5; i++)
        submit_for(rig, 0, 40);
    struct order *killer = order_new(9, 30, 10);
    killer->prompt[20] = TOY_KILLER_TOKEN;
    rig_submit(rig, killer);
    submit_for(rig, 0, 40);
    rig_run_until_idle(rig);
    ck_assert_ptr_nonnull(strstr(killer->outcome.error.message, "made the workers fail"));
    ck_assert_uint_eq(rig->restarts, STRIKES_TO_CONVICT);
    ck_assert_uint_eq(rig_statistics(rig).generated_tokens, 6 * (uint64_t)40);
    rig_free(rig);
}
END_TEST

START_TEST(restarts_back_off_and_end_unless_there_is_progress)
{
    struct recovery recovery = {0};
    struct error cause = {ERROR_DEVICE, "rank 0 exited"};
    double delay = -1;
    for (int failure = 1; failure < FAILURES_TO_GIVE_UP; failure++) {
        ck_assert(recovery_note_failure(&recovery, 1, &cause));
        ck_assert(recovery_delay(&recovery) > delay);
        delay = recovery_delay(&recovery);
    }
    struct recovery after_a_day = recovery;
    ck_assert(recovery_note_failure(&after_a_day, 86400, &cause));
    ck_assert(recovery_delay(&after_a_day) == 0);
    ck_assert(!recovery_note_failure(&recovery, 1, &cause));
    ck_assert_str_eq(cause.message, "the workers failed 6 times without progress: rank 0 exited");
}
END_TEST

static void run_steps(struct pacing *pacing, int count, double seconds)
{
    for (int step = 0; step < count; step++)
        pacing_step_returned(pacing, pacing->step_began + seconds, true);
}

START_TEST(the_next_step_is_queued_late_but_before_the_device_runs_dry)
{
    struct pacing pacing = {0};
    ck_assert(pacing_forward_time(&pacing) <= 0);
    run_steps(&pacing, 20, 0.006);
    ck_assert_double_eq_tol(pacing_forward_time(&pacing) - pacing.step_began, 0.004, 1e-9);
    run_steps(&pacing, 1, 0.2); /* One long prompt says little about the next step. */
    ck_assert(pacing_forward_time(&pacing) < pacing.step_began + 0.006);
    run_steps(&pacing, 1, 0.001);
    ck_assert(pacing_forward_time(&pacing) <= pacing.step_began);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("scheduling");
    TCase *policies = tcase_create("policies");
    tcase_add_test(policies, the_second_step_takes_its_token_from_the_slot);
    tcase_add_test(policies, prompts_get_the_whole_budget_only_while_no_stream_decodes);
    tcase_add_test(policies, only_a_backlog_lengthens_the_steps_of_streams);
    tcase_add_test(policies, a_step_that_cannot_take_all_is_whole_tiles);
    tcase_add_test(policies, wipes_alone_leave_the_second_place_to_a_new_request);
    tcase_add_test(policies, a_budget_of_one_row_serves_many_requests);
    tcase_add_test(policies, a_pool_of_one_context_finishes_everything);
    tcase_add_test(policies, a_pause_costs_nothing_while_there_is_room);
    tcase_add_loop_test(policies, a_paused_request_is_the_first_to_give_way, 0, 2);
    tcase_add_loop_test(policies, choices_compute_their_prompt_once_even_with_one_slot, 0, 2);
    tcase_add_test(policies, a_window_gives_its_pages_back);
    tcase_add_test(policies, a_cancelled_request_frees_its_slot_and_its_place_in_the_queue);
    tcase_add_loop_test(policies, a_flood_of_long_requests_makes_way_for_another_client, 0, 2);
    tcase_add_loop_test(policies, a_long_prompt_lends_rows_to_shorter_ones, 0, 2);
    tcase_add_test(policies, lent_rows_never_cost_the_lender_its_pages);
    tcase_add_test(policies, a_flood_of_prompts_takes_turns_with_a_client_that_holds_more_slots);
    tcase_add_test(policies, a_client_that_lacks_only_rows_takes_no_further_slots);
    tcase_add_test(policies, a_priority_overtakes_only_its_own_client);
    tcase_add_test(policies, the_least_urgent_is_preempted_although_it_is_older);
    tcase_add_test(policies, a_late_mask_holds_up_only_its_own_stream);
    tcase_add_test(policies, a_request_that_kills_the_workers_fails_alone);
    tcase_add_test(policies, restarts_back_off_and_end_unless_there_is_progress);
    tcase_add_test(policies, the_next_step_is_queued_late_but_before_the_device_runs_dry);
    suite_add_tcase(suite, policies);
    return suite;
}
