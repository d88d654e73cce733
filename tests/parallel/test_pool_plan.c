#include "base/arithmetic.h"
#include "base/rng.h"
#include "runtime/ranks/placement/pool_plan.h"
#include "tests/support/check_main.h"

#define GB 1000000000UL

/* Each test runs in its own process, and changes these as it likes: Llama-3.1-8B on 80 GB. */
static struct config config = {.gpu_memory_utilization = 0.9};
static struct memory_plan ranks[4] = {
    {80 * GB, 79 * GB, .weight_bytes = 16 * GB, .scratch_bytes = GB, .page_bytes = 8 << 20},
};
static struct pool_question question = {
    .config = &config,
    .on_cuda = true,
    .fp8_would_help = true,
    .limits = {.max_context = 131072, .max_sequences = 512, .max_rows = 8192, .groups.count = 1},
    .host_free_bytes = 64 * GB,
    .rank_count = 1,
    .ranks = ranks,
};
static struct pool_plan plan;
static struct error err;

/* Asks until the context stands, as the executor does. */
static bool settle(void)
{
    while (pool_plan(&question, &plan, &err)) {
        if (plan.max_context == question.limits.max_context)
            return true;
        ck_assert_uint_lt(plan.max_context, question.limits.max_context);
        question.limits.max_context = plan.max_context;
    }
    return false;
}

START_TEST(a_card_is_filled_to_its_share)
{
    ASSERT_OK(settle(), err);
    ck_assert_uint_eq(plan.max_context, 131072);
    ck_assert_uint_eq(plan.page_count, (72 * GB - 17 * GB - (768 << 20)) / (8 << 20));
}
END_TEST

START_TEST(replicas_divide_only_a_card_that_they_share)
{
    config.data_parallel_size = 2;
    ASSERT_OK(settle(), err);
    ck_assert_uint_eq(plan.page_count, (72 * GB - 17 * GB - (768 << 20)) / (8 << 20));
    config.replicas_share_card = true;
    ASSERT_OK(settle(), err);
    ck_assert_uint_eq(plan.page_count, (36 * GB - 17 * GB - (768 << 20)) / (8 << 20));
    config.data_parallel_size = 5;
    ck_assert(!settle());
    ASSERT_SAYS(err, "a lower --data-parallel-size");
}
END_TEST

START_TEST(the_fullest_card_sets_every_pool)
{
    question.rank_count = 3;
    ranks[1] = ranks[2] = ranks[0];
    ranks[1].free_bytes = 40 * GB;
    ASSERT_OK(settle(), err);
    uint64_t slack = (768 + 2 * 512UL) << 20; /* With NCCL's buffers for two peers. */
    ck_assert_uint_eq(plan.page_count, (40 * GB - 17 * GB - slack) / (8 << 20));

    ranks[1].free_bytes = 10 * GB;
    ck_assert(!settle());
    ASSERT_SAYS(err, "on rank 1's card");
}
END_TEST

START_TEST(a_default_context_shrinks_but_a_given_one_is_refused)
{
    ranks[0].free_bytes = 20 * GB; /* Leaves 261 pages: 16,704 tokens. */
    config.max_model_len = 131072;
    ck_assert(!settle());
    ASSERT_SAYS(err, "a lower --max-model-len");

    config.max_model_len = CONFIG_AUTO;
    ASSERT_OK(settle(), err);
    ck_assert_uint_eq(plan.max_context, 16384);
    ck_assert_uint_eq(plan.page_count, 261);
}
END_TEST

START_TEST(sliding_layers_need_no_room_for_a_whole_context)
{
    /* Gemma 3 27B, with 4,000 pages left. Without its windows they would hold 36,544 tokens. */
    question.limits.groups =
        (struct page_groups){7, .windows = {0, 1024, 1024, 1024, 1024, 1024, 1024}};
    ranks[0].weight_bytes = 54 * GB;
    ranks[0].page_bytes = 5 << 20;
    ranks[0].free_bytes = 55 * GB + (768 << 20) + 4000 * ranks[0].page_bytes;
    config.gpu_memory_utilization = 1;
    ASSERT_OK(settle(), err);
    ck_assert_uint_eq(plan.max_context, 131072);
    ck_assert_uint_eq(plan.page_count, 4000);

    /* Each of the six sliding groups keeps 291 pages, which leaves 1,254 for the full layers. */
    ranks[0].free_bytes -= 1000 * ranks[0].page_bytes;
    ASSERT_OK(settle(), err);
    ck_assert_uint_eq(plan.max_context, 78 * 1024UL);
}
END_TEST

