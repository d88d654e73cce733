#include "kernels/cuda/product/tiling.h"

#include <math.h>

#include "base/arithmetic.h"

/* Fitted to tests/benchmarks/tiling_sweep on Hopper. */
enum {
    LONE_WARPGROUP_CYCLES = 100,
    PROCESSOR_BYTES_PER_CYCLE = 80,
    L2_BYTES_PER_CYCLE = 5000,
    MEMORY_BYTES_PER_CYCLE = 2400,
    OUTPUTS_PER_CYCLE = 4,
};

enum {
    SLOTS = 4,
    SLOTS_FOR_FEW_ROWS = 6, /* Memory sets their pace, and small slots are refilled sooner. */
    FEW_ROWS = 32,
    UNCLUSTERED = 12,          /* Processors that clusters of four may be unable to use. */
    NEIGHBOUR_BYTES = 4 << 10, /* Of shared memory, left for the small kernels that overlap. */
};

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
    const struct product_kernel *kernel = choice->kernel;
    uint32_t cluster = choice->cluster_rows * choice->cluster_columns;
    if (product->output_kind == OUTPUT_GATED && kernel->columns % 32)
        return false;
    if (kernel->rows * choice->cluster_rows > ROUND_UP(product->row_count, 64) + 64 ||
        (kernel->rows * choice->cluster_rows > 64 && product->row_count <= 64))
        return false;
    if (cluster > 2 && spread_of(card, product, choice).blocks + UNCLUSTERED > card->processors)
        return false;
    return card->hopper || cluster == 1;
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
    double warpgroup = MAX(2.0 * kernel->columns, 64.0 + kernel->columns);
    double tensor = kernel->rows > 64 ? 2 * warpgroup : warpgroup + LONE_WARPGROUP_CYCLES;
    double intake = (double)(spread.input_bytes + spread.weight_bytes) / PROCESSOR_BYTES_PER_CYCLE;
    double fetched = (double)spread.input_bytes / choice->cluster_columns +
                     (double)spread.weight_bytes / choice->cluster_rows;
    double cache = spread.blocks * fetched / L2_BYTES_PER_CYCLE;
    double memory =
        (double)product->weights.row_count * BLOCK_BYTES / spread.waves / MEMORY_BYTES_PER_CYCLE;
    const double paces[] = {tensor, intake, cache, memory};
    double block = soft_maximum(paces, COUNT_OF(paces));
    double epilogue = (double)kernel->rows * kernel->columns / OUTPUTS_PER_CYCLE;
    return spread.waves * (product->depth * block + epilogue);
}

struct tiling_choice choose_tiling(const struct card *card, const struct product_launch *product)
{
    /* Outside these row counts, wider clusters lose more in starting than they save in L2. */
    static const struct {
        uint32_t rows;
        uint32_t columns;
        uint32_t fewest_rows;
        uint32_t most_rows;
    } clusters[] = {
        {1, 1, 0, UINT32_MAX}, {1, 2, 0, UINT32_MAX}, {2, 1, 0, UINT32_MAX},
        {2, 2, 65, 512},       {1, 4, 33, 512},
    };
    struct tiling_choice best = {0};
    double least = INFINITY;
    const struct product_kernel *kernel = product_kernels(card, product->format);
    for (; kernel->function; kernel++) {
        for (size_t i = 0; i < COUNT_OF(clusters); i++) {
            struct tiling_choice choice = {kernel, clusters[i].rows, clusters[i].columns};
            if (product->row_count < clusters[i].fewest_rows ||
                product->row_count > clusters[i].most_rows || !tiling_suits(card, product, &choice))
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

/* The ring takes all the shared memory that it can use. It fills with weights while the kernels
 * before the product end, and keeps a second block of a long product off the processor. */
void launch_product(struct queue *queue, const struct product_launch *product,
                    const struct tiling_choice *choice)
{
    const struct product_kernel *kernel = choice->kernel;
    struct spread spread = spread_of(&queue->card, product, choice);
    uint32_t block_bytes = spread.input_bytes + spread.weight_bytes;
    /* Tensor cores read a whole tile of input, however few of its rows exist. */
    uint32_t overhang = MAX(kernel->rows * BLOCK_BYTES, block_bytes) - block_bytes;
    uint32_t fixed_bytes = RING_HEADER_BYTES + overhang;
    uint32_t ring_bytes = queue->card.shared_bytes - fixed_bytes - NEIGHBOUR_BYTES;
    uint32_t fewest_slots = product->row_count <= FEW_ROWS ? SLOTS_FOR_FEW_ROWS : SLOTS;
    uint32_t slot_depth = MAX(ring_bytes / fewest_slots / block_bytes, 1);
    uint32_t slots_of_work = spread.waves * DIVIDE_UP(product->depth, slot_depth);
    uint32_t slot_count = MIN(ring_bytes / (slot_depth * block_bytes), slots_of_work);

    struct product_launch arguments = *product;
    arguments.tiling = (struct tiling){
        .rows = kernel->rows,
        .columns = kernel->columns,
        .cluster_rows = choice->cluster_rows,
        .cluster_columns = choice->cluster_columns,
        .slot_depth = slot_depth,
        .slot_count = slot_count,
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
