#include "kernels/cuda/product/tiling.h"

#include <math.h>
#include <stdlib.h>

#include "base/arithmetic.h"

static uint32_t knob(const char *name, uint32_t usual)
{
    const char *value = getenv(name);
    return value ? (uint32_t)atoi(value) : usual;
}

const struct product_kernel *product_kernels(const struct card *card, enum product_format format)
{
    switch (format) {
    case PRODUCT_FP16:
        return fp16_product_kernels(card->hopper);
    case PRODUCT_FP16_SUMS:
        return fp16_sums_product_kernels(card->hopper);
    case PRODUCT_FP8:
        return fp8_product_kernels();
    default:
        return bf16_product_kernels(card->hopper);
    }
}

void load_product_kernels(struct queue *queue, enum product_format format)
{
    const struct product_kernel *kernel = product_kernels(&queue->card, format);
    for (; kernel->function; kernel++)
        queue_launch(queue, &(struct launch){.name = "product", .kernel = kernel->function}, NULL);
}

/* What a choice comes to for one product. */
struct spread {
    uint32_t input_bytes; /* Of one block of a tile's depth. */
    uint32_t weight_bytes;
    uint32_t waves;
    uint32_t blocks;
};

static struct spread spread_of(const struct card *card, const struct product_launch *product,
                               const struct tiling_choice *choice)
{
    const struct product_kernel *kernel = choice->kernel;
    uint32_t cluster = choice->cluster_rows * choice->cluster_columns;
    uint32_t down = DIVIDE_UP(product->row_count, kernel->rows * choice->cluster_rows);
    uint32_t across =
        DIVIDE_UP(product->weights.row_count, kernel->columns * choice->cluster_columns);
    uint32_t waves = DIVIDE_UP(down * across, card->processors / cluster);
    return (struct spread){
        .input_bytes = MIN(kernel->rows, product->input.row_count) * BLOCK_BYTES,
        .weight_bytes = kernel->columns * BLOCK_BYTES,
        .waves = waves,
        .blocks = DIVIDE_UP(down * across, waves) * cluster,
    };
}

bool tiling_suits(const struct card *card, const struct product_launch *product,
                  const struct tiling_choice *choice)
{
    if (product->output_kind == OUTPUT_GATED && choice->kernel->columns % 32)
        return false;
    if (choice->kernel->rows > 64 && product->row_count <= 64)
        return false;
    if (choice->cluster_rows > 1 && product->row_count <= choice->kernel->rows)
        return false;
    return card->hopper || choice->cluster_rows * choice->cluster_columns == 1;
}

static double estimate_cycles(const struct card *card, const struct product_launch *product,
                              const struct tiling_choice *choice)
{
    const struct product_kernel *kernel = choice->kernel;
    struct spread spread = spread_of(card, product, choice);
    double tensor = kernel->rows / 64.0 * MAX(2.0 * kernel->columns, 64.0 + kernel->columns);
    double intake = (spread.input_bytes + spread.weight_bytes) / 55.0;
    double fetched = (double)spread.input_bytes / choice->cluster_columns +
                     (double)spread.weight_bytes / choice->cluster_rows;
    double cache = spread.blocks * fetched / 4500;
    double memory = product->row_count <= 64 ? spread.blocks * spread.weight_bytes / 1750.0 : 0;
    double block = MAX(MAX(tensor, memory), MAX(intake, cache)) + 0.1 * (tensor + intake + cache);
    double cluster = choice->cluster_rows * choice->cluster_columns > 1 ? 2500 : 0;
    return spread.waves * (product->depth * block + 10.0 * kernel->columns) + cluster;
}

struct tiling_choice choose_tiling(const struct card *card, const struct product_launch *product)
{
    static const uint32_t clusters[][2] = {{1, 1}, {1, 2}, {2, 1}};
    struct tiling_choice best = {0};
    double least = INFINITY;
    const struct product_kernel *kernel = product_kernels(card, product->format);
    for (; kernel->function; kernel++) {
        for (size_t i = 0; i < COUNT_OF(clusters); i++) {
            struct tiling_choice choice = {kernel, clusters[i][0], clusters[i][1],
                                           knob("SLOT", product->row_count <= 32 ? 26 : 48) << 10, card->shared_bytes};
            if (product->row_count <= knob("SMALL", 32))
                choice.ring_bytes = knob("RING", 104) << 10;
            if (!tiling_suits(card, product, &choice))
                continue;
            if (product->row_count <= knob("NOCLUSTER", 32) && i)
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

void launch_product(struct queue *queue, const struct product_launch *product,
                    const struct tiling_choice *choice)
{
    const struct product_kernel *kernel = choice->kernel;
    struct spread spread = spread_of(&queue->card, product, choice);
    uint32_t block_bytes = spread.input_bytes + spread.weight_bytes;
    /* Tensor cores read a whole tile of input, however few of its rows exist. */
    uint32_t overhang = MAX(kernel->rows * BLOCK_BYTES, block_bytes) - block_bytes;
    uint32_t fixed_bytes = RING_HEADER_BYTES + overhang;
    uint32_t ring_bytes = MIN(choice->ring_bytes, queue->card.shared_bytes - fixed_bytes);
    uint32_t slot_depth = MAX(choice->slot_bytes / block_bytes, 1);
    uint32_t slot_count = MIN(MAX(ring_bytes / (slot_depth * block_bytes), 2), MAX_RING_SLOTS);
    uint32_t fetched_bytes = spread.blocks * spread.weight_bytes / choice->cluster_rows;

    struct product_launch arguments = *product;
    arguments.tiling = (struct tiling){
        .rows = kernel->rows,
        .columns = kernel->columns,
        .cluster_rows = choice->cluster_rows,
        .cluster_columns = choice->cluster_columns,
        .slot_depth = slot_depth,
        .slot_count = slot_count,
        .prefetch_depth =
            product->row_count > 512 ? 0 : (knob("PREFETCH", 0) << 20) / fetched_bytes,
        .early = knob("EARLY", 0),
    };
    struct launch launch = {
        .name = "product",
        .kernel = kernel->function,
        .blocks = spread.blocks,
        .threads = kernel->threads,
        .shared_bytes = fixed_bytes + slot_count * slot_depth * block_bytes,
        .cluster = choice->cluster_rows * choice->cluster_columns,
    };
    queue_launch(queue, &launch, &arguments);
}
