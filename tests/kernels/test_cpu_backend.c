/* What the CPU back end promises beyond the shared harness. */
#include <math.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/arithmetic.h"
#include "kernels/cpu/state.h"
#include "tests/kernels/compare.h"
#include "tests/support/check_main.h"

static const struct variant bfloat16 = {"bfloat16", DTYPE_BFLOAT16,
                                        .best_instructions = CPU_AVX512_BF16};

static void assert_refused(bool accepted, const struct error *err, const char *cause)
{
    ck_assert(!accepted);
    ASSERT_SAYS(*err, cause);
}

START_TEST(what_it_cannot_hold_is_refused_by_name)
{
    SCOPED(rig) *rig = rig_open(&bfloat16, (struct rig_config){0});
    struct backend *backend = rig->backend;
    struct error err = {0};
    struct matrix_spec spec = {.rows = 8, .columns = 8, .format = row_scaled_fp8()};
    spec.format.group_columns = 4;
    assert_refused(backend->calls->declare_matrix(backend, &spec, &err), &err, "each row");
    spec.format = unscaled_format(ELEMENT_BFLOAT16);
    spec.in_host_memory = true;
    assert_refused(backend->calls->declare_matrix(backend, &spec, &err), &err, "offloading");

    struct matrix *matrix = rig_weights(rig, 8, 8, 0)->matrix;
    rig_start(rig, 1, NULL);
    struct matrix_rows rows = {.first = 8, .count = 1};
    assert_refused(backend->calls->write_rows(backend, matrix, &rows, &err), &err, "do not fit");
}
END_TEST

START_TEST(the_arithmetic_names_what_changes_bits)
{
    static const struct variant portable = {"portable", DTYPE_BFLOAT16, .portable = true};
    static const struct variant float32 = {"float32", .best_instructions = CPU_AVX512_BF16};
    SCOPED(rig) *best = rig_open(&bfloat16, (struct rig_config){0});
    SCOPED(rig) *plain = rig_open(&portable, (struct rig_config){0});
    SCOPED(rig) *wide = rig_open(&float32, (struct rig_config){0});
    bool dot_products = strstr(best->backend->implementation, "BF16 dot products");
    ck_assert(dot_products == (cpu_best_instructions() == CPU_AVX512_BF16));
    ck_assert_ptr_nonnull(strstr(plain->backend->implementation, "portable"));
    ck_assert_ptr_null(strstr(wide->backend->implementation, "BF16"));
}
END_TEST

struct layer {
    struct embed_args embed;
    struct residual_args residual;
    struct qkv_args qkv;
    struct attend_args attend;
};

static void run_attention(struct backend *backend, const void *model)
{
    const struct layer *layer = model;
    backend->operations->project_qkv(backend, &layer->qkv);
    backend->operations->attend(backend, &layer->attend);
}

static struct forward_pass start_attention(struct rig *rig, uint32_t page_count)
{
    const struct matrix *weights =
        rig_weights(rig, rig_width(rig, PROJECTED), rig->shape.hidden, 0)->matrix;
    rig_start(rig, page_count, NULL);
    struct layer *layer = RIG_ARRAY(rig, struct layer, 1);
    *layer = (struct layer){rig_embed_args(rig, weights), rig_residual_args(rig),
                            rig_qkv_args(rig, weights), rig_attend_args(rig, 0.125F)};
    layer->residual.first = true;
    return (struct forward_pass){.run = run_attention, .model = layer};
}

static size_t committed_bytes(struct rig *rig)
{
    const struct mapping *pool = &cpu_of(rig->backend)->pages;
    size_t unit = (size_t)sysconf(_SC_PAGESIZE);
    size_t count = DIVIDE_UP(pool->size, unit);
    unsigned char *resident = RIG_ARRAY(rig, unsigned char, count);
    ck_assert_int_eq(mincore(pool->bytes, pool->size, resident), 0);
    size_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        bytes += (resident[i] & 1) * unit;
    return bytes;
}

START_TEST(untouched_pages_stay_uncommitted_even_when_wiped)
{
    SCOPED(rig) *rig = rig_open(&bfloat16, (struct rig_config){.poison = _i});
    struct forward_pass pass = start_attention(rig, 4096);
    ck_assert_uint_eq(committed_bytes(rig), 0);
    struct batch batch = rig_lone_sequence(rig, 0, 10, false);
    batch.wipe_count = rig->page_count;
    batch.wipes = (const uint32_t *)rig_shuffled(rig, rig->page_count);
    rig_write(rig, NORMED, rig_random_rows(rig, NORMED, 10));
    rig_step(rig, &batch, pass, NULL, NULL);
    ck_assert_uint_gt(committed_bytes(rig), 0);
    ck_assert_uint_le(committed_bytes(rig), MAX(rig->plan.page_bytes, (size_t)64 << 10));
}
END_TEST

