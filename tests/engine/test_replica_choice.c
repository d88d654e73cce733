#include "base/arithmetic.h"
#include "runtime/engine/fleet/replica_choice.h"
#include "tests/support/check_main.h"

enum {
    REPLICAS = 4,
    SEATS = 100,
    SCOPES = 4000,
};

/* Each test runs in its own process, and changes the items as it likes. */
static struct replica_view items[REPLICAS];
static const struct replica_views views = {REPLICAS, SEATS, items};
static const struct reuse_scope no_scope;

static struct reuse_scope scope_of(uint32_t number)
{
    struct reuse_scope scope = {.enabled = true};
    struct error err;
    ASSERT_OK(digest_compute(&number, sizeof number, &scope.digest, &err), err);
    return scope;
}

static uint32_t choose_for(uint32_t number)
{
    struct reuse_scope scope = scope_of(number);
    return replica_choose(&views, &scope, 0);
}

static void set_loads(uint32_t load)
{
    for (uint32_t replica = 0; replica < REPLICAS; replica++)
        items[replica].load = load;
}

START_TEST(the_least_busy_gets_a_request_and_equals_take_turns)
{
    for (uint32_t turn = 0; turn < 2 * REPLICAS; turn++)
        ck_assert_uint_eq(replica_choose(&views, &no_scope, turn), turn % REPLICAS);
    set_loads(5);
    items[2].load = 4;
    for (uint32_t turn = UINT32_MAX - REPLICAS; turn != REPLICAS; turn++)
        ck_assert_uint_eq(replica_choose(&views, &no_scope, turn), 2);
}
END_TEST

START_TEST(standing_comes_before_load)
{
    items[0].standing = REPLICA_RETIRED;
    items[1].standing = REPLICA_AWAITED;
    items[1].load = 9;
    items[2].standing = REPLICA_RETIRED;
    items[3].load = 1000;
    ck_assert(replica_choose(&views, &no_scope, 0) == 3 && choose_for(_i) == 3);
    items[3].standing = REPLICA_RETIRED;
    ck_assert(replica_choose(&views, &no_scope, 0) == 1 && choose_for(_i) == 1);
}
END_TEST

START_TEST(scopes_spread_evenly_and_only_a_failed_replicas_move)
{
    uint32_t homes[REPLICAS] = {0};
    uint32_t refuges[REPLICAS] = {0};
    for (uint32_t number = 0; number < SCOPES; number++) {
        items[1].standing = REPLICA_SERVING;
        uint32_t home = choose_for(number);
        items[1].standing = REPLICA_AWAITED;
        uint32_t refuge = choose_for(number);
        ck_assert((refuge == home) == (home != 1));
        homes[home]++;
        refuges[refuge] += home == 1;
    }
    for (uint32_t replica = 0; replica < REPLICAS; replica++) {
        ck_assert_uint_gt(homes[replica], SCOPES / REPLICAS * 9 / 10);
        ck_assert(replica == 1 || refuges[replica] > homes[1] / (REPLICAS - 1) * 8 / 10);
    }
}
END_TEST

static const struct {
    uint32_t others;
    uint32_t most_at_home;
} slacks[] = {{0, 4}, {40, 50}, {90, SEATS - 1}, {200, 250}};

START_TEST(a_scope_leaves_a_home_that_is_far_busier_or_alone_full)
{
    uint32_t home = choose_for(7);
    set_loads(slacks[_i].others);
    items[home].load = slacks[_i].most_at_home;
    ck_assert_uint_eq(choose_for(7), home);
    items[home].load++;
    ck_assert_uint_ne(choose_for(7), home);
}
END_TEST

START_TEST(a_queue_is_shared_with_a_replica_that_serves_and_has_none)
{
    set_loads(500);
    items[3].load = 99;
    ck_assert_uint_eq(replica_surplus(&views, 0), 0);
    items[0].has_queue = true;
    ck_assert_uint_eq(replica_surplus(&views, 0), 200);
    items[3].has_queue = true;
    ck_assert_uint_eq(replica_surplus(&views, 0), 0);
    ck_assert_uint_eq(replica_surplus(&views, 3), 0);
    items[3] = (struct replica_view){.standing = REPLICA_AWAITED};
    items[2].load = 499;
    ck_assert_uint_eq(replica_surplus(&views, 0), 0);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("replica_choice");
    TCase *cases = tcase_create("replica_choice");
    tcase_add_test(cases, the_least_busy_gets_a_request_and_equals_take_turns);
    tcase_add_loop_test(cases, standing_comes_before_load, 0, 8);
    tcase_add_test(cases, scopes_spread_evenly_and_only_a_failed_replicas_move);
    tcase_add_loop_test(cases, a_scope_leaves_a_home_that_is_far_busier_or_alone_full, 0,
                        COUNT_OF(slacks));
    tcase_add_test(cases, a_queue_is_shared_with_a_replica_that_serves_and_has_none);
    suite_add_tcase(suite, cases);
    return suite;
}
