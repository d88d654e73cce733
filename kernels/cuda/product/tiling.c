#include "kernels/cuda/product/tiling.h"

#include <math.h>

#include "base/arithmetic.h"

/* Fitted to tests/benchmarks/tiling_sweep on Hopper. */
enum {
    LONE_WARPGROUP_CYCLES = 100, /* Lost for each block, unless it runs ahead. */
    PAIR_CYCLES = 40,            /* Lost by two warpgroups that do. */
    EXPANDING_CYCLES = 100,      /* For a warp and a slab. */
    LONE_EXPANDER_CYCLES = 75,
    FEWEST_SLAB_CYCLES = 52,
    PATCH_SUMS_PER_CYCLE = 20, /* For one block of the depth, on the portable path. */
    SHARED_BYTES_PER_CYCLE = 128,
    PROCESSOR_BYTES_PER_CYCLE = 80,
    L2_BYTES_PER_CYCLE = 5000,
    MEMORY_BYTES_PER_CYCLE = 2400,
    OUTPUTS_PER_CYCLE = 4,
};

enum {
    FEWEST_ROWS_IN_CLUSTERS = 5, /* Sharing less input saves less than a cluster costs. */
    MOST_ROWS_IN_WIDE_CLUSTERS = 512,
};

static const struct product_kernel *packed_kernels(const struct card *card,
                                                   const struct product_launch *product)
{
    switch (product->packing.kind) {
    case PACKED_INT4:
        return int4_product_kernels(card->hopper, product->half);
    case PACKED_SYMMETRIC:
        return symmetric_product_kernels(card->hopper);
    case PACKED_MXFP4:
        return mxfp4_product_kernels(card->hopper, product->half);
    case PACKED_NVFP4:
        return nvfp4_product_kernels(card->hopper, product->half);
    default:
        return expanded_fp8_product_kernels(product->half);
    }
}

const struct product_kernel *product_kernels(const struct card *card,
                                             const struct product_launch *product, bool experts)
{
    if (is_packed(product))
        return packed_kernels(card, product);
    switch (product->format) {
    case PRODUCT_FP16:
        return fp16_product_kernels(card->hopper, experts);
    case PRODUCT_FP16_SUMS:
        return fp16_sums_product_kernels(card->hopper, experts);
    case PRODUCT_FP8:
        return fp8_product_kernels(experts);
    case PRODUCT_FP8_BLOCKS:
        return fp8_blocks_product_kernels(experts);
    default:
        return bf16_product_kernels(card->hopper, experts);
    }
}

void count_product_clusters(struct queue *queue)
{
    queue_count_clusters(queue, bf16_product_kernels(queue->card.hopper, false)->function);
}

void load_product_kernels(struct queue *queue, const struct product_launch *product, bool experts)
{
    const struct product_kernel *kernel = product_kernels(&queue->card, product, experts);
    for (; kernel->function; kernel++) {
        queue_launch(queue, &(struct launch){.name = "product", .kernel = kernel->function}, NULL);
        if (kernel->for_few_rows)
            queue_launch(queue, &(struct launch){.name = "product", .kernel = kernel->for_few_rows},
                         NULL);
    }
}

struct spread spread_of(const struct card *card, const struct product_launch *product,
                        const struct tiling_choice *choice)
{
    const struct product_kernel *kernel = choice->kernel;
    uint32_t cluster = choice->cluster_rows * choice->cluster_columns;
    uint32_t down = DIVIDE_UP(product->row_count, kernel->rows * choice->cluster_rows);
    if (has_experts(product))
        down = product->experts.usual_tiles;
    uint32_t across =
        DIVIDE_UP(product_columns(product), kernel->columns * choice->cluster_columns);
    uint32_t waves = DIVIDE_UP(down * across, card->clusters[cluster]);
    return (struct spread){
        .input_bytes = MIN(kernel->rows, ROUND_UP(product->row_count, SWIZZLE_ROWS)) * BLOCK_BYTES,
        .weight_bytes = (uint32_t)weight_block_bytes(&product->packing, kernel->columns),
        .down = down,
        .across = across,
        .waves = waves,
        .blocks = DIVIDE_UP(down * across, waves) * cluster,
    };
}

bool tiling_suits(const struct card *card, const struct product_launch *product,
                  const struct tiling_choice *choice)
{
    const struct product_kernel *kernel = choice->kernel;
    uint32_t cluster = choice->cluster_rows * choice->cluster_columns;
    if (product->output_kind == OUTPUT_GATED &&
        (kernel->columns % 32 || kernel->patch_columns % 32))
        return false;
    if (has_experts(product))
        return cluster == 1 && kernel->rows == product->experts.tile_rows && !kernel->shares_depth;
    if (is_packed(product))
        return kernel->rows > FEW_PACKED_ROWS && choice->cluster_rows == 1 && cluster <= 2 &&
               card->clusters[cluster] > 0 &&
               (!kernel->shares_depth || spread_of(card, product, choice).waves == 1);
    if (kernel->rows * choice->cluster_rows > ROUND_UP(product->row_count, 64) + 64 ||
        (kernel->rows * choice->cluster_rows > 64 && product->row_count <= 64))
        return false;
    return card->clusters[cluster] > 0;
}