START_TEST(a_refusal_gives_the_bytes_and_the_flags)
{
    ranks[0].total_bytes = ranks[0].free_bytes = 12 * GB;
    ck_assert(!settle());
    ck_assert_int_eq(err.code, ERROR_MEMORY);
    ASSERT_SAYS(err, "it needs 17.13 GB (weights 16.00 GB, scratch 1.00 GB, a pool of 1024 tokens");
    ASSERT_SAYS(err, "9.99 GB may be used of the 12.00 GB that are free");
    ASSERT_SAYS(err,
                "try a higher --gpu-memory-utilization, --quantization fp8, --cpu-offload-gb 8, or "
                "more cards with --tensor-parallel-size");
}
END_TEST

START_TEST(offloaded_weights_must_fit_the_host)
{
    ranks[0].host_weight_bytes = 70 * GB;
    ck_assert(!settle());
    ASSERT_SAYS(err, "--cpu-offload-gb needs 70.00 GB of the host's memory, and 64.00 GB are free");
}
END_TEST

START_TEST(a_given_pool_is_exact_for_every_group)
{
    config.kv_cache_tokens = question.limits.max_context = 1000;
    question.limits.groups.count = 3;
    ASSERT_OK(settle(), err);
    ck_assert_uint_eq(plan.page_count, 48);

    config.kv_cache_tokens = 1000000;
    ck_assert(!settle());
    ASSERT_SAYS(err, "a lower --kv-cache-tokens, --kv-cache-dtype fp8, ");
    config.kv_cache_dtype = CONFIG_PAGES_FP8;
    ck_assert(!settle());
    ASSERT_SAYS(err, "a lower --kv-cache-tokens, --quantization");
}
END_TEST

START_TEST(cpu_ranks_share_the_host_and_leave_most_of_it)
{
    question.on_cuda = false;
    question.limits.max_context = 8192;
    question.rank_count = 4;
    ranks[1] = ranks[2] = ranks[3] = ranks[0];
    ASSERT_OK(settle(), err);
    ck_assert_uint_eq(plan.page_count, (4UL << 30) / (32 << 20));

    ranks[0].free_bytes = 60 * GB;
    ck_assert(!settle());
    ASSERT_SAYS(err, "in the host's memory: it needs 68.54 GB");
}
END_TEST

START_TEST(the_first_context_follows_the_flags)
{
    uint32_t context;
    ck_assert(pool_first_context(&config, 8192, &context, &err) && context == 8192);
    config.kv_cache_tokens = 512;
    ck_assert(pool_first_context(&config, 8192, &context, &err) && context == 512);
    config.max_model_len = 512;
    ck_assert(pool_first_context(&config, 8192, &context, &err) && context == 512);
    ck_assert(!pool_first_context(&config, 511, &context, &err));
    ASSERT_SAYS(err, "made for at most 511 tokens");
    config.max_model_len = 513;
    ck_assert(!pool_first_context(&config, 8192, &context, &err));
    ASSERT_SAYS(err, "--kv-cache-tokens 512 cannot hold one sequence of --max-model-len 513");
}
END_TEST

START_TEST(any_pool_fits_and_holds_a_whole_context)
{
    uint32_t accepted = 0;
    for (uint64_t seed = 0; seed < 2000; seed++) {
        struct rng rng = {seed};
        question.on_cuda = rng_below(&rng, 2);
        question.limits.max_context = 1 + rng_below(&rng, 1U << rng_below(&rng, 21));
        question.limits.groups.count = 1 + rng_below(&rng, 6);
        ranks[0].free_bytes = 16 * GB + rng_next(&rng) % (8 * GB);
        ranks[0].page_bytes = 1UL << (14 + rng_below(&rng, 11));
        if (!settle())
            continue;
        accepted++;
        uint32_t needed = pages_for(plan.max_context) * question.limits.groups.count;
        ck_assert_msg(plan.page_count >= needed, "seed %lu", seed);
        ck_assert_msg(17 * GB + plan.page_count * ranks[0].page_bytes < ranks[0].free_bytes,
                      "seed %lu", seed);
    }
    ck_assert_uint_gt(accepted, 1000);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("pool_plan");
    TCase *cases = tcase_create("pool_plan");
    tcase_add_test(cases, a_card_is_filled_to_its_share);
    tcase_add_test(cases, replicas_divide_only_a_card_that_they_share);
    tcase_add_test(cases, the_fullest_card_sets_every_pool);
    tcase_add_test(cases, a_default_context_shrinks_but_a_given_one_is_refused);
    tcase_add_test(cases, sliding_layers_need_no_room_for_a_whole_context);
    tcase_add_test(cases, a_refusal_gives_the_bytes_and_the_flags);
    tcase_add_test(cases, offloaded_weights_must_fit_the_host);
    tcase_add_test(cases, a_given_pool_is_exact_for_every_group);
    tcase_add_test(cases, cpu_ranks_share_the_host_and_leave_most_of_it);
    tcase_add_test(cases, the_first_context_follows_the_flags);
    tcase_add_test(cases, any_pool_fits_and_holds_a_whole_context);
    suite_add_tcase(suite, cases);
    return suite;
}
