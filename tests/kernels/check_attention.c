/* attend. Two texts are prefilled whole and held to the reference. Then sequences read the same
 * texts in other chunks, alone and together, and every row must have the same bits again. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/arithmetic.h"
#include "tests/kernels/checks.h"
#include "tests/kernels/compare.h"
#include "tests/kernels/head_stages.h"
#include "tests/kernels/rounding.h"

enum {
    HIDDEN = 88,
    LONG_TEXT = 1700,
    SHORT_TEXT = 200,
    LARGE_CROWD = 300,
    SMALL_CROWD = 20,
    MIXED_SEQUENCES = 4,
    SEGMENT = 512,
    TEXTS = 2,
    MAX_GROUPS = 2,
    MOST_PROJECTIONS = 6,
    MAX_PAGES = DIVIDE_UP(LONG_TEXT, PAGE_TOKENS),
};

struct attention_case {
    uint32_t head_size;
    uint32_t kv_heads;
    uint32_t heads_per_kv;
    uint32_t head_offset;
    uint32_t query_heads; /* 0 is all that the KV heads serve. */
    uint32_t window;
    /* Its pages also hold other layers, and a group of larger heads shares the pool. The layer
     * that attends has only queries of its own. */
    bool neighbours;
    bool thorough;           /* Long and crowded even on the CPU. */
    bool decodes_everywhere; /* Otherwise only around the edges of pages and segments. */
    bool sinks;
    struct stage_choice stages;
    /* Each head of each row has a magnitude of its own, up to 2 to the power of `top_exponent`. */
    bool uneven;
    int top_exponent;
};

#define GPT_OSS .sinks = true, .stages = {.bias = true, .rotary_size = 64}

static const struct attention_case cases[] = {
    {64, 1, 2, .thorough = true, .decodes_everywhere = true},
    {64, 1, 1, .window = 600, .neighbours = true, .thorough = true},
    {128, 2, 4, .window = 0},
    {64, 3, 3, .head_offset = 2, .query_heads = 6, .neighbours = true},
    {96, 2, 1, .window = 100},
    {256, 1, 2, .window = 64},
    {128, 1, 5, .window = 1},
    {96, 1, 6, .window = 0},
    {128, 1, 7, .window = 513},
    {64, 2, 8, .head_offset = 7, .query_heads = 3, .window = 7},
    {256, 1, 9, .query_heads = 0},
    {64, 1, 16, .window = 0},
    {64, 2, 8, .window = 128, GPT_OSS},
    {64, 1, 8, .thorough = true, GPT_OSS},
    {128, 2, 3, .head_offset = 1, .sinks = true},
    {512, 1, 8, .window = 600, .sinks = true},
    {80, 2, 1, .stages = {.rotary_size = 20}},
    /* Gemma 4 */
    {256, 2, 2, .window = 150, .stages = {.norms = true, .rotary_size = 256}},
    {512, 1, 8, .stages = {.norms = true, .rotary_size = 128, .rotary_gap = 192}},
    {256, 1, 2, .neighbours = true, .stages = {.norms = true, .rotary_size = 64, .rotary_gap = 96}},
};

/* With a window of 1, a row's result is its own value as the page holds it. */
static const struct attention_case fp8_cases[] = {
    {64, 2, 2, .uneven = true, .thorough = true},
    {64, 2, 1, .window = 1, .uneven = true, .top_exponent = 14},
    {128, 1, 1, .window = 1, .uneven = true, .top_exponent = -7},
    {128, 2, 4, .window = 70, .uneven = true, .top_exponent = 14},
    {80, 2, 2, .uneven = true, .top_exponent = 5, .neighbours = true},
    {40, 1, 2, .stages = {.norms = true, .rotary_size = 12, .rotary_gap = 10}},
    {256, 1, 2, .window = 600, .uneven = true, .top_exponent = -7},
    {512, 1, 2, .uneven = true, .top_exponent = 9, .sinks = true},
};

struct sequence {
    uint32_t text;
    uint32_t position;
    uint32_t end;
    uint32_t chunk; /* Rows in the next step. */
    int32_t pages[MAX_GROUPS][MAX_PAGES];
};

struct scene {
    struct rig *rig;
    const struct attention_case *settings;
    struct head_stages stages;
    uint32_t projection_count;
    struct qkv_args projections[MOST_PROJECTIONS];
    struct attend_args args;
    struct table texts[TEXTS];
    struct table attended[TEXTS];
    struct sequence originals[TEXTS];
    const int32_t *free_pages;
    uint32_t pages_used;
    /* Room for one step. */
    struct batch_sequence *members;
    int32_t *tables;
    int32_t *tokens;
    struct table normed;
    struct table got;
    struct table want;
};

