/* The product kernels, and the rounding of their input to FP8. tiling.h launches a product. */
#pragma once

#include "kernels/cuda/arguments.h"
#include "kernels/operations.h"

enum product_format {
    PRODUCT_BF16,
    PRODUCT_FP16,
    PRODUCT_FP16_SUMS,
    PRODUCT_FP8,
};

enum product_output {
    OUTPUT_DENSE,     /* 16-bit rows. */
    OUTPUT_FLOATS,    /* FP32 rows, written up to a multiple of four values. */
    OUTPUT_ACTIVATED, /* f(x), tiled. */
    OUTPUT_GATED,     /* f(gate) * up, tiled. */
};

/* How a product is spread over the card. No field changes a bit of the result. */
struct tiling {
    uint32_t rows; /* Of one block's tile. */
    uint32_t columns;
    uint32_t cluster_rows;    /* Tiles that share their weights. */
    uint32_t cluster_columns; /* Tiles that share their input. */
    uint32_t slot_depth;      /* Blocks of the operands in one slot of the ring. */
    uint32_t slot_count;
    bool runs_ahead; /* The tensor cores get a slot before they have finished the last. */
};

struct product_launch {
    enum product_format format;
    uint32_t row_count;
    uint32_t depth; /* In blocks. */
    struct tiled input;
    struct tiled weights;
    const float *input_scales;
    const float *weight_scales;
    const float *bias;
    enum product_output output_kind;
    char *output;
    uint32_t output_stride; /* Values in a dense row, or rows in a tiled block. */
    uint32_t output_count;
    bool half;
    enum nonlinearity nonlinearity;
    bool sweeps_cache; /* The weights displace what L2 holds, though they are read only once. */
    struct tiling tiling;
};

struct product_kernel {
    uint32_t rows;
    uint32_t columns;
    uint32_t threads;
    const void *function; /* NULL ends a list. */
};

C_LINKAGE const struct product_kernel *bf16_product_kernels(bool hopper);
C_LINKAGE const struct product_kernel *fp16_product_kernels(bool hopper);
C_LINKAGE const struct product_kernel *fp16_sums_product_kernels(bool hopper);
C_LINKAGE const struct product_kernel *fp8_product_kernels(void);

struct quantize_launch {
    uint32_t row_count;
    uint32_t columns;
    bool half;
    struct tiled input;
    struct tiled output;
    float *scales;
};

C_LINKAGE void launch_quantize(struct queue *, const struct quantize_launch *);
