/* Device choice, with made-up cards. */
#include <stdio.h>
#include <unistd.h>

#include "base/arithmetic.h"
#include "base/file.h"
#include "runtime/ranks/placement/placement.h"
#include "tests/support/check_main.h"

/* Each test runs in its own process, and changes these as it likes. */
static struct config config = {.gpu_memory_utilization = 0.9};
static struct card_survey survey = {.has_module = true, .found.absence = "no driver"};
static struct model_description *description;
static uint32_t replica;
static struct placement placement;
static struct error err;

static void describe_llama(int hidden, int inner, int layers, int heads)
{
    char folder[] = "/tmp/bulkhead-placement-XXXXXX";
    ck_assert(mkdtemp(folder));
    SCOPED_MEMORY char *path = path_join(folder, "config.json", &err);
    FILE *file = fopen(path, "w");
    ck_assert(file);
    (void)fprintf(file,
                  "{\"architectures\": [\"LlamaForCausalLM\"], \"model_type\": \"llama\","
                  "\"hidden_size\": %d, \"intermediate_size\": %d, \"num_hidden_layers\": %d,"
                  "\"num_attention_heads\": %d, \"num_key_value_heads\": 8, \"vocab_size\": 128256,"
                  "\"max_position_embeddings\": 131072, \"torch_dtype\": \"bfloat16\"}",
                  hidden, inner, layers, heads);
    ck_assert_int_eq(fclose(file), 0);
    model_description_free(description);
    description = model_description_open(folder, true, &err);
    unlink(path);
    rmdir(folder);
    ASSERT_OK(description, err);
}

static void describe_8b(void)
{
    describe_llama(4096, 14336, 32, 32);
}

static void set_cards(uint32_t count, uint32_t capability, uint64_t gibibytes)
{
    survey.found.count = count;
    for (uint32_t i = 0; i < count; i++)
        survey.found.cards[i] =
            (struct device_info){"Made-up", "GPU-0", capability, gibibytes << 30};
}

static uint32_t chosen_cards(void)
{
    ASSERT_OK(placement_choose(&config, description, &survey, replica, &placement, &err), err);
    return placement.arithmetic.on_cuda ? placement.arithmetic.rank_count : 0;
}

static void assert_refused(const char *words)
{
    ck_assert_msg(!placement_choose(&config, description, &survey, replica, &placement, &err), "%s",
                  words);
    ASSERT_SAYS(err, words);
}

START_TEST(without_cards_auto_is_the_cpu_and_says_why)
{
    ck_assert_uint_eq(chosen_cards(), 0);
    ck_assert_str_eq(placement.cpu_reason.message, "no GPU was found (no driver)");
    survey = (struct card_survey){.has_module = false, .visible_devices = "0"};
    ck_assert_uint_eq(chosen_cards(), 0);
    ck_assert_str_eq(placement.cpu_reason.message, "this build has no CUDA module");
    config.device = CONFIG_DEVICE_CUDA;
    assert_refused("--device cuda needs a GPU: this build has no CUDA module");
}
END_TEST

static const struct {
    const char *variable;
    uint32_t visible; /* What the driver makes of it. */
    const char *refusal;
} visibilities[] = {
    {"", 0, NULL},
    {"-1", 0, NULL},
    {"1", 1, NULL},
    {"1, 0,", 2, NULL},
    {"0,-1,1", 1, NULL},
    {"GPU-8932f937", 1, NULL},
    {"MIG-GPU-8932f937/1/2", 1, NULL},
    {"7", 0, "CUDA_VISIBLE_DEVICES is \"7\", but its entry number 1 matches no card"},
    {"0,7,1", 1, "CUDA_VISIBLE_DEVICES is \"0,7,1\", but its entry number 2 matches no card"},
};

START_TEST(the_variable_is_held_against_what_the_driver_shows)
{
    survey.visible_devices = visibilities[_i].variable;
    set_cards(visibilities[_i].visible, 90, 80);
    if (visibilities[_i].refusal)
        assert_refused(visibilities[_i].refusal);
    else
        ck_assert_uint_eq(chosen_cards(), MIN(visibilities[_i].visible, 1));
    config.device = CONFIG_DEVICE_CPU;
    ck_assert_uint_eq(chosen_cards(), 0);
}
END_TEST

