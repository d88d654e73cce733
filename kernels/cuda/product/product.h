/* The product kernels, and the rounding of their input to FP8. tiling.h launches a product. */
#pragma once

#include "kernels/cuda/arguments.h"
#include "kernels/cuda/divisor.h"
#include "kernels/cuda/packed/slab.h"
#include "kernels/operations.h"
#include "kernels/weight_format.h"

enum {
    FEW_PACKED_ROWS = 8,        /* The most that packed/few_rows.cuh takes. */
    MOST_STRETCH_WARPS = 16,    /* In one of its blocks. */
    MOST_SHARED_TILE_ROWS = 32, /* With shares_depth. */
    MOST_NARROW_COLUMNS = 48,
    NARROW_BLOCKS_AT_ONCE = 4,
    FEW_ROWS_THREADS = 160,  /* In few_rows.cuh: a warpgroup, and a warp that copies. */
    FP8_STRETCH_BLOCKS = 16, /* See leading_bits.cuh. */
    FOLLOWER_PIECE_BYTES = 8 << 10,
};

/* For packed weights, that of their input. */
enum product_format {
    PRODUCT_BF16,
    PRODUCT_FP16,
    PRODUCT_FP16_SUMS,
    PRODUCT_FP8,
    PRODUCT_FP8_BLOCKS,
};

enum product_output {
    OUTPUT_DENSE,     /* 16-bit rows. */
    OUTPUT_FLOATS,    /* FP32 rows, written up to a multiple of four values. */
    OUTPUT_ACTIVATED, /* f(x), tiled. */
    OUTPUT_GATED,     /* f(gate) * up, tiled. */
};

/* Clusters take turns. They run down a band of rows before moving across, so that the tiles in
 * progress at one time share most of their operands in L2. */
struct turns {
    uint32_t down;         /* Those that cover the rows. With experts, only the device knows. */
    struct divisor across; /* And the columns. */
    struct divisor in_band;
    struct divisor band_height;
    struct divisor last_band_height;
};

/* How a product is spread over the card. No field changes a bit of the result. */
struct tiling {
    uint32_t rows; /* Of one block's tile. */
    uint32_t columns;
    uint32_t cluster_rows;    /* Tiles that share their weights. */
    uint32_t cluster_columns; /* Tiles that share their input. */
    struct turns turns;
    uint32_t slot_depth; /* Blocks of the operands in one slot of the ring. */
    uint32_t slot_count;
    uint32_t slot_bytes;
    /* From one block of the depth to the next. If the kernel multiplies these out itself,
     * ptxas 13.0 can drop the upper half of an address. */
    size_t input_stride;
    size_t weights_stride;
    uint32_t pace; /* See pacer.cuh: cycles for each block of weights, or 0. */
    uint32_t prefetched_blocks;
    uint32_t follower_pieces; /* For each block to prefetch. */
    uint32_t follower_period; /* From one piece to the next, in bytes. */
    uint32_t follower_pace;
    uint32_t early_slots;     /* For few packed rows: those filled before the input is there. */
    bool runs_ahead;          /* The tensor cores get a slot before they have finished the last. */
    bool weights_leave_first; /* From L2. */
    bool holds_input;         /* All of it, and none in the ring: see few_rows.cuh. */
    bool shares_depth;        /* Two warpgroups take the stretches of a packed tile in turn. */
};

#define PASSED_TOTALS_BYTES(rows) ((rows)*64 * (uint32_t)sizeof(float))

/* A narrow tile gives the tensor cores several blocks of the depth at once, or they would mostly
 * wait. A slot that holds as many holds a multiple. */
#define BLOCKS_AT_ONCE(format, rows, columns)                                                      \
    ((rows) > 64                                         ? 1                                       \
     : (columns) <= MOST_NARROW_COLUMNS                  ? NARROW_BLOCKS_AT_ONCE                   \
     : (format) == PRODUCT_FP8_BLOCKS && (columns) <= 96 ? 2                                       \
                                                         : 1)

/* Some consecutive pairs of one expert: one tile's rows. */
struct expert_tile {
    uint32_t expert;
    uint32_t first_row;
    uint32_t end_row;
};

