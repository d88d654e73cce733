/* place, from each kind of activation into the middle of each other. A product must then see all
 * of a placed operand, in whatever form its back end keeps one. */
#include "base/arithmetic.h"
#include "tests/kernels/checks.h"
#include "tests/kernels/compare.h"

enum {
    MOST_ROWS = 70,
    PRODUCT_COLUMNS = 128,
    SHOWN_ROWS = 3, /* The reference samples the others. */
};

struct place_case {
    uint32_t width;
    uint32_t first_column;
    uint32_t output_width;
};

static const struct place_case cases[] = {{8, 120, 128}, {136, 8, 256}, {5120, 128, 5376}};

struct named_role {
    enum role role;
    const char *name;
};

static const struct named_role inputs[] = {
    {RESIDUAL, "a residual"}, {NORMED, "an operand"}, {QUERY, "a plain activation"}};

struct scene {
    struct rig *rig;
    const struct place_case *settings;
    struct test_norm norm;
    struct activation *outputs[2]; /* An operand and a plain one. */
    struct place_args place;
    struct term_args product;
    struct table given;  /* In the dtype, like all these. */
    struct table before; /* The output. */
    struct table after;
    struct table products[2];
    struct expected expected[2]; /* Without the norm, and with it. */
};

static void run_product(struct backend *backend, const void *argument)
{
    const struct scene *scene = argument;
    backend->operations->project_term(backend, &scene->product);
}

static void run_place(struct backend *backend, const void *argument)
{
    const struct scene *scene = argument;
    backend->operations->place(backend, &scene->place);
}

static void run_both(struct backend *backend, const void *scene)
{
    run_place(backend, scene);
    run_product(backend, scene);
}

static void write_rows(struct rig *rig, struct activation *activation, struct table rows)
{
    RIG_CALL(rig, write_activation, activation, rows.rows, rows.columns, rows.values);
}

static struct table read_rows(struct rig *rig, const struct activation *activation,
                              struct table room, uint32_t row_count)
{
    RIG_CALL(rig, read_activation, activation, row_count, room.columns, room.values);
    return table_part(room, 0, row_count);
}

static void check_product(struct scene *scene, const struct batch *batch, struct table placed)
{
    struct rig *rig = scene->rig;
    write_rows(rig, scene->product.input, table_part(scene->before, 0, placed.rows));
    rig_step(rig, batch, (struct forward_pass){.run = run_both, .model = scene}, NULL, NULL);
    struct table got = read_rows(rig, scene->product.output, scene->products[0], placed.rows);
    write_rows(rig, scene->product.input, placed);
    rig_step(rig, batch, (struct forward_pass){.run = run_product, .model = scene}, NULL, NULL);
    expect_same_bits(
        rig, got, read_rows(rig, scene->product.output, scene->products[1], placed.rows),
        "project_term after place, %u rows, against the same rows written whole", placed.rows);
}

static void check_call(struct scene *scene, struct named_role input, struct activation *output,
                       bool norms, uint32_t row_count)
{
    struct rig *rig = scene->rig;
    scene->place = (struct place_args){
        .input = rig->activations[input.role],
        .output = output,
        .first_column = scene->settings->first_column,
        .norm = norms ? norm_of(scene->norm) : (struct norm){0},
    };
    write_rows(rig, scene->place.input, table_part(scene->given, 0, row_count));
    write_rows(rig, output, table_part(scene->before, 0, row_count));
    struct batch batch = rig_lone_sequence(rig, 0, row_count, false);
    rig_step(rig, &batch, (struct forward_pass){.run = run_place, .model = scene}, NULL, NULL);
    struct table got = read_rows(rig, output, scene->after, row_count);
    bool is_operand = output == scene->product.input;
    expect_close(rig, got, &scene->expected[norms], 0,
                 "place, %u rows of %s into %s at column %u, %s a norm", row_count, input.name,
                 is_operand ? "an operand" : "a plain one", scene->place.first_column,
                 norms ? "with" : "without");
    if (is_operand)
        check_product(scene, &batch, got);
}

static struct expected reference_place(const struct scene *scene, struct test_norm norm)
{
    struct rig *rig = scene->rig;
    struct expected expected = expected_new(rig, MOST_ROWS, scene->before.columns, SHOWN_ROWS, 16);
    for (uint32_t row = 0; row < MOST_ROWS; row++) {
        if (!expected.rows[row])
            continue;
        for (uint32_t i = 0; i < expected.columns; i++)
            expected.rows[row][i] = exactly(table_row(scene->before, row)[i]);
        struct estimate *placed = expected.rows[row] + scene->settings->first_column;
        for (uint32_t i = 0; i < scene->given.columns; i++)
            placed[i] = exactly(table_row(scene->given, row)[i]);
        reference_norm(placed, scene->given.columns, norm);
        for (uint32_t i = 0; norm.gain && i < scene->given.columns; i++)
            placed[i] = estimate_rounded(placed[i], rig->element);
    }
    return expected;
}

static void furnish(struct scene *scene)
{
    struct rig *rig = scene->rig;
    uint32_t width = scene->settings->output_width;
    scene->norm = rig_norm(rig, RMS_NORM, scene->settings->width);
    scene->outputs[0] =
        rig_activation(rig, (struct activation_spec){ACTIVATION_OPERAND, .width = width});
    scene->outputs[1] =
        rig_activation(rig, (struct activation_spec){ACTIVATION_PLAIN, .width = width});
    scene->product = (struct term_args){
        .input = scene->outputs[0],
        .output = rig_activation(
            rig, (struct activation_spec){ACTIVATION_TERM, .width = PRODUCT_COLUMNS}),
        .weights = rig_weights(rig, PRODUCT_COLUMNS, width, OF_A_LAYER)->matrix,
    };
    rig_start(rig, pages_for(MOST_ROWS), NULL);
    scene->given = rig_random_rows(rig, NORMED, MOST_ROWS);
    scene->before = rig_random_rows(rig, INNER, MOST_ROWS);
    scene->after = rig_table(rig, MOST_ROWS, width);
    for (int i = 0; i < 2; i++) {
        scene->products[i] = rig_table(rig, MOST_ROWS, PRODUCT_COLUMNS);
        scene->expected[i] = reference_place(scene, i ? scene->norm : (struct test_norm){0});
    }
}

static void check_case(const struct variant *variant, const struct place_case *settings)
{
    struct rig_config config = {
        .shape = {settings->width, settings->output_width,
                  .heads = {.per_kv = DIVIDE_UP(settings->width, 64)}},
        .cache.groups[0].heads = {1, 1, 64, 1, 0},
        .limits.max_rows = MOST_ROWS,
    };
    SCOPED(rig) *rig = rig_open(variant, config);
    struct scene scene = {.rig = rig, .settings = settings};
    furnish(&scene);
    for (size_t input = 0; input < COUNT_OF(inputs); input++) {
        for (size_t output = 0; output < COUNT_OF(scene.outputs); output++) {
            check_call(&scene, inputs[input], scene.outputs[output], false, 1);
            check_call(&scene, inputs[input], scene.outputs[output], true, SHOWN_ROWS);
            check_call(&scene, inputs[input], scene.outputs[output], input != output, MOST_ROWS);
        }
    }
}

void check_place(const struct variant *variant)
{
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        check_case(variant, &cases[i]);
}
