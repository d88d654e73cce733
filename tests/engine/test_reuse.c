/* Prefix reuse: who may share, how much, and what is evicted. */
#include <string.h>

#include "config/config.h"
#include "tests/engine/rig.h"

static struct reuse_scope scope_under(enum toggle policy, const char *key, const char *salt)
{
    struct config config = {.enable_prefix_caching = policy};
    struct reuse_scope scope;
    struct error err = {0};
    ASSERT_OK(reuse_scope_choose(&config, key, strlen(key), salt, strlen(salt), &scope, &err), err);
    return scope;
}

static struct order *salted_order(uint64_t theme, uint32_t prompt_count, uint32_t max_tokens)
{
    struct order *order = order_new(theme, prompt_count, max_tokens);
    order->spec.scope = scope_under(TOGGLE_UNSET, "key", "salt");
    return order;
}

static uint32_t cached_tokens(struct rig *rig, struct order *order)
{
    rig_run_until_done(rig, rig_submit(rig, order));
    return order->cached_tokens;
}

static struct rig *start(uint32_t page_count)
{
    struct step_limits limits = rig_limits(128, 4, page_count);
    return rig_new(&limits);
}

static const struct {
    enum toggle policy;
    const char *first_key;
    const char *first_salt;
    const char *second_key;
    const char *second_salt;
    bool reuses;
} pairs[] = {
    {TOGGLE_UNSET, "A", "salt", "A", "salt", true},
    {TOGGLE_UNSET, "A", "salt", "B", "salt", false},
    {TOGGLE_UNSET, "A", "salt", "A", "pepper", false},
    {TOGGLE_UNSET, "ab", "c", "a", "bc", false},
    {TOGGLE_UNSET, "A", "", "A", "", false},
    {TOGGLE_UNSET, "", "salt", "", "salt", true},
    {TOGGLE_ON, "A", "", "A", "", true},
    {TOGGLE_ON, "A", "", "B", "", false},
    {TOGGLE_ON, "A", "", "A", "salt", false},
    {TOGGLE_ON, "A", "", "", "A", false},
    {TOGGLE_OFF, "A", "salt", "A", "salt", false},
};

START_TEST(only_the_same_key_and_salt_reuse)
{
    struct rig *rig = start(32);
    struct order *first = order_new(1, 300, 2);
    struct order *second = order_new(1, 300, 2);
    first->spec.scope = scope_under(pairs[_i].policy, pairs[_i].first_key, pairs[_i].first_salt);
    second->spec.scope = scope_under(pairs[_i].policy, pairs[_i].second_key, pairs[_i].second_salt);
    ck_assert_uint_eq(cached_tokens(rig, first), 0);
    ck_assert_uint_eq(cached_tokens(rig, second), pairs[_i].reuses ? 256 : 0);
    rig_free(rig);
}
END_TEST

START_TEST(a_hit_ends_before_the_first_logits_needed)
{
    struct rig *rig = start(32);
    cached_tokens(rig, salted_order(1, 300, 1));
    ck_assert_uint_eq(cached_tokens(rig, salted_order(1, 128, 1)), 64);
    ck_assert_uint_eq(cached_tokens(rig, salted_order(1, 129, 1)), 128);
    struct order *scoring = salted_order(1, 300, 0);
    scoring->spec.score_prompt = true;
    ck_assert_uint_eq(cached_tokens(rig, scoring), 0);
    ck_assert_uint_eq(rig_statistics(rig).prefix_hit_tokens, 64 + 128);
    ck_assert_uint_eq(rig_statistics(rig).prefix_queried_tokens, 300 + 128 + 129 + 300);
    rig_free(rig);
}
END_TEST

START_TEST(the_next_turn_reuses_the_reply_with_any_kind_of_layer)
{
    static const struct page_groups groups[] = {
        {.count = 1},
        {.count = 1, .windows = {80}},
        {.count = 3, .windows = {0, 100, 100}},
        {.count = 1, .state_pages = 2},
    };
    struct step_limits limits = rig_limits(32, 4, 64);
    limits.groups = groups[_i];
    struct rig *rig = rig_new(&limits);
    struct order *first = salted_order(1, 300, 100);
    cached_tokens(rig, first);
    struct order *second = salted_order(2, 420, 5);
    memcpy(second->prompt, first->choices[0].tokens, 400 * sizeof(int32_t));
    ck_assert_uint_eq(cached_tokens(rig, second), 384);
    ck_assert_uint_eq(cached_tokens(rig, salted_order(1, 300, 5)), 256);
    rig_free(rig);
}
END_TEST

static struct rig *start_recurrent(uint32_t page_count)
{
    struct step_limits limits = rig_limits(128, 4, page_count);
    limits.groups.state_pages = 3;
    return rig_new(&limits);
}

/* Each prompt ends in four tokens that open the reasoning, which the next one does not have. */
START_TEST(a_chat_that_drops_its_reasoning_goes_on_from_snapshots)
{
    struct rig *rig = start_recurrent(64);
    const struct order *earlier = NULL;
    for (uint32_t turn = 0; turn < 10; turn++) {
        struct order *order = salted_order(turn, 150 + 99 * turn, 140);
        uint32_t repeated = earlier ? (uint32_t)earlier->spec.prompt_count - 4 : 0;
        if (earlier)
            memcpy(order->prompt, earlier->prompt, repeated * sizeof(int32_t));
        order->prompt[repeated] = TOY_MARKER;
        ck_assert_uint_le(repeated - cached_tokens(rig, order), 80);
        earlier = order;
    }
    rig_free(rig);
}
END_TEST