static void run_layer(struct backend *backend, const void *model)
{
    const struct scene *scene = model;
    for (uint32_t i = 0; i < scene->projection_count; i++)
        backend->operations->project_qkv(backend, &scene->projections[i]);
    backend->operations->attend(backend, &scene->args);
}

/* A sequence that starts past 0 shares the original's full pages. */
static struct sequence begin_sequence(struct scene *scene, uint32_t text, uint32_t first_page,
                                      uint32_t end)
{
    struct sequence sequence = scene->originals[text];
    sequence.text = text;
    sequence.position = first_page * PAGE_TOKENS;
    sequence.end = MIN(end, scene->texts[text].rows);
    for (uint32_t group = 0; group < scene->rig->backend->config.cache.group_count; group++) {
        for (uint32_t page = first_page; page < pages_for(sequence.end); page++)
            sequence.pages[group][page] = scene->free_pages[scene->pages_used++];
    }
    return sequence;
}

static void add_member(struct scene *scene, struct batch *batch, const struct sequence *sequence,
                       uint32_t slot)
{
    scene->members[batch->sequence_count++] =
        (struct batch_sequence){slot, batch->row_count, sequence->chunk, sequence->position,
                                .first_page = batch->page_count};
    uint32_t table_size = pages_for(sequence->position + sequence->chunk);
    uint32_t window = scene->settings->window;
    for (uint32_t group = 0; group < scene->rig->backend->config.cache.group_count; group++) {
        for (uint32_t page = 0; page < table_size; page++) {
            bool behind = window > 0 && (page + 1) * PAGE_TOKENS + window <= sequence->position + 1;
            scene->tables[batch->page_count++] = behind ? NO_PAGE : sequence->pages[group][page];
        }
    }
    memcpy(table_row(scene->normed, batch->row_count),
           table_row(scene->texts[sequence->text], sequence->position),
           sizeof(float) * sequence->chunk * scene->normed.columns);
    memcpy(table_row(scene->want, batch->row_count),
           table_row(scene->attended[sequence->text], sequence->position),
           sizeof(float) * sequence->chunk * scene->want.columns);
    batch->row_count += sequence->chunk;
}

/* Advances each sequence by its chunk, and returns the rows of ATTENDED. */
static struct table step(struct scene *scene, struct sequence *sequences, uint32_t count)
{
    struct batch batch = {
        .sequences = scene->members, .tokens = scene->tokens, .pages = scene->tables};
    for (uint32_t i = 0; i < count; i++) {
        struct sequence *sequence = &sequences[i];
        sequence->chunk = MIN(sequence->chunk, sequence->end - sequence->position);
        if (sequence->chunk > 0)
            add_member(scene, &batch, sequence, i);
        sequence->position += sequence->chunk;
    }
    struct table got = table_part(scene->got, 0, batch.row_count);
    if (batch.row_count > 0) {
        rig_write(scene->rig, NORMED, table_part(scene->normed, 0, batch.row_count));
        rig_step(scene->rig, &batch, (struct forward_pass){.run = run_layer, .model = scene}, NULL,
                 NULL);
        rig_read(scene->rig, ATTENDED, got);
    }
    return got;
}

/* Returns false when there was nothing left to do, or a difference that would only repeat. */
static bool step_and_compare(struct scene *scene, struct sequence *sequences, uint32_t count,
                             const char *what)
{
    char chunks[128] = "";
    for (uint32_t i = 0; i < MIN(count, MIXED_SEQUENCES); i++) {
        const struct sequence *sequence = &sequences[i];
        size_t used = strlen(chunks);
        (void)snprintf(chunks + used, sizeof chunks - used, " %u@%u",
                       MIN(sequence->chunk, sequence->end - sequence->position),
                       sequence->position);
    }
    uint32_t failures = comparisons_failed();
    struct table got = step(scene, sequences, count);
    expect_same_bits(
        scene->rig, got, scene->want,
        "attend (window %u), %s, %u sequences, rows@position%s, against a whole prefill",
        scene->settings->window, what, count, chunks);
    return got.rows > 0 && comparisons_failed() == failures;
}