START_TEST(auto_takes_the_fewest_cards_with_a_useful_pool)
{
    set_cards(8, 90, 80);
    ck_assert_uint_eq(chosen_cards(), 1);
    set_cards(8, 90, 20); /* Holds the weights, but not 32,768 tokens beside them. */
    ck_assert_uint_eq(chosen_cards(), 2);
    config.kv_cache_tokens = 4096;
    ck_assert_uint_eq(chosen_cards(), 1);

    config.kv_cache_tokens = CONFIG_AUTO;
    describe_llama(8192, 28672, 80, 64); /* 141 GB. */
    set_cards(8, 90, 80);
    ck_assert_uint_eq(chosen_cards(), 3);
    config.quantization = CONFIG_QUANTIZATION_FP8;
    ck_assert_uint_eq(chosen_cards(), 2);
    config.cpu_offload_gb = 20;
    ck_assert_uint_eq(chosen_cards(), 1);
    set_cards(2, 90, 8); /* Hopeless: the refusal comes from the pool's plan. */
    ck_assert_uint_eq(chosen_cards(), 2);
}
END_TEST

START_TEST(device_ids_pick_among_the_visible_cards)
{
    uint32_t ids[] = {3, 1};
    set_cards(4, 90, 80);
    config.device_ids = (struct count_list){ids, 2};
    config.tensor_parallel_size = 2;
    ck_assert_uint_eq(chosen_cards(), 2);
    ck_assert_mem_eq(placement.cards, ids, sizeof ids);

    config.tensor_parallel_size = 3;
    assert_refused("--tensor-parallel-size 3 needs a card for each rank, but --device-ids names 2");
    config.ranks_share_card = true;
    ck_assert(chosen_cards() == 3 && placement.cards[1] == 3 && placement.cards[2] == 3);
    ids[1] = 3;
    assert_refused("card 3 twice");
    ids[1] = 4;
    assert_refused("names card 4, but the visible cards are 0 to 3");
    set_cards(0, 0, 0);
    assert_refused("--device-ids needs a GPU");
}
END_TEST

START_TEST(replicas_take_the_cards_in_turn)
{
    static uint32_t ids[] = {5, 4, 3, 2, 1};
    set_cards(6, 90, 20);
    config.device_ids = (struct count_list){ids, COUNT_OF(ids)};
    config.data_parallel_size = 2;
    replica = 1;
    ck_assert(chosen_cards() == 2 && placement.cards[0] == 3 && placement.cards[1] == 2);
    config.tensor_parallel_size = 3;
    assert_refused("--data-parallel-size 2 needs 6 cards, 3 for each replica, but --device-ids");
    config.ranks_share_card = true;
    ck_assert(chosen_cards() == 3 && placement.cards[0] == 4 && placement.cards[2] == 4);
    config.replicas_share_card = true;
    ck_assert(chosen_cards() == 3 && placement.cards[0] == 5 && placement.cards[2] == 5);
}
END_TEST

START_TEST(every_replica_gets_the_ranks_that_the_smallest_cards_need)
{
    set_cards(4, 90, 20);
    survey.found.cards[0].total_bytes *= 4;
    config.data_parallel_size = 2;
    for (replica = 0; replica < 2; replica++)
        ck_assert(chosen_cards() == 2 && placement.cards[0] == 2 * replica);
}
END_TEST

static void assert_advice(uint32_t replica_count, uint32_t rank_count)
{
    chosen_cards();
    ck_assert_uint_eq(placement.advice.replica_count, replica_count);
    ck_assert_uint_eq(placement.advice.rank_count, rank_count);
}

START_TEST(replicas_are_advised_where_more_of_them_would_fit)
{
    set_cards(1, 90, 80);
    assert_advice(0, 0);
    set_cards(8, 90, 80);
    assert_advice(8, 1);
    set_cards(8, 90, 20);
    config.tensor_parallel_size = 8;
    assert_advice(4, 2);
    survey.found.cards[5].capability = 80;
    assert_advice(2, 2);
    config.tensor_parallel_size = 2;
    config.data_parallel_size = 2;
    assert_advice(0, 0);
}
END_TEST

START_TEST(stages_have_even_bytes_and_cards_of_their_own)
{
    set_cards(8, 90, 80);
    config.pipeline_parallel_size = 4;
    ck_assert_uint_eq(chosen_cards(), 1);
    /* The embedding and the output matrix each weigh 2.4 layers. */
    struct range layers[] = {{0, 7}, {7, 9}, {16, 9}, {25, 7}};
    ck_assert_mem_eq(placement.stage_layers, layers, sizeof layers);

    describe_llama(8192, 28672, 80, 64);
    ck_assert_uint_eq(chosen_cards(), 1);
    config.pipeline_parallel_size = 2;
    ck_assert(chosen_cards() == 2 && placement.cards[3] == 3);
    config.tensor_parallel_size = 5;
    assert_refused("--pipeline-parallel-size 2 needs 10 cards, 5 for each stage, but the driver");
    config.benchmark_one_rank = true;
    assert_refused("--benchmark-one-rank runs all layers");
    config.pipeline_parallel_size = 26;
    assert_refused("times --tensor-parallel-size is at most 128");
}
END_TEST

