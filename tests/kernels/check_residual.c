/* embed, update_residual and keep_outputs. */
#include <stdio.h>

#include "base/arithmetic.h"
#include "tests/kernels/checks.h"
#include "tests/kernels/row_check.h"

struct residual_case {
    bool first;
    bool bias;
    bool positions;
    float scale;
    enum norm_kind post_norm;
    enum norm_kind norm;
};

static const struct residual_case cases[] = {
    {.scale = 1, .norm = RMS_NORM},
    {.first = true, .scale = 3.5F, .norm = RMS_NORM},
    {.first = true, .scale = 1, .positions = true, .norm = LAYER_NORM},
    {.scale = 0.25F, .bias = true, .post_norm = RMS_NORM, .norm = RMS_NORM},
    {.scale = 1, .bias = true, .positions = true, .post_norm = LAYER_NORM, .norm = LAYER_NORM},
};

struct update {
    const struct rig *rig;
    const struct residual_case *settings;
    const struct factors *bias;
    const struct weights *positions;
    struct test_norm post_norm;
    struct test_norm norm;
};

static void run_update(struct backend *backend, const void *model)
{
    const struct update *update = model;
    struct residual_args args = rig_residual_args(update->rig);
    args.first = update->settings->first;
    args.scale = update->settings->scale;
    args.bias = vector_of(update->bias);
    args.post_norm = norm_of(update->post_norm);
    args.positions = update->positions ? update->positions->matrix : NULL;
    args.norm = norm_of(update->norm);
    backend->operations->update_residual(backend, &args);
}

static void run_keep_outputs(struct backend *backend, const void *model)
{
    backend->operations->keep_outputs(backend, model);
}

static void expect_residual(struct rig *rig, const struct update *update, uint32_t position,
                            const float *term, const float *residual, struct estimate *row)
{
    uint32_t hidden = rig->shape.hidden;
    double *learned = RIG_ARRAY(rig, double, hidden);
    if (update->positions)
        weights_row(update->positions, position, learned);
    for (uint32_t i = 0; i < hidden; i++)
        row[i] = estimate_sum(exactly(term[i]), exactly(factor_at(update->bias, i)));
    reference_norm(row, hidden, update->post_norm);
    for (uint32_t i = 0; i < hidden; i++) {
        row[i] = estimate_product(row[i], exactly(update->settings->scale));
        row[i] = estimate_sum(row[i], exactly(learned[i]));
        row[i] = estimate_sum(row[i], exactly(update->settings->first ? 0 : residual[i]));
    }
}

static void check_update(struct rig *rig, const struct update *update, struct table term,
                         struct table residual)
{
    const struct residual_case *settings = update->settings;
    struct expected expected = expected_new(rig, term.rows, term.columns, 14, 37);
    for (uint32_t row = 0; row < term.rows; row++) {
        if (expected.rows[row])
            expect_residual(rig, update, row, table_row(term, row), table_row(residual, row),
                            expected.rows[row]);
    }
    char stages[96];
    (void)snprintf(stages, sizeof stages, "first %d, bias %d, positions %d, post-norm %d, norm %d",
                   settings->first, settings->bias, settings->positions, settings->post_norm,
                   settings->norm);
    char name[160];
    struct row_check check = {
        .name = name,
        .pass = {run_update, update},
        .inputs = {{TERM, term}, {RESIDUAL, residual}},
        .output = RESIDUAL,
        .expected = &expected,
        .few_batches = true,
    };
    (void)snprintf(name, sizeof name, "update_residual's RESIDUAL (%s)", stages);
    run_row_check(rig, &check);

    for (uint32_t row = 0; row < term.rows; row++) {
        if (expected.rows[row])
            reference_norm(expected.rows[row], term.columns, update->norm);
    }
    reference_round(&expected, rig->element);
    (void)snprintf(name, sizeof name, "update_residual's NORMED (%s)", stages);
    check.output = NORMED;
    run_row_check(rig, &check);
}