/* Within two positions of the start of one of the first pages, or of a segment. */
static bool near_an_edge(uint32_t position)
{
    uint32_t period = position < 3 * PAGE_TOKENS ? PAGE_TOKENS : SEGMENT;
    return (position + 2) % period < 4;
}

static void check_original(struct scene *scene, uint32_t text)
{
    struct rig *rig = scene->rig;
    struct table normed = scene->texts[text];
    struct sequence *original = &scene->originals[text];
    *original = begin_sequence(scene, text, 0, normed.rows);
    original->chunk = normed.rows;
    struct table got = step(scene, original, 1);
    memcpy(scene->attended[text].values, got.values, sizeof(float) * got.rows * got.columns);
    expect_same_as_twin(rig, got, "attend, a whole prefill");
    if (text > 0)
        return;

    struct table queries = rig_table(rig, normed.rows, got.columns);
    rig_read(rig, QUERY, queries);
    uint32_t width = rig_width(rig, PROJECTED);
    struct expected projected = expected_new(rig, normed.rows, width, normed.rows, 1);
    struct expected attended = expected_new(rig, normed.rows, got.columns, 0, normed.rows / 5);
    struct expected query = {normed.rows, got.columns,
                             RIG_ARRAY(rig, struct estimate *, normed.rows)};
    for (uint32_t row = 0; row < normed.rows; row++) {
        const float *input = table_row(normed, row);
        reference_keys_and_values(rig, &scene->stages, input, row, projected.rows[row]);
        if (near_an_edge(row) || row + 1 == scene->settings->window ||
            row == scene->settings->window)
            attended.rows[row] = RIG_ARRAY(rig, struct estimate, got.columns);
        if (!attended.rows[row])
            continue;
        query.rows[row] = projected.rows[row];
        reference_queries(rig, &scene->stages, input, row, query.rows[row]);
        reference_attend(rig, table_row(queries, row), &projected, row, 0, &scene->args,
                         attended.rows[row]);
    }
    expect_close(rig, queries, &query, 0, "project_qkv's QUERY, a whole prefill");
    expect_close(rig, got, &attended, 0, "attend (window %u), a whole prefill of %u rows",
                 scene->settings->window, got.rows);
}

static void check_decode(struct scene *scene)
{
    struct sequence sequence = begin_sequence(scene, 0, 0, LONG_TEXT);
    bool everywhere = scene->settings->decodes_everywhere;
    do {
        sequence.chunk = 1;
        while (!everywhere && !near_an_edge(sequence.position) &&
               !near_an_edge(sequence.position + sequence.chunk))
            sequence.chunk++;
    } while (step_and_compare(scene, &sequence, 1, "alone"));
}

static void check_mixed(struct scene *scene)
{
    static const uint32_t chunks[] = {1, 1, 1, 1, 2, 3, 15, 16, 17, 63, 64, 65, 129, 400};
    struct sequence sequences[MIXED_SEQUENCES];
    for (uint32_t i = 0; i < MIXED_SEQUENCES; i++) {
        /* Of each text, one sequence reads the second half and another the first. */
        uint32_t text = i % TEXTS;
        uint32_t pages = scene->texts[text].rows / PAGE_TOKENS;
        if (i < TEXTS)
            sequences[i] = begin_sequence(scene, text, pages / 2, LONG_TEXT);
        else
            sequences[i] = begin_sequence(scene, text, 0, pages * PAGE_TOKENS / 2);
    }
    do {
        for (uint32_t i = 0; i < MIXED_SEQUENCES; i++)
            sequences[i].chunk = chunks[rng_below(&scene->rig->rng, COUNT_OF(chunks))];
    } while (step_and_compare(scene, sequences, MIXED_SEQUENCES, "mixed"));
}

/* Each sequence of the crowd joins at some page of a text, reads a few rows and then decodes. */
static void check_crowd(struct scene *scene, uint32_t count)
{
    struct rig *rig = scene->rig;
    struct sequence *sequences = RIG_ARRAY(rig, struct sequence, count);
    for (uint32_t i = 0; i < count; i++) {
        uint32_t page = rng_below(&rig->rng, scene->texts[i % TEXTS].rows / PAGE_TOKENS);
        sequences[i] = begin_sequence(scene, i % TEXTS, page, page * PAGE_TOKENS + 8);
        sequences[i].chunk = 1 + i % 3;
    }
    step_and_compare(scene, sequences, count, "a crowd joining");
    for (uint32_t i = 0; i < count; i++)
        sequences[i].chunk = 1;
    step_and_compare(scene, sequences, count, "a crowd decoding");
    step_and_compare(scene, sequences, 9, "a few decoding");
}