START_TEST(a_shared_beginning_has_a_snapshot_once_a_prompt_has_left_it)
{
    struct rig *rig = start_recurrent(64);
    static const uint32_t hits[] = {0, 0, 192, 192};
    for (uint32_t i = 0; i < COUNT_OF(hits); i++) {
        struct order *order = salted_order(1, 500, 1);
        order->prompt[200 + i] = TOY_MARKER;
        ck_assert_uint_eq(cached_tokens(rig, order), hits[i]);
    }
    rig_free(rig);
}
END_TEST

START_TEST(a_long_reply_leaves_one_snapshot)
{
    struct rig *rig = start_recurrent(64);
    cached_tokens(rig, salted_order(1, 10, 10 * PAGE_TOKENS));
    rig_run_until_idle(rig);
    ck_assert_uint_eq(rig_statistics(rig).cached_pages, 10 + 3);
    rig_free(rig);
}
END_TEST

START_TEST(choices_start_from_a_snapshot_of_their_leader)
{
    struct rig *rig = start_recurrent(64);
    struct order *order = order_new(1, 127 + (uint32_t)_i, 1);
    order->spec.choice_count = 4;
    rig_run_until_done(rig, rig_submit(rig, order));
    ck_assert_uint_eq(rig_statistics(rig).step_rows, order->spec.prompt_count + 3);
    ck_assert_uint_eq(rig->snapshots, 1);
    rig_free(rig);
}
END_TEST

START_TEST(the_least_recently_used_prefix_goes_first_and_from_its_end)
{
    struct rig *rig = start(7);
    cached_tokens(rig, salted_order(1, 130, 1));
    cached_tokens(rig, salted_order(2, 130, 1));
    ck_assert_uint_eq(cached_tokens(rig, salted_order(1, 130, 1)), 128);
    cached_tokens(rig, order_new(3, 4 * PAGE_TOKENS - 1, 1));
    ck_assert_uint_eq(cached_tokens(rig, salted_order(1, 130, 1)), 128);
    ck_assert_uint_eq(cached_tokens(rig, salted_order(2, 130, 1)), 64);
    rig_free(rig);
}
END_TEST

START_TEST(a_token_computed_past_a_stop_stays_out_of_the_cache)
{
    struct rig *rig = start(8);
    struct order *order = salted_order(1, PAGE_TOKENS - 1, 10);
    order->bias[order->spec.logit_bias_count++] = (struct logit_edit){TOY_EOS, 100};
    order->spec.ignore_eos = false;
    cached_tokens(rig, order);
    rig_run_until_idle(rig);
    ck_assert_uint_eq(rig_statistics(rig).step_rows, PAGE_TOKENS);
    ck_assert_uint_eq(rig_statistics(rig).cached_pages, 0);
    rig_free(rig);
}
END_TEST

START_TEST(logits_that_are_not_finite_leave_nothing_in_the_cache)
{
    struct rig *rig = _i < 2 ? start(32) : start_recurrent(32);
    struct order *bad = salted_order(1, 300, 10);
    if (_i % 2 == 0)
        bad->prompt[290] = TOY_NAN_TOKEN;
    else /* The first token is fine, so the prompt's pages have been published by then. */
        bad->bias[bad->spec.logit_bias_count++] = (struct logit_edit){TOY_NAN_TOKEN, 100};
    rig_submit(rig, bad);
    struct order *neighbour = rig_submit(rig, order_new(2, 20, 20));
    rig_run_until_idle(rig);
    ck_assert_ptr_nonnull(strstr(bad->outcome.error.message, "not finite"));
    ck_assert_int_eq(neighbour->outcome.error.code, ERROR_NONE);
    ck_assert_uint_eq(rig_statistics(rig).cached_pages, 0);
    rig_free(rig);
}
END_TEST

START_TEST(a_restart_empties_the_cache)
{
    struct rig *rig = start(32);
    cached_tokens(rig, salted_order(1, 300, 1));
    rig_restart(rig);
    ck_assert_uint_eq(cached_tokens(rig, salted_order(1, 300, 1)), 0);
    rig_free(rig);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("reuse");
    TCase *reuse = tcase_create("reuse");
    tcase_add_loop_test(reuse, only_the_same_key_and_salt_reuse, 0, COUNT_OF(pairs));
    tcase_add_test(reuse, a_hit_ends_before_the_first_logits_needed);
    tcase_add_loop_test(reuse, the_next_turn_reuses_the_reply_with_any_kind_of_layer, 0, 4);
    tcase_add_test(reuse, a_chat_that_drops_its_reasoning_goes_on_from_snapshots);
    tcase_add_test(reuse, a_shared_beginning_has_a_snapshot_once_a_prompt_has_left_it);
    tcase_add_test(reuse, a_long_reply_leaves_one_snapshot);
    tcase_add_loop_test(reuse, choices_start_from_a_snapshot_of_their_leader, 0, 4);
    tcase_add_test(reuse, the_least_recently_used_prefix_goes_first_and_from_its_end);
    tcase_add_test(reuse, a_token_computed_past_a_stop_stays_out_of_the_cache);
    tcase_add_loop_test(reuse, logits_that_are_not_finite_leave_nothing_in_the_cache, 0, 4);
    tcase_add_test(reuse, a_restart_empties_the_cache);
    suite_add_tcase(suite, reuse);
    return suite;
}