/* A product whose rows are pairs, sorted by expert. Routing lists its tiles in device memory. */
struct expert_work {
    const uint32_t *tile_count; /* NULL for a product with one matrix. */
    const struct expert_tile *tiles;
    bool listed_earlier; /* Not by the kernel just before, so the weights need not wait. */
    size_t expert_bytes;
    uint32_t expert_scales;
    uint32_t expert_biases;
    uint32_t tile_rows;
    uint32_t most_tiles; /* If each has all the batch's rows. Otherwise 0. */
    /* For choosing a tiling. */
    uint32_t usual_experts;
    uint32_t usual_tiles;
};

/* 16-bit, dense, with a column for each row of the weights. */
struct addend {
    const char *bytes; /* NULL if there is none. */
    uint32_t columns;  /* Even. */
    /* Optional. The kernels that make the addend may then still run: the input is there once the
     * word holds the ticket. */
    const uint32_t *signal;
    uint32_t ticket;
};

/* The weights that the next product will read. */
struct follower {
    const char *bytes;
    size_t size; /* 0 if they are not known. */
};

struct product_launch {
    enum product_format format;
    uint32_t row_count; /* With experts, the most that one can have. */
    uint32_t depth;     /* In blocks. */
    struct tiled input;
    struct tiled weights;
    struct packing packing;
    const float *input_scales;  /* [rows], or [rows, depth] with blocks. */
    const float *weight_scales; /* [stored rows], or [stored rows / FP8_BLOCK_ROWS, depth]. */
    const float *bias;
    struct addend addend;
    enum product_output output_kind;
    char *output;
    uint32_t output_stride; /* Values in a dense row, or rows in a tiled block. */
    uint32_t output_count;
    bool half;
    enum nonlinearity nonlinearity;
    float limit;
    bool sweeps_cache; /* The weights displace what L2 holds, though they are read only once. */
    bool drops_input;  /* The 16-bit one, if it has to be quantized first. */
    /* A companion has the same input as the product just before it, and runs beside it on the
     * processors that that leaves. */
    bool has_companion;
    bool is_companion;
    struct follower follower;
    struct expert_work experts;
    struct tiling tiling;
};

/* The rows of the weights that are multiplied. Only a tiled output needs all their padding. */
HOST_AND_DEVICE static inline uint32_t product_columns(const struct product_launch *product)
{
    bool is_tiled =
        product->output_kind == OUTPUT_ACTIVATED || product->output_kind == OUTPUT_GATED;
    return is_tiled ? product->weights.row_count : ROUND_UP(product->output_count, 16);
}

/* Of one block of the depth. */
static inline size_t weight_block_bytes(const struct packing *packing, size_t rows)
{
    return packing->kind == NOT_PACKED ? rows * BLOCK_BYTES
                                       : rows / BAND_ROWS * packing->slab_bytes;
}

struct product_kernel {
    uint32_t rows;
    uint32_t columns;
    uint32_t threads;
    const void *function; /* NULL ends a list. */
    bool shares_depth;
    uint32_t patch_rows; /* What one warp of portable.cuh sums. Otherwise 0. */
    uint32_t patch_columns;
    const void *for_few_rows; /* The same tile by few_rows.cuh, or NULL. */
};

C_LINKAGE const struct product_kernel *bf16_product_kernels(bool hopper, bool experts);
C_LINKAGE const struct product_kernel *fp16_product_kernels(bool hopper, bool experts);
C_LINKAGE const struct product_kernel *fp16_sums_product_kernels(bool hopper, bool experts);
C_LINKAGE const struct product_kernel *fp8_product_kernels(bool experts);
C_LINKAGE const struct product_kernel *fp8_blocks_product_kernels(bool experts);
/* These serve experts too. The first of each list is for few rows. */
C_LINKAGE const struct product_kernel *int4_product_kernels(bool hopper, bool half);
C_LINKAGE const struct product_kernel *symmetric_product_kernels(bool hopper);
C_LINKAGE const struct product_kernel *mxfp4_product_kernels(bool hopper, bool half);
C_LINKAGE const struct product_kernel *nvfp4_product_kernels(bool hopper, bool half);
C_LINKAGE const struct product_kernel *expanded_fp8_product_kernels(bool half);

struct quantize_launch {
    uint32_t row_count;
    uint32_t columns;
    bool half;
    bool in_blocks; /* A scale for each FP8_BLOCK_COLUMNS of a row. */
    bool drops_input;
    struct tiled input;
    struct tiled output;
    float *scales;
};

C_LINKAGE void launch_quantize(struct queue *, const struct quantize_launch *);