/* The second text turns to NaN, and most of a crowd decodes it. Theirs are the longer sequences, so
 * on a GPU the few others come to buffers that they have used. */
static void check_crowd_of_nans(struct scene *scene, uint32_t count)
{
    struct rig *rig = scene->rig;
    struct table spoiled = scene->texts[1];
    for (size_t i = 0; i < (size_t)spoiled.rows * spoiled.columns; i++)
        spoiled.values[i] = NAN;
    scene->originals[1].position = 0;
    step(scene, &scene->originals[1], 1);

    uint32_t sound = count / 10;
    uint32_t long_pages = MIN(spoiled.rows, SEGMENT) / PAGE_TOKENS;
    struct sequence *sequences = RIG_ARRAY(rig, struct sequence, count);
    for (uint32_t i = 0; i < count; i++) {
        uint32_t page = i < sound ? 0 : long_pages;
        sequences[i] = begin_sequence(scene, i >= sound, page, page * PAGE_TOKENS + 1);
        sequences[i].chunk = 1;
    }
    struct table got = table_part(step(scene, sequences, count), 0, sound);
    expect_same_bits(rig, got, scene->want, "attend (window %u), beside sequences of NaN",
                     scene->settings->window);
}

/* Its query goes where nothing reads it. */
static void add_decoy(struct scene *scene, uint32_t group, uint32_t index)
{
    struct rig *rig = scene->rig;
    const struct cache_layout *cache = &rig->backend->config.cache;
    const struct heads *heads = &cache->groups[group].heads;
    uint32_t width = (heads->query_count + 2 * heads->kv_count) * heads->size;
    struct activation_spec unread = {ACTIVATION_PLAIN, .width = width};
    scene->projections[scene->projection_count++] = (struct qkv_args){
        .input = rig->activations[NORMED],
        .projected = rig_activation(rig, unread),
        .query = rig_activation(rig, unread),
        .weights = rig_weights(rig, width, rig->shape.hidden, SELECTING)->matrix,
        .bias = rig_factors(rig, width, 0, 1)->vector,
        .cache = cache_place_of(cache, group, index),
    };
}

static void declare_projections(struct scene *scene)
{
    struct rig *rig = scene->rig;
    struct qkv_args *own = &scene->projections[scene->projection_count++];
    *own = rig_qkv_args(
        rig, rig_weights(rig, rig_width(rig, PROJECTED), rig->shape.hidden, SELECTING)->matrix);
    own->cache = scene->args.cache;
    set_head_stages(own, &scene->stages);
    if (!scene->settings->neighbours)
        return;
    add_decoy(scene, 0, 0);
    add_decoy(scene, 0, 1);
    add_decoy(scene, 1, 1);
    add_decoy(scene, 1, 2);

    struct qkv_args *borrower = &scene->projections[scene->projection_count++];
    *borrower = *own;
    borrower->weights =
        rig_weights(rig, rig_width(rig, QUERY), rig->shape.hidden, SELECTING)->matrix;
    borrower->queries_only = true;
    own->query = scene->projections[1].query;
}

/* The layer under test is the last of four, in the second half of a page's second stripe. */
static struct cache_layout among_neighbours(const struct attention_case *settings)
{
    struct heads larger = {
        .query_count = 2 * settings->kv_heads,
        .kv_count = settings->kv_heads,
        .size = 2 * settings->head_size,
        .per_kv = 2,
    };
    return (struct cache_layout){
        .group_count = 2,
        .groups = {{.window = settings->window, .heads = larger, .layer_count = 2},
                   {.window = settings->window, .layer_count = 4}},
    };
}

static void make_head_uneven(struct rig *rig, float *head, int top_exponent)
{
    const double largest_in_every_dtype = 0x1.fep15;
    uint32_t kind = rng_below(&rig->rng, 16);
    bool is_zero = kind == 0;
    bool is_tiny = kind == 1 || kind == 2;
    bool fills_its_scale = kind == 3;
    int exponent = top_exponent - (int)rng_below(&rig->rng, is_tiny ? 32 : 3);
    for (uint32_t i = 0; i < rig->shape.heads.size; i++) {
        /* Some are so far below their neighbours that they become subnormal, or 0. */
        int drop = i % 5 == 0 ? (int)rng_below(&rig->rng, 20) : 0;
        double value = is_zero ? 0 : ldexp(head[i], exponent - drop);
        double limit = fills_its_scale ? ldexp(LARGEST_E4M3, exponent - 8) : largest_in_every_dtype;
        head[i] = (float)round_as(rig->element, fmax(fmin(value, limit), -limit));
    }
}