START_TEST(an_old_card_is_refused_by_name_only_if_it_is_chosen)
{
    set_cards(2, 80, 80);
    survey.found.cards[1].capability = 75;
    ck_assert_uint_eq(chosen_cards(), 1);
    config.tensor_parallel_size = 2;
    assert_refused("card 1 (Made-up) has compute capability 7.5, and Bulkhead needs 8.0");
    config.quantization = CONFIG_QUANTIZATION_FP8;
    set_cards(2, 80, 80);
    ck_assert_uint_eq(chosen_cards(), 2);
    set_cards(2, 100, 80);
    ck_assert_uint_eq(chosen_cards(), 2);
}
END_TEST

START_TEST(pages_are_in_fp8_or_in_the_dtype)
{
    config.dtype = CONFIG_DTYPE_FLOAT16;
    config.kv_cache_dtype = CONFIG_PAGES_BFLOAT16;
    assert_refused("--kv-cache-dtype bfloat16 needs --dtype bfloat16");
    config.kv_cache_dtype = CONFIG_PAGES_FLOAT16;
    ck_assert_uint_eq(chosen_cards(), 0);
    ck_assert(!placement.arithmetic.fp8_pages);
    config.dtype = CONFIG_DTYPE_FLOAT32;
    assert_refused("--kv-cache-dtype float16 needs --dtype float16");
    config.kv_cache_dtype = CONFIG_PAGES_FP8;
    ck_assert_uint_eq(chosen_cards(), 0);
    ck_assert(placement.arithmetic.fp8_pages);
}
END_TEST

START_TEST(each_device_refuses_what_it_lacks)
{
    config.compute_type = CONFIG_COMPUTE_FP16;
    assert_refused("--compute-type fp16 needs --dtype float16");
    config.dtype = CONFIG_DTYPE_FLOAT16;
    config.quantization = CONFIG_QUANTIZATION_FP8;
    ck_assert_uint_eq(chosen_cards(), 0);
    ck_assert(placement.arithmetic.half_sums && placement.arithmetic.fp8_weights);
    config.compute_type = CONFIG_COMPUTE_FP32;
    config.cpu_offload_gb = 1;
    assert_refused("--cpu-offload-gb needs a GPU");
    set_cards(1, 90, 80);
    config.dtype = CONFIG_DTYPE_FLOAT32;
    assert_refused("--dtype float32 needs --device cpu");
    config.tensor_parallel_size = 33;
    assert_refused("32");
}
END_TEST

START_TEST(a_step_has_no_more_sequences_than_rows)
{
    set_cards(1, 90, 80);
    config.max_num_batched_tokens = 100;
    ck_assert_uint_eq(chosen_cards(), 1);
    ck_assert_uint_eq(placement.max_sequences, 100);
}
END_TEST

START_TEST(only_a_card_with_memory_to_spare_keeps_more_rows_of_logits)
{
    set_cards(1, 90, 80);
    ck_assert_uint_eq(chosen_cards(), 1);
    ck_assert_uint_eq(placement.max_outputs, 1024);
    config.kv_cache_tokens = 400000;
    ck_assert_uint_eq(chosen_cards(), 1);
    ck_assert_uint_eq(placement.max_outputs, 512);
    config.kv_cache_tokens = CONFIG_AUTO;
    set_cards(1, 89, 24);
    ck_assert_uint_eq(chosen_cards(), 1);
    ck_assert_uint_eq(placement.max_outputs, 512);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("placement");
    TCase *cases = tcase_create("placement");
    tcase_add_checked_fixture(cases, describe_8b, NULL);
    tcase_add_test(cases, without_cards_auto_is_the_cpu_and_says_why);
    tcase_add_loop_test(cases, the_variable_is_held_against_what_the_driver_shows, 0,
                        COUNT_OF(visibilities));
    tcase_add_test(cases, auto_takes_the_fewest_cards_with_a_useful_pool);
    tcase_add_test(cases, device_ids_pick_among_the_visible_cards);
    tcase_add_test(cases, replicas_take_the_cards_in_turn);
    tcase_add_test(cases, every_replica_gets_the_ranks_that_the_smallest_cards_need);
    tcase_add_test(cases, replicas_are_advised_where_more_of_them_would_fit);
    tcase_add_test(cases, stages_have_even_bytes_and_cards_of_their_own);
    tcase_add_test(cases, an_old_card_is_refused_by_name_only_if_it_is_chosen);
    tcase_add_test(cases, pages_are_in_fp8_or_in_the_dtype);
    tcase_add_test(cases, each_device_refuses_what_it_lacks);
    tcase_add_test(cases, a_step_has_no_more_sequences_than_rows);
    tcase_add_test(cases, only_a_card_with_memory_to_spare_keeps_more_rows_of_logits);
    suite_add_tcase(suite, cases);
    return suite;
}
