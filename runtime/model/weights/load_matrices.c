#include <pthread.h>
#include <string.h>

#include "base/arithmetic.h"
#include "runtime/model/weights/loader.h"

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
    struct content_hash hash;
    void *untransposed; /* LOAD_LANE_BYTES, once needed. */
};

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
    size_t row_bytes = piece->columns.count * element_bytes(piece->weight->element);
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
        loader->piece = 0;
        loader->matrix_row = 0;
        loader->module++;
    }
    return true;
}

static bool read_rectangle(const struct tensor *tensor, struct range rows, struct range columns,
                           void *packed, struct error *err)
{
    size_t size = element_bytes(tensor->element);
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
              element_bytes(piece->weight->element));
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

/* The bytes have just been read, so they are still in the processor's cache. */
static void hash_chunk(struct lane *lane, const struct chunk *chunk, const void *values,
                       const float *scales)
{
    const struct piece *piece = chunk->piece;
    size_t rows = chunk->stored_rows.count;
    struct content_place place = {
        .module = (uint32_t)(chunk->module - lane->loader->weights->modules),
        .first_row = chunk->matrix_row,
        .kind = CONTENT_VALUES,
    };
    content_hash_add(&lane->hash, place, values,
                     rows * piece->columns.count * element_bytes(piece->weight->element));
    place.kind = CONTENT_SCALES;
    if (piece->scale)
        content_hash_add(&lane->hash, place, scales, rows * sizeof *scales);
}

static bool load_chunk(struct lane *lane, const struct chunk *chunk, struct error *err)
{
    struct backend *backend = lane->loader->backend;
    const struct piece *piece = chunk->piece;
    float scales[MAX_CHUNK_ROWS];
    if (piece->scale && !read_scales(piece->scale, chunk->stored_rows, scales, err))
        return false;
    void *staging = backend->calls->staging(backend, lane->index);
    if (!read_rows(lane, chunk, staging, err))
        return false;
    hash_chunk(lane, chunk, staging, scales);

    struct matrix_rows rows = {
        .lane = lane->index,
        .first = chunk->matrix_row,
        .count = chunk->stored_rows.count,
        .element = piece->weight->element,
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
            load_progress_report(loader->progress, loader->done_bytes, loader->total_bytes);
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
                   const struct load_progress *progress, struct content_hash *hash,
                   struct error *err)
{
    struct loader loader = {
        .weights = weights,
        .backend = backend,
        .progress = progress,
        .total_bytes = weights_matrix_bytes(weights),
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
    for (uint32_t i = 0; i < started; i++)
        content_hash_merge(hash, lanes[i].hash);
    return !loader.failed;
}
