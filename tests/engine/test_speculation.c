/* How many drafts are checked, and where they may come from. The rig checks the replies. */
#include <string.h>

#include "tests/engine/rig.h"

enum {
    MOST_DRAFTS = 7,
    PROMPT_TOKENS = 10,
    REPLY_TOKENS = 1000,
};

/* Of the loop tests. */
enum {
    WITH_EXPECTED_TOKENS,
    WITH_DRAFTER,
    WAYS,
};

struct tally {
    struct engine_statistics statistics;
    uint64_t steps;
    uint64_t drafter_passes;
};

static struct rig *start(const struct speculation *speculation, uint32_t right_percent)
{
    struct step_limits limits = rig_limits(256, RIG_MAX_SLOTS, 400);
    return rig_new_speculating(&limits, speculation, right_percent);
}

static struct tally finish(struct rig *rig)
{
    rig_run_until_idle(rig);
    struct tally tally = {rig_statistics(rig), .drafter_passes = rig->drafter_passes};
    for (int bucket = 0; bucket < STEP_ROW_BUCKETS; bucket++)
        tally.steps += tally.statistics.steps_by_rows[bucket];
    rig_free(rig);
    return tally;
}

static struct tally run_streams(struct speculation speculation, int way, uint32_t right_percent,
                                uint32_t streams)
{
    speculation.has_drafter = way == WITH_DRAFTER;
    struct rig *rig = start(&speculation, right_percent);
    for (uint32_t i = 0; i < streams; i++) {
        struct order *order = order_new(i, PROMPT_TOKENS, REPLY_TOKENS);
        order->spec.sampling.temperature = 1;
        order->spec.sampling.seed = (uint64_t)i * REPLY_TOKENS;
        if (way == WITH_EXPECTED_TOKENS)
            order_guess(order, REPLY_TOKENS, right_percent);
        rig_submit(rig, order);
    }
    return finish(rig);
}

START_TEST(useless_drafts_die_down)
{
    struct tally tally = run_streams(rig_speculation(MOST_DRAFTS), _i, 0, 1);
    ck_assert_uint_eq(tally.statistics.accepted_tokens, 0);
    ck_assert_uint_gt(tally.statistics.draft_tokens, 0);
    ck_assert_uint_lt(tally.statistics.draft_chains, REPLY_TOKENS / 10);
    ck_assert_uint_lt(tally.drafter_passes, REPLY_TOKENS / 10);
}
END_TEST

START_TEST(a_drafter_makes_single_drafts_until_one_is_right)
{
    struct tally tally = run_streams(rig_speculation(MOST_DRAFTS), WITH_DRAFTER, 0, 1);
    ck_assert_uint_gt(tally.statistics.draft_chains, 0);
    ck_assert_uint_eq(tally.statistics.draft_tokens, tally.statistics.draft_chains);
}
END_TEST

START_TEST(good_drafts_grow_to_the_most)
{
    struct tally tally = run_streams(rig_speculation(MOST_DRAFTS), _i, 100, 1);
    ck_assert_uint_eq(tally.statistics.accepted_tokens, tally.statistics.draft_tokens);
    ck_assert_uint_lt(tally.steps, REPLY_TOKENS / MOST_DRAFTS);
}
END_TEST

START_TEST(load_shrinks_drafts)
{
    struct speculation speculation = rig_speculation(MOST_DRAFTS);
    speculation.free_rows = 20;
    struct engine_statistics alone = run_streams(speculation, _i, 70, 1).statistics;
    struct engine_statistics crowd = run_streams(speculation, _i, 70, RIG_MAX_SLOTS).statistics;
    ck_assert_uint_gt(alone.draft_tokens, REPLY_TOKENS);
    ck_assert_uint_lt(crowd.draft_tokens / RIG_MAX_SLOTS, alone.draft_tokens * 2 / 3);
}
END_TEST

START_TEST(a_fixed_number_follows_neither_acceptance_nor_load)
{
    struct speculation speculation = rig_speculation(3);
    speculation.is_fixed = true;
    speculation.free_rows = 1;
    struct tally tally = run_streams(speculation, _i, 0, RIG_MAX_SLOTS);
    /* Only the first and the last few steps of a reply have fewer. */
    ck_assert_uint_gt(tally.statistics.draft_tokens, 3ULL * RIG_MAX_SLOTS * (REPLY_TOKENS - 10));
    ck_assert_uint_le(tally.statistics.draft_tokens, 3 * tally.statistics.draft_chains);
}
END_TEST