static struct table random_text(const struct scene *scene, uint32_t length)
{
    struct rig *rig = scene->rig;
    struct table text = rig_random_rows(rig, NORMED, length);
    size_t count = scene->settings->uneven ? (size_t)text.rows * text.columns : 0;
    for (size_t first = 0; first < count; first += rig->shape.heads.size)
        make_head_uneven(rig, text.values + first, scene->settings->top_exponent);
    return text;
}

static void furnish(struct scene *scene, uint32_t length, uint32_t crowd)
{
    struct rig *rig = scene->rig;
    uint32_t rows = rig->backend->config.limits.max_rows;
    uint32_t width = rig_width(rig, ATTENDED);
    declare_projections(scene);

    /* The originals, check_decode's sequence and the mixed ones. Two crowds add a page each. */
    uint32_t sequence_pages = pages_for(length) * (TEXTS + 1 + MIXED_SEQUENCES);
    uint32_t page_count = (sequence_pages + 2 * crowd) * rig->backend->config.cache.group_count;
    rig_start(rig, page_count, NULL);
    scene->free_pages = rig_shuffled(rig, page_count);
    for (uint32_t text = 0; text < TEXTS; text++) {
        scene->texts[text] = random_text(scene, length - text * length / 3);
        scene->attended[text] = rig_table(rig, scene->texts[text].rows, width);
    }
    scene->members = RIG_ARRAY(rig, struct batch_sequence, crowd);
    scene->tables = RIG_ARRAY(rig, int32_t, (size_t)crowd * MAX_GROUPS * MAX_PAGES);
    scene->tokens = RIG_ARRAY(rig, int32_t, rows);
    scene->normed = rig_table(rig, rows, rig->shape.hidden);
    scene->got = rig_table(rig, rows, width);
    scene->want = rig_table(rig, rows, width);
}

/* About as heavy as all the other scores together, but for two that would overflow exp. */
static const struct vector *declare_sinks(struct rig *rig)
{
    uint32_t count = rig->shape.heads.query_count;
    struct factors *sinks = rig_factors(rig, count, 5, 2);
    sinks->values[1] = 200;
    if (count > 2)
        sinks->values[2] = -200;
    return sinks->vector;
}

static void check_case(const struct variant *variant, const struct attention_case *settings)
{
    bool thorough = variant->cuda || settings->thorough;
    uint32_t length = thorough ? LONG_TEXT : SHORT_TEXT;
    uint32_t crowd = thorough ? LARGE_CROWD : SMALL_CROWD;
    struct rig_config config = {
        .shape.hidden = HIDDEN,
        .shape.heads = {settings->query_heads, settings->kv_heads, settings->head_size,
                        settings->heads_per_kv, settings->head_offset},
        .cache.groups[0].window = settings->window,
        .limits = {.max_rows = LONG_TEXT, .max_sequences = crowd, .max_context = length},
    };
    if (settings->uneven) /* Room for every head of k and v to select other columns. */
        config.shape.hidden = (2 * settings->kv_heads + 1) * settings->head_size;
    if (settings->neighbours)
        config.cache = among_neighbours(settings);
    SCOPED(rig) *rig = rig_open(variant, config);
    struct scene scene = {.rig = rig, .settings = settings};
    float scale = ldexpf(1.5F / sqrtf((float)settings->head_size), -2 * settings->top_exponent);
    scene.stages = declare_head_stages(rig, settings->stages, scale);
    scene.args = rig_attend_args(rig, settings->stages.norms ? 1 : scale);
    if (settings->sinks)
        scene.args.sinks = declare_sinks(rig);
    if (settings->neighbours)
        scene.args.cache = cache_place_of(&rig->backend->config.cache, 1, 3);
    furnish(&scene, length, crowd);
    for (uint32_t text = 0; text < TEXTS; text++)
        check_original(&scene, text);
    check_decode(&scene);
    check_mixed(&scene);
    check_crowd(&scene, crowd);
    check_crowd_of_nans(&scene, crowd);
}

void check_attention(const struct variant *variant)
{
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        check_case(variant, &cases[i]);
    for (size_t i = 0; variant->fp8_pages && i < COUNT_OF(fp8_cases); i++)
        check_case(variant, &fp8_cases[i]);
}