static void check_embed(struct rig *rig, const struct weights *table, uint32_t row_count)
{
    uint32_t hidden = rig->shape.hidden;
    int32_t *tokens = rig_shuffled(rig, row_count);
    struct expected expected = expected_new(rig, row_count, hidden, row_count, 1);
    double *values = RIG_ARRAY(rig, double, hidden);
    for (uint32_t row = 0; row < row_count; row++) {
        tokens[row] %= (int32_t)rig->vocabulary;
        weights_row(table, (uint32_t)tokens[row], values);
        for (uint32_t i = 0; i < hidden; i++)
            expected.rows[row][i] = exactly(values[i]);
    }
    struct embed_args args = rig_embed_args(rig, table->matrix);
    struct row_check check = {
        .name = "embed",
        .pass = embed_pass(&args),
        .tokens = tokens,
        .output = TERM,
        .expected = &expected,
        .few_batches = true,
    };
    run_row_check(rig, &check);
}

/* Keeps every `step`th row from row 1 on, so that rows move onto rows that are also kept. */
static void check_keep_outputs(struct rig *rig, enum role role, uint32_t row_count, uint32_t step)
{
    struct table rows = rig_random_rows(rig, role, row_count);
    uint32_t *kept = RIG_ARRAY(rig, uint32_t, row_count);
    struct batch batch = rig_lone_sequence(rig, 0, row_count, false);
    for (uint32_t row = 1; row < row_count; row += step)
        kept[batch.output_count++] = row;
    batch.output_rows = kept;
    rig_write(rig, role, rows);
    struct keep_args args = {1, {rig->activations[role]}};
    rig_step(rig, &batch, (struct forward_pass){run_keep_outputs, &args}, NULL, NULL);

    struct table got = rig_table(rig, batch.output_count, rows.columns);
    rig_read(rig, role, got);
    for (uint32_t i = 0; i < batch.output_count; i++) {
        for (uint32_t column = 0; column < rows.columns; column++)
            table_row(rows, i)[column] = table_row(rows, kept[i])[column];
    }
    expect_same_bits(rig, got, rows, "keep_outputs of role %d, %u of %u rows", role, got.rows,
                     row_count);
}

static void check_width(const struct variant *variant, uint32_t hidden, uint32_t rows)
{
    struct rig_config config = {
        .shape.hidden = hidden, .limits.max_rows = rows, .limits.max_outputs = rows};
    SCOPED(rig) *rig = rig_open(variant, config);
    const struct weights *table = rig_weights(rig, rig->vocabulary, hidden, 0);
    const struct weights *positions = rig_weights(rig, rows, hidden, 0);
    struct update updates[COUNT_OF(cases)];
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        updates[i] = (struct update){.rig = rig, .settings = &cases[i]};
        updates[i].bias = cases[i].bias ? rig_factors(rig, hidden, 0.5F, 0.5F) : NULL;
        updates[i].positions = cases[i].positions ? positions : NULL;
        updates[i].post_norm = rig_norm(rig, cases[i].post_norm, hidden);
        updates[i].norm = rig_norm(rig, cases[i].norm, hidden);
    }
    rig_start(rig, pages_for(rows), NULL);

    check_embed(rig, table, rows);
    struct table term = rig_random_rows(rig, TERM, rows);
    struct table residual = rig_random_rows(rig, RESIDUAL, rows);
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        check_update(rig, &updates[i], term, residual);
    check_keep_outputs(rig, RESIDUAL, rows, 1);
    check_keep_outputs(rig, ATTENDED, rows, 1);
    check_keep_outputs(rig, RESIDUAL, rows, 7);
    check_keep_outputs(rig, QUERY, rows, 7);
    check_keep_outputs(rig, ATTENDED, 2, 1);
}

void check_residual(const struct variant *variant)
{
    check_width(variant, 8, most_rows(variant));
    check_width(variant, 200, most_rows(variant));
    check_width(variant, 1096, 70);
    if (variant->cuda) {
        check_width(variant, 4096, 70);
        check_width(variant, 8200, 10);
    }
}