START_TEST(a_drafter_that_was_silenced_earns_its_rows_back)
{
    struct speculation speculation = rig_speculation(MOST_DRAFTS);
    speculation.has_drafter = true;
    struct rig *rig = start(&speculation, 0);
    struct order *order = rig_submit(rig, order_new(1, PROMPT_TOKENS, REPLY_TOKENS));
    while (order->choices[0].received < REPLY_TOKENS / 5)
        ck_assert(rig_advance(rig));
    fake_device_add_drafter(rig->device, 100);
    ck_assert_uint_gt(finish(rig).statistics.accepted_tokens, REPLY_TOKENS / 4);
}
END_TEST

/* Its reply is the alphabet, in which no n-gram comes twice. */
static uint32_t spell_alphabet(const int32_t *generated, uint32_t count)
{
    (void)generated;
    return 1U << count | 1U << TOY_KILLER_TOKEN; /* Never drawn, but then nothing is forced. */
}

static uint64_t accepted_for_alphabet(struct rig *rig, bool is_in_prompt)
{
    struct order *order = order_new(1, 2 * TOY_LETTERS, TOY_LETTERS);
    for (int32_t i = 0; i < 2 * TOY_LETTERS; i++)
        order->prompt[i] = is_in_prompt && i < TOY_LETTERS ? i : TOY_MARKER;
    order->mask = spell_alphabet;
    order->spec.scope.enabled = true;
    uint64_t before = rig_statistics(rig).accepted_tokens;
    rig_submit(rig, order);
    rig_run_until_idle(rig);
    return rig_statistics(rig).accepted_tokens - before;
}

START_TEST(ngrams_never_come_from_another_request)
{
    struct speculation speculation = rig_speculation(MOST_DRAFTS);
    speculation.uses_ngrams = true;
    speculation.is_fixed = true;
    struct rig *rig = start(&speculation, 0);
    ck_assert_uint_gt(accepted_for_alphabet(rig, true), 0);
    ck_assert_uint_eq(accepted_for_alphabet(rig, false), 0); /* In the same slot and scope. */
    rig_free(rig);
}
END_TEST

static const struct page_groups layer_kinds[] = {
    {.count = 1},
    {.count = 1, .windows = {80}},
    {.count = 3, .windows = {0, 100, 100}},
    {.count = 1, .state_pages = 2},
};

/* Page edges fall at every place of a chain, before and after its rejection. */
START_TEST(the_next_turn_reuses_a_reply_that_was_drafted)
{
    for (uint32_t round = 0; round < 64; round++) {
        struct speculation speculation = rig_speculation(1 + round % MAX_DRAFTS);
        speculation.is_fixed = true;
        speculation.has_drafter = true;
        speculation.overlaps_steps = round % 4 > 0;
        struct step_limits limits = rig_limits(32, 4, 64);
        limits.groups = layer_kinds[_i];
        struct rig *rig = rig_new_speculating(&limits, &speculation, 85);
        struct order *first = order_new(round, 40, 153 + round % 32);
        struct order *second = order_new(round, 230, 5);
        first->spec.scope.enabled = second->spec.scope.enabled = true;
        rig_run_until_done(rig, rig_submit(rig, first));
        memcpy(second->prompt, first->choices[0].tokens,
               first->choices[0].length * sizeof(int32_t));
        rig_run_until_done(rig, rig_submit(rig, second));
        ck_assert_uint_eq(second->cached_tokens, 192);
        ck_assert_uint_gt(finish(rig).statistics.accepted_tokens, 0);
    }
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("speculation");
    TCase *policy = tcase_create("policy");
    tcase_add_loop_test(policy, useless_drafts_die_down, 0, WAYS);
    tcase_add_test(policy, a_drafter_makes_single_drafts_until_one_is_right);
    tcase_add_loop_test(policy, good_drafts_grow_to_the_most, 0, WAYS);
    tcase_add_loop_test(policy, load_shrinks_drafts, 0, WAYS);
    tcase_add_loop_test(policy, a_fixed_number_follows_neither_acceptance_nor_load, 0, WAYS);
    tcase_add_test(policy, a_drafter_that_was_silenced_earns_its_rows_back);
    tcase_add_test(policy, ngrams_never_come_from_another_request);
    tcase_add_loop_test(policy, the_next_turn_reuses_a_reply_that_was_drafted, 0,
                        COUNT_OF(layer_kinds));
    suite_add_tcase(suite, policy);
    return suite;
}
