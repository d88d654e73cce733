/* Chooses how to spread a product over the card. Every choice gives the same bits. */
#pragma once

#include "kernels/cuda/product/product.h"

enum {
    FEW_ROWS = 32,
    MEMORY_BOUND_ROWS = 64,    /* A product of no more rows keeps device memory busy throughout. */
    MOST_CACHED_ROWS = 2560,   /* Of a product's input, that L2 usually holds. */
    NEIGHBOUR_BYTES = 4 << 10, /* Of shared memory, left for the small kernels that overlap. */
};

static inline uint32_t product_shared_bytes(const struct card *card)
{
    return card->shared_bytes - (card->hopper ? NEIGHBOUR_BYTES : 0);
}

static inline bool is_packed(const struct product_launch *product)
{
    return product->packing.kind != NOT_PACKED;
}

static inline bool has_experts(const struct product_launch *product)
{
    return product->experts.tile_count != NULL;
}

/* Blocks of scales add up each block's sums before they begin the next. */
static inline bool can_run_ahead(const struct card *card, const struct product_launch *product)
{
    return card->hopper && product->format != PRODUCT_FP8_BLOCKS;
}

/* While memory sets the pace, a slot is better refilled at once. */
static inline bool runs_ahead(const struct card *card, const struct product_launch *product)
{
    uint32_t rows = has_experts(product) ? product->experts.tile_rows : product->row_count;
    return can_run_ahead(card, product) && rows > MEMORY_BOUND_ROWS;
}

struct tiling_choice {
    const struct product_kernel *kernel;
    uint32_t cluster_rows;
    uint32_t cluster_columns;
};

/* What a choice comes to for one product. */
struct spread {
    uint32_t input_bytes; /* Of one block of a tile's depth. */
    uint32_t weight_bytes;
    uint32_t down; /* Clusters that cover the rows. */
    uint32_t across;
    uint32_t waves;
    uint32_t blocks;
};

/* For its format and packing. */
const struct product_kernel *product_kernels(const struct card *card,
                                             const struct product_launch *product, bool experts);
/* Must come before any choice: without it, none has a cluster. */
void count_product_clusters(struct queue *queue);
/* Loads all of a format's kernels, so that no step has to. */
void load_product_kernels(struct queue *queue, const struct product_launch *product, bool experts);

struct spread spread_of(const struct card *card, const struct product_launch *product,
                        const struct tiling_choice *choice);
bool tiling_suits(const struct card *card, const struct product_launch *product,
                  const struct tiling_choice *choice);
struct tiling_choice choose_tiling(const struct card *card, const struct product_launch *product);
void launch_product(struct queue *queue, const struct product_launch *product,
                    const struct tiling_choice *choice);