static void run_from_tokens(struct backend *backend, const void *model)
{
    const struct layer *layer = model;
    backend->operations->embed(backend, &layer->embed);
    backend->operations->update_residual(backend, &layer->residual);
    run_attention(backend, layer);
}

static float first_attended(struct rig *rig, struct forward_pass pass, uint32_t position)
{
    struct batch batch = rig_lone_sequence(rig, position, 1, false);
    rig_step(rig, &batch, pass, NULL, NULL);
    struct table got = rig_table(rig, 1, rig_width(rig, ATTENDED));
    rig_read(rig, ATTENDED, got);
    return got.values[0];
}

START_TEST(poison_shows_a_read_of_what_was_never_written)
{
    SCOPED(rig) *rig = rig_open(&bfloat16, (struct rig_config){.poison = true});
    struct forward_pass without_input = start_attention(rig, 1);
    struct forward_pass whole = {.run = run_from_tokens, .model = without_input.model};
    ck_assert(isfinite(first_attended(rig, whole, 0)));
    ck_assert(isfinite(first_attended(rig, whole, 1)));
    ck_assert(isnan(first_attended(rig, whole, 3)));
    ck_assert(isnan(first_attended(rig, without_input, 0)));
}
END_TEST

START_TEST(poison_shows_a_read_of_what_was_consumed)
{
    SCOPED(rig) *rig = rig_open(&bfloat16, (struct rig_config){.poison = _i});
    struct forward_pass pass = start_attention(rig, 1);
    pass.run = run_from_tokens;
    ck_assert(isfinite(first_attended(rig, pass, 0)));
    struct table term = rig_table(rig, 1, rig_width(rig, TERM));
    rig_read(rig, TERM, term);
    ck_assert_int_eq(isnan(term.values[0]) != 0, _i);
}
END_TEST

/* A prompt's earlier positions must score the same whether or not a later one overflows. */
START_TEST(a_later_nan_does_not_reach_earlier_rows)
{
    SCOPED(rig) *rig = rig_open(&bfloat16, (struct rig_config){0});
    struct forward_pass pass = start_attention(rig, 1);
    struct table normed = rig_random_rows(rig, NORMED, 10);
    struct batch batch = rig_lone_sequence(rig, 0, 10, false);
    struct table results[2];
    for (int i = 0; i < 2; i++) {
        table_row(normed, 9)[0] = i == 0 ? 1 : NAN;
        rig_write(rig, NORMED, normed);
        rig_step(rig, &batch, pass, NULL, NULL);
        results[i] = rig_table(rig, 10, 64);
        rig_read(rig, ATTENDED, results[i]);
    }
    ck_assert_mem_eq(results[0].values, results[1].values, sizeof(float) * 9 * 64);
    ck_assert(isnan(table_row(results[1], 9)[0]));
}
END_TEST

START_TEST(reading_columns_that_were_not_written_stops_the_worker)
{
    SCOPED(rig) *rig = rig_open(&bfloat16, (struct rig_config){0});
    struct forward_pass pass = start_attention(rig, 1);
    struct batch batch = rig_lone_sequence(rig, 0, 1, false);
    rig_write(rig, NORMED, rig_table(rig, 1, rig->shape.hidden - 8));
    rig_step(rig, &batch, pass, NULL, NULL);
}
END_TEST

Suite *test_suite(void)
{
    TCase *cases = tcase_create("backend");
    tcase_add_test(cases, what_it_cannot_hold_is_refused_by_name);
    tcase_add_test(cases, the_arithmetic_names_what_changes_bits);
    tcase_add_loop_test(cases, untouched_pages_stay_uncommitted_even_when_wiped, 0, 2);
    tcase_add_test(cases, poison_shows_a_read_of_what_was_never_written);
    tcase_add_loop_test(cases, poison_shows_a_read_of_what_was_consumed, 0, 2);
    tcase_add_test(cases, a_later_nan_does_not_reach_earlier_rows);
    tcase_add_test_raise_signal(cases, reading_columns_that_were_not_written_stops_the_worker,
                                SIGABRT);
    Suite *suite = suite_create("cpu_backend");
    suite_add_tcase(suite, cases);
    return suite;
}
