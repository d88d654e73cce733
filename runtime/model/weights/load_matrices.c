#include <pthread.h>

#include "base/arithmetic.h"
#include "runtime/model/weights/chunk.h"
#include "runtime/model/weights/loader.h"

/* The lanes' threads take chunks in order, so that together they read each file forwards. */
struct loader {
    const struct weights *weights;
    struct backend *backend;
    const struct load_progress *progress;
    uint64_t total_bytes;

    pthread_mutex_t lock; /* Guards the rest. */
    uint32_t module;
    uint32_t expert;
    uint32_t piece;
    struct piece rest; /* What no lane has taken of that piece, once its tensors have been found. */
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
};

static void pass_piece(struct loader *loader, const struct module *module)
{
    if (++loader->piece < module->piece_count)
        return;
    loader->piece = 0;
    loader->matrix_row = 0;
    if (++loader->expert < matrix_copies(&module->spec))
        return;
    loader->expert = 0;
    loader->module++;
}

/* Returns a piece of the first `count` rows, and leaves the others. */
static struct piece split_off(struct piece *rest, uint32_t count)
{
    struct piece first = *rest;
    first.area.rows.count = count;
    rest->area.rows.first += count * rest->area.row_step;
    rest->area.rows.count -= count;
    rest->repeated_rows -= MIN(rest->repeated_rows, count);
    return first;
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
    struct piece *rest = &loader->rest;
    if (rest->area.rows.count == 0 &&
        !piece_find(module, loader->expert, loader->piece, weights->source, rest, loader->err)) {
        loader->failed = true;
        return false;
    }
    uint32_t count = MIN(chunk_most_rows(module, rest), rest->area.rows.count);
    *chunk = (struct chunk){module, split_off(rest, count), loader->expert, loader->matrix_row};
    loader->matrix_row += count;
    if (rest->area.rows.count == 0)
        pass_piece(loader, module);
    return true;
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
        bool loaded = chunk_load(&chunk, loader->backend, lane->index, &lane->hash, &err);
        pthread_mutex_lock(&loader->lock);

        if (loaded) {
            uint64_t row_bytes = module_matrix_bytes(chunk.module) /
                                 matrix_copies(&chunk.module->spec) / chunk.module->spec.rows;
            loader->done_bytes += chunk.piece.area.rows.count * row_bytes;
            load_progress_report(loader->progress, loader->done_bytes, loader->total_bytes);
        } else if (!loader->failed) {
            loader->failed = true;
            *loader->err = err;
        }
    }
    pthread_mutex_unlock(&loader->lock);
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
