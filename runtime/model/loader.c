#include "runtime/model/loader.h"

#include <pthread.h>
#include <string.h>

#include "base/arithmetic.h"
#include "base/rng.h"
#include "runtime/model/stored_values.h"

enum {
    MAX_CHUNK_ROWS = 8192
};

/* As many of a piece's rows as fit a lane. */
struct chunk {
    const struct module *module;
    const struct piece *piece;
    struct range stored_rows;
    uint32_t matrix_row;
};

/* The lanes' threads take chunks in order, so that together they read each file forwards. */
struct loader {
    const struct weights *weights;
    struct backend *backend;
    const struct load_progress *progress;
    uint64_t total_bytes;

    pthread_mutex_t lock; /* Guards the rest. */
    uint32_t module;
    uint32_t piece;
    uint32_t piece_row;
    uint32_t matrix_row;
    uint64_t done_bytes;
    bool failed;
    struct error *err;
};

struct lane {
    struct loader *loader;
    uint32_t index;
    pthread_t thread;
    void *untransposed; /* LOAD_LANE_BYTES, once needed. */
};

static uint64_t all_matrix_bytes(const struct weights *weights)
{
    uint64_t bytes = 0;
    for (uint32_t i = 0; i < weights->module_count; i++)
        bytes += module_matrix_bytes(&weights->modules[i]);
    return bytes;
}

static void report(const struct load_progress *progress, uint64_t done_bytes, uint64_t total_bytes)
{
    if (progress)
        progress->report(progress->context, done_bytes, total_bytes);
}

/* The caller holds the lock. */
static bool take_chunk(struct loader *loader, struct chunk *chunk)
{
    const struct weights *weights = loader->weights;
    while (loader->module < weights->module_count && !weights->modules[loader->module].matrix)
        loader->module++;
    if (loader->failed || loader->module == weights->module_count)
        return false;

    const struct module *module = &weights->modules[loader->module];
    const struct piece *piece = &module->pieces[loader->piece];
    size_t row_bytes = piece->columns.count * dtype_size(piece->weight->dtype);
    uint32_t room = (uint32_t)MIN(LOAD_LANE_BYTES / row_bytes, MAX_CHUNK_ROWS);
    uint32_t count = MIN(room, piece->rows.count - loader->piece_row);
    *chunk = (struct chunk){
        .module = module,
        .piece = piece,
        .stored_rows = {piece->rows.first + loader->piece_row, count},
        .matrix_row = loader->matrix_row,
    };

    loader->matrix_row += count;
    loader->piece_row += count;
    if (loader->piece_row == piece->rows.count) {
        loader->piece_row = 0;
        loader->piece++;
    }
    if (loader->piece == module->piece_count) {
        loader->piece = loader->matrix_row = 0;
        loader->module++;
    }
    return true;
}

static bool read_rectangle(const struct tensor *tensor, struct range rows, struct range columns,
                           void *packed, struct error *err)
{
    size_t size = dtype_size(tensor->dtype);
    struct byte_runs runs = {
        .offset = (rows.first * tensor->shape[1] + columns.first) * size,
        .length = columns.count * size,
        .stride = tensor->shape[1] * size,
        .count = rows.count,
    };
    return tensor_read(tensor, runs, packed, err);
}

/* `to` is [rows, columns]. In strips, so that both sides stay in the cache. */
static inline void transpose(const char *from, char *to, size_t rows, size_t columns, size_t size)
{
    enum {
        STRIP = 16
    };
    for (size_t strip = 0; strip < columns; strip += STRIP) {
        for (size_t row = 0; row < rows; row++) {
            for (size_t column = strip; column < MIN(strip + STRIP, columns); column++)
                memcpy(to + (row * columns + column) * size, from + (column * rows + row) * size,
                       size);
        }
    }
}

static bool read_rows(struct lane *lane, const struct chunk *chunk, void *staging,
                      struct error *err)
{
    const struct piece *piece = chunk->piece;
    if (!chunk->module->transposed)
        return read_rectangle(piece->weight, chunk->stored_rows, piece->columns, staging, err);

    if (!lane->untransposed)
        lane->untransposed = malloc(LOAD_LANE_BYTES);
    if (!lane->untransposed)
        return error_out_of_memory(err);
    if (!read_rectangle(piece->weight, piece->columns, chunk->stored_rows, lane->untransposed, err))
        return false;
    transpose(lane->untransposed, staging, chunk->stored_rows.count, piece->columns.count,
              dtype_size(piece->weight->dtype));
    return true;
}

static bool read_scales(const struct tensor *scale, struct range rows, float *scales,
                        struct error *err)
{
    if (scale->elements > 1)
        return tensor_read_floats(scale, rows.first, rows.count, scales, err);
    if (!tensor_read_floats(scale, 0, 1, scales, err))
        return false;
    for (uint32_t row = 1; row < rows.count; row++)
        scales[row] = scales[0];
    return true;
}

static bool load_chunk(struct lane *lane, const struct chunk *chunk, struct error *err)
{
    struct backend *backend = lane->loader->backend;
    const struct piece *piece = chunk->piece;
    float scales[MAX_CHUNK_ROWS];
    if (piece->scale && !read_scales(piece->scale, chunk->stored_rows, scales, err))
        return false;
    if (!read_rows(lane, chunk, backend->calls->staging(backend, lane->index), err))
        return false;

    struct matrix_rows rows = {
        .lane = lane->index,
        .first = chunk->matrix_row,
        .count = chunk->stored_rows.count,
        .dtype = piece->weight->dtype,
        .scales = piece->scale ? scales : NULL,
    };
    return backend->calls->write_rows(backend, chunk->module->matrix, &rows, err);
}

