#include "base/arithmetic.h"
#include "base/rng.h"
#include "parallel/shard.h"
#include "tests/support/check_main.h"

enum {
    SEEDS = 800
};

struct sizes {
    struct heads heads;
    uint32_t width;
};

static struct sizes random_sizes(uint32_t seed)
{
    struct rng rng = {seed};
    struct sizes sizes = {.heads.kv_count = 1 + rng_below(&rng, 12)};
    sizes.heads.per_kv = 1 + rng_below(&rng, 9);
    sizes.heads.query_count = sizes.heads.kv_count * sizes.heads.per_kv;
    if (seed % 2) /* An MLP's, or a vocabulary. */
        sizes.width = 8 * (14 + rng_below(&rng, seed % 4 == 1 ? 100 : 4000));
    else
        sizes.width = 108 + rng_below(&rng, seed % 4 ? 300000 : 500);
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

static bool holds_just_the_kv_heads_it_reads(const struct heads *whole, struct head_shard shard)
{
    struct heads held = shard_held_heads(whole, shard);
    uint32_t first_read = shard.queries.first / whole->per_kv;
    uint32_t last_read = (held.offset + held.query_count - 1) / held.per_kv;
    return shard.keys_and_values.first == first_read && held.kv_count == last_read + 1;
}

/* The first property that the plan breaks, or NULL. */
static const char *broken_property(const struct sizes *sizes, uint32_t rank_count)
{
    const struct heads *whole = &sizes->heads;
    uint32_t heads_end = 0;
    uint32_t width_end = 0;
    for (uint32_t rank = 0; rank < rank_count; rank++) {
        struct head_shard shard = shard_heads(whole, rank, rank_count);
        struct range width = shard_width(sizes->width, rank, rank_count);
        if (!continues(shard.queries, &heads_end) || !continues(width, &width_end))
            return "ranges adjoin and are not empty";
        if (!holds_just_the_kv_heads_it_reads(whole, shard))
            return "a rank holds the KV heads that it reads";
        if (shard.keys_and_values.count > DIVIDE_UP(whole->kv_count, rank_count))
            return "no rank holds more KV heads than one must";
        if (whole->kv_count % rank_count == 0 &&
            shard.queries.count != whole->query_count / rank_count)
            return "heads that divide evenly do";
        if (!is_aligned_and_even(width, sizes->width, rank_count))
            return "cuts are aligned and even";
    }
    return heads_end == whole->query_count && width_end == sizes->width ? NULL
                                                                        : "ranges cover everything";
}

START_TEST(every_rank_count_up_to_the_query_heads_works)
{
    for (uint32_t seed = 0; seed < SEEDS; seed++) {
        struct sizes sizes = random_sizes(seed);
        for (uint32_t rank_count = 1; rank_count <= sizes.heads.query_count; rank_count++) {
            const char *broken = broken_property(&sizes, rank_count);
            if (broken)
                ck_abort_msg("seed %u, %u ranks: %s", seed, rank_count, broken);
        }
    }
}
END_TEST

START_TEST(query_heads_are_even_where_that_costs_no_kv_head)
{
    const struct heads heads = {.query_count = 9, .kv_count = 3, .per_kv = 3};
    struct head_shard first = shard_heads(&heads, 0, 2);
    struct head_shard second = shard_heads(&heads, 1, 2);
    ck_assert_uint_eq(first.queries.count, 5);
    ck_assert_uint_eq(second.queries.count, 4);
    ck_assert_uint_eq(first.keys_and_values.count - 1, second.keys_and_values.first);
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests = tcase_create("shard");
    tcase_add_test(tests, every_rank_count_up_to_the_query_heads_works);
    tcase_add_test(tests, query_heads_are_even_where_that_costs_no_kv_head);
    Suite *suite = suite_create("shard");
    suite_add_tcase(suite, tests);
    return suite;
}
