#include <string.h>

#include "base/arithmetic.h"
#include "base/rng.h"
#include "kernels/backend_config.h"
#include "parallel/shard.h"
#include "tests/support/check_main.h"

enum {
    SEEDS = 400
};

static struct shard_sizes random_sizes(uint32_t seed)
{
    struct rng rng = {seed};
    struct shard_sizes sizes = {.kv_heads = 1 + rng_below(&rng, 12)};
    sizes.query_heads = sizes.kv_heads * (1 + rng_below(&rng, 9));
    sizes.inner = 8 * (14 + rng_below(&rng, seed % 2 ? 100 : 4000));
    sizes.vocabulary = 108 + rng_below(&rng, seed % 3 ? 300000 : 500);
    return sizes;
}

static bool continues(struct range range, uint32_t *end)
{
    bool adjoins = range.first == *end && range.count > 0;
    *end = range.first + range.count;
    return adjoins;
}

static bool is_aligned_and_even(struct range range, uint32_t total, uint32_t rank_count)
{
    uint32_t even = total / rank_count;
    uint32_t unit = even >= 8 ? 8 : 1;
    if (even >= 64)
        unit = 64;
    return range.first % unit == 0 && range.count <= even + unit && range.count + unit >= even;
}

static bool holds_just_the_kv_heads_it_reads(const struct shard_sizes *sizes, struct shard shard)
{
    uint32_t heads_per_kv = sizes->query_heads / sizes->kv_heads;
    uint32_t last_head = shard.query_heads.first + shard.query_heads.count - 1;
    return shard.kv_heads.first == shard.query_heads.first / heads_per_kv &&
           shard.kv_heads.first + shard.kv_heads.count - 1 == last_head / heads_per_kv;
}

/* The first property that the plan breaks, or NULL. */
static const char *broken_property(const struct shard_sizes *sizes, uint32_t rank_count)
{
    struct shard_sizes ends = {0};
    for (uint32_t rank = 0; rank < rank_count; rank++) {
        struct shard shard = shard_plan(sizes, rank, rank_count);
        if (!continues(shard.query_heads, &ends.query_heads) ||
            !continues(shard.inner, &ends.inner) || !continues(shard.vocabulary, &ends.vocabulary))
            return "ranges adjoin and are not empty";
        if (!holds_just_the_kv_heads_it_reads(sizes, shard))
            return "a rank holds the KV heads that it reads";
        if (shard.kv_heads.count > DIVIDE_UP(sizes->kv_heads, rank_count))
            return "no rank holds more KV heads than one must";
        if (sizes->kv_heads % rank_count == 0 &&
            shard.query_heads.count != sizes->query_heads / rank_count)
            return "heads that divide evenly do";
        if (!is_aligned_and_even(shard.inner, sizes->inner, rank_count) ||
            !is_aligned_and_even(shard.vocabulary, sizes->vocabulary, rank_count))
            return "cuts are aligned and even";
    }
    ends.kv_heads = sizes->kv_heads;
    return memcmp(&ends, sizes, sizeof ends) == 0 ? NULL : "ranges cover everything";
}

START_TEST(every_rank_count_up_to_the_query_heads_works)
{
    for (uint32_t seed = 0; seed < SEEDS; seed++) {
        struct shard_sizes sizes = random_sizes(seed);
        for (uint32_t rank_count = 1; rank_count <= sizes.query_heads; rank_count++) {
            struct error err;
            const char *broken = shard_check(&sizes, rank_count, &err)
                                     ? broken_property(&sizes, rank_count)
                                     : err.message;
            if (broken)
                ck_abort_msg("seed %u, %u ranks: %s", seed, rank_count, broken);
        }
    }
}
END_TEST

START_TEST(query_heads_are_even_where_that_costs_no_kv_head)
{
    const struct shard_sizes sizes = {9, 3, 1536, 49152};
    struct shard first = shard_plan(&sizes, 0, 2);
    struct shard second = shard_plan(&sizes, 1, 2);
    ck_assert_uint_eq(first.query_heads.count, 5);
    ck_assert_uint_eq(second.query_heads.count, 4);
    ck_assert_uint_eq(first.kv_heads.first + first.kv_heads.count - 1, second.kv_heads.first);
}
END_TEST

START_TEST(a_rank_with_nothing_to_hold_is_refused)
{
    struct error err;
    ck_assert(!shard_check(&(struct shard_sizes){9, 3, 1536, 49152}, 10, &err));
    ASSERT_SAYS(err, "9 query heads");
    ck_assert(!shard_check(&(struct shard_sizes){16, 16, 8, 512}, 9, &err));
    ck_assert(!shard_check(&(struct shard_sizes){9, 3, 1536, 49152}, 0, &err));
    ck_assert(!shard_check(&(struct shard_sizes){256, 8, 1536, 49152}, MAX_RANKS + 1, &err));
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests = tcase_create("shard");
    tcase_add_test(tests, every_rank_count_up_to_the_query_heads_works);
    tcase_add_test(tests, query_heads_are_even_where_that_costs_no_kv_head);
    tcase_add_test(tests, a_rank_with_nothing_to_hold_is_refused);
    Suite *suite = suite_create("shard");
    suite_add_tcase(suite, tests);
    return suite;
}