/* For one block of the depth. */
static double tensor_cycles(const struct product_kernel *kernel, bool ahead)
{
    double warpgroup = MAX(2.0 * kernel->columns, 64.0 + kernel->columns);
    if (kernel->rows > 64)
        return 2 * warpgroup + (ahead ? PAIR_CYCLES : 0);
    return warpgroup + (ahead ? 0 : LONE_WARPGROUP_CYCLES);
}

/* Shared memory takes in each block, and gives each warp its patch's operands. */
static double patch_cycles(const struct product_kernel *kernel, uint32_t row_count)
{
    uint32_t rows = MIN(kernel->rows, ROUND_UP(row_count, kernel->patch_rows));
    uint32_t warps = rows / kernel->patch_rows * (kernel->columns / kernel->patch_columns);
    uint32_t lines = rows + kernel->columns + warps * (kernel->patch_rows + kernel->patch_columns);
    return MAX((double)rows * kernel->columns / PATCH_SUMS_PER_CYCLE,
               (double)lines * BLOCK_BYTES / SHARED_BYTES_PER_CYCLE);
}

/* Expanding hardly overlaps with the tensor cores' work, and a lone warpgroup also waits for
 * itself. */
static double packed_cycles(const struct product_kernel *kernel)
{
    double warpgroup = MAX(2.0 * kernel->rows, FEWEST_SLAB_CYCLES) + EXPANDING_CYCLES;
    if (kernel->columns > 64)
        return 2 * warpgroup;
    return warpgroup + (kernel->shares_depth ? 0 : LONE_EXPANDER_CYCLES);
}

static double summing_cycles(const struct card *card, const struct product_launch *product,
                             const struct product_kernel *kernel)
{
    if (is_packed(product))
        return packed_cycles(kernel);
    if (kernel->patch_rows > 0)
        return patch_cycles(kernel, product->row_count);
    return tensor_cycles(kernel, runs_ahead(card, product));
}

/* Near the largest of the values, unless another comes close to it. */
static double soft_maximum(const double *values, size_t count)
{
    double fourth_powers = 0;
    for (size_t i = 0; i < count; i++)
        fourth_powers += values[i] * values[i] * values[i] * values[i];
    return sqrt(sqrt(fourth_powers));
}

/* The tensor cores, a processor's intake, L2 and device memory each set a pace for one block of the
 * depth. The slowest counts most, but the others are not free. */
static double estimate_cycles(const struct card *card, const struct product_launch *product,
                              const struct tiling_choice *choice)
{
    const struct product_kernel *kernel = choice->kernel;
    struct spread spread = spread_of(card, product, choice);
    double tensor = summing_cycles(card, product, kernel);
    double intake = (double)(spread.input_bytes + spread.weight_bytes) / PROCESSOR_BYTES_PER_CYCLE;
    double fetched = (double)spread.input_bytes / choice->cluster_columns +
                     (double)spread.weight_bytes / choice->cluster_rows;
    double cache = spread.blocks * fetched / L2_BYTES_PER_CYCLE;
    size_t weight_rows =
        (size_t)product->weights.row_count * MAX(product->experts.usual_experts, 1);
    double memory = (double)weight_block_bytes(&product->packing, weight_rows) / spread.waves /
                    MEMORY_BYTES_PER_CYCLE;
    const double paces[] = {tensor, intake, cache, memory};
    double block = soft_maximum(paces, COUNT_OF(paces));
    double epilogue = (double)kernel->rows * kernel->columns / OUTPUTS_PER_CYCLE;
    return spread.waves * (product->depth * block + epilogue);
}

/* The estimate does not see that wide clusters start slowly, and that their blocks wait for each
 * other. These are the cases in which the sweep shows them to gain. */
static bool cluster_pays(const struct card *card, const struct product_launch *product,
                         const struct tiling_choice *choice)
{
    uint32_t cluster = choice->cluster_rows * choice->cluster_columns;
    if (product->row_count < FEWEST_ROWS_IN_CLUSTERS && !is_packed(product))
        return cluster == 1;
    if (cluster <= 2)
        return true;
    if (product->row_count <= FEW_ROWS || product->row_count > MOST_ROWS_IN_WIDE_CLUSTERS)
        return false;
    return runs_ahead(card, product) ? choice->cluster_rows > 1 : cluster == 4;
}

struct tiling_choice choose_tiling(const struct card *card, const struct product_launch *product)
{
    static const uint32_t clusters[][2] = {{1, 1}, {1, 2}, {2, 1}, {2, 2}, {1, 4}, {4, 2}, {2, 4}};
    struct tiling_choice best = {0};
    double least = INFINITY;
    const struct product_kernel *kernel = product_kernels(card, product, has_experts(product));
    for (; kernel->function; kernel++) {
        for (size_t i = 0; i < COUNT_OF(clusters); i++) {
            struct tiling_choice choice = {kernel, clusters[i][0], clusters[i][1]};
            if (!tiling_suits(card, product, &choice) || !cluster_pays(card, product, &choice))
                continue;
            double cycles = estimate_cycles(card, product, &choice);
            if (cycles < least) {
                least = cycles;
                best = choice;
            }
        }
    }
    return best;
}
