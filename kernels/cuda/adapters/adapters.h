/* The two kernels of project_adapters, and the tiles in which they take a batch's rows. */
#pragma once

#include "base/arithmetic.h"
#include "kernels/adapter.h"
#include "kernels/cuda/arguments.h"
#include "kernels/step.h"

enum {
    ADAPTER_TILE_ROWS = 16,
    ADAPTER_STRETCH = 1024, /* Of a matrix's columns, which one block sums. */
};

/* Rows from anywhere in the batch that have one adapter, or none. */
struct adapter_tile {
    uint32_t slot;
    uint32_t row_count; /* 0 in a tile that is not needed. */
    uint32_t rows[ADAPTER_TILE_ROWS];
};

static inline uint32_t most_adapter_tiles(const struct step_limits *limits, uint32_t row_count)
{
    if (limits->adapter_slots == 0)
        return 0;
    return MIN(row_count, 1 + limits->adapter_slots + row_count / ADAPTER_TILE_ROWS);
}

/* Fills all `tile_count` tiles with the batch's rows or, as keep_outputs numbers them, its outputs.
 */
void list_adapter_tiles(const struct batch *batch, bool only_outputs, struct adapter_tile *tiles,
                        uint32_t tile_count);

struct adapter_part {
    float scale;
    uint32_t rank;
};

/* Each array has the slots one after another, from slot 1, as adapter_weights has one. */
struct stored_adapters {
    struct adapter_store_spec spec;
    char *a;
    char *b;
    struct adapter_part *parts; /* [slots, MAX_ADAPTER_PARTS] */
};

/* What the first kernel leaves for each row. */
static inline size_t adapter_row_sums(const struct adapter_store_spec *spec)
{
    return (size_t)DIVIDE_UP(spec->columns, ADAPTER_STRETCH) * adapter_low_width(spec);
}

struct adapters_launch {
    uint32_t tile_count;
    const struct adapter_tile *tiles;
    bool half;
    struct stored_adapters store;
    struct tiled input;
    float *sums; /* [rows, stretches, parts, rank] */
    char *addend;
    uint32_t addend_columns;
    uint32_t *signal; /* Gets the ticket as soon as the input is there. */
    uint32_t ticket;
    uint32_t block_outputs; /* Set by the launch. */
};

C_LINKAGE void launch_adapters(struct queue *, const struct adapters_launch *);