static void *run_lane(void *argument)
{
    struct lane *lane = argument;
    struct loader *loader = lane->loader;
    struct chunk chunk;
    struct error err;

    pthread_mutex_lock(&loader->lock);
    while (take_chunk(loader, &chunk)) {
        pthread_mutex_unlock(&loader->lock);
        bool loaded = load_chunk(lane, &chunk, &err);
        pthread_mutex_lock(&loader->lock);

        if (loaded) {
            uint64_t row_bytes = module_matrix_bytes(chunk.module) / chunk.module->spec.rows;
            loader->done_bytes += chunk.stored_rows.count * row_bytes;
            report(loader->progress, loader->done_bytes, loader->total_bytes);
        } else if (!loader->failed) {
            loader->failed = true;
            *loader->err = err;
        }
    }
    pthread_mutex_unlock(&loader->lock);
    free(lane->untransposed);
    return NULL;
}

bool load_matrices(const struct weights *weights, struct backend *backend,
                   const struct load_progress *progress, struct error *err)
{
    struct loader loader = {
        .weights = weights,
        .backend = backend,
        .progress = progress,
        .total_bytes = all_matrix_bytes(weights),
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .err = err,
    };
    struct lane lanes[LOAD_LANES];
    for (uint32_t i = 0; i < LOAD_LANES; i++)
        lanes[i] = (struct lane){.loader = &loader, .index = i};

    /* This thread drives lane 0, so a thread that cannot start only makes loading slower. */
    uint32_t started = 1;
    while (started < LOAD_LANES &&
           pthread_create(&lanes[started].thread, NULL, run_lane, &lanes[started]) == 0)
        started++;
    run_lane(&lanes[0]);
    for (uint32_t i = 1; i < started; i++)
        pthread_join(lanes[i].thread, NULL);
    return !loader.failed;
}

static uint64_t seed_of(const char *name)
{
    uint64_t seed = 0;
    for (; *name; name++)
        seed = rng_mix(seed ^ (uint8_t)*name);
    return seed;
}

bool randomize_matrices(const struct weights *weights, struct backend *backend,
                        const struct load_progress *progress, struct error *err)
{
    uint64_t total_bytes = all_matrix_bytes(weights);
    uint64_t done_bytes = 0;
    for (uint32_t i = 0; i < weights->module_count; i++) {
        const struct module *module = &weights->modules[i];
        if (!module->matrix)
            continue;
        struct random_rows rows = {.deviation = weights->architecture->dummy_deviation};
        for (uint32_t p = 0; p < module->piece_count; p++, rows.first += rows.count) {
            const struct piece *piece = &module->pieces[p];
            rows.count = piece->rows.count;
            rows.noise_row = piece->rows.first;
            rows.noise_column = piece->columns.first;
            rows.seed = seed_of(piece->name);
            if (!backend->calls->randomize_rows(backend, module->matrix, &rows, err))
                return false;
        }
        done_bytes += module_matrix_bytes(module);
        report(progress, done_bytes, total_bytes);
    }
    return true;
}

static bool read_gains(const struct weights *weights, const struct piece *piece, float *gains,
                       struct error *err)
{
    if (piece->weight && !tensor_read_floats(piece->weight, 0, piece->rows.count, gains, err))
        return false;
    if (!piece->weight || weights->architecture->family->gains_less_one) {
        for (uint32_t i = 0; i < piece->rows.count; i++)
            gains[i] += 1;
    }
    return true;
}

static bool read_biases(const struct module *module, float *biases, struct error *err)
{
    for (uint32_t i = 0; i < module->piece_count; i++) {
        const struct piece *piece = &module->pieces[i];
        if (piece->bias &&
            !tensor_read_floats(piece->bias, piece->rows.first, piece->rows.count, biases, err))
            return false;
        biases += piece->rows.count;
    }
    return true;
}

static bool load_module_vectors(const struct weights *weights, const struct module *module,
                                struct backend *backend, struct error *err)
{
    if (!module->gain && !module->bias)
        return true;
    SCOPED_MEMORY float *gains = calloc(module->spec.rows, sizeof *gains);
    SCOPED_MEMORY float *biases = calloc(module->spec.rows, sizeof *biases);
    if (!gains || !biases)
        return error_out_of_memory(err);

    if (module->gain && !(read_gains(weights, &module->pieces[0], gains, err) &&
                          backend->calls->write_vector(backend, module->gain, gains, err)))
        return false;
    return !module->bias || (read_biases(module, biases, err) &&
                             backend->calls->write_vector(backend, module->bias, biases, err));
}

static bool load_rotation(const struct rotation *rotation, struct vector *vector,
                          struct backend *backend, struct error *err)
{
    uint32_t context = backend->config.max_context;
    SCOPED_MEMORY float *table = malloc((size_t)context * rotation->size * sizeof *table);
    if (!table)
        return error_out_of_memory(err);
    rotation_fill_table(rotation, context, table);
    return backend->calls->write_vector(backend, vector, table, err);
}

bool load_vectors(const struct weights *weights, struct backend *backend, struct error *err)
{
    for (uint32_t i = 0; i < weights->module_count; i++) {
        if (!load_module_vectors(weights, &weights->modules[i], backend, err))
            return false;
    }
    for (int kind = 0; kind < LAYER_KINDS; kind++) {
        const struct rotation *rotation = &weights->architecture->rotations[kind];
        struct vector *vector = weights->rotations[kind];
        if (vector && !load_rotation(rotation, vector, backend, err))
            return false;
    }
    return true;
}
