/* Launches a product in a chosen tiling: lays out its ring, and plans how its weights arrive. */
#include "base/arithmetic.h"
#include "kernels/cuda/product/tiling.h"

enum {
    SLOTS = 4,
    SLOTS_FOR_FEW_ROWS = 6,      /* Memory sets their pace, and small slots are refilled sooner. */
    FEWEST_PACKED_SLOTS = 2,     /* Each takes a copy for every band, so deep ones cost least. */
    PREFETCHED_BYTES = 16 << 20, /* Of weights, into L2, beyond what the rings hold. */
    LONG_WAIT_KERNELS = 2,       /* So many before a product may leave it time to spare. */
    MOST_HELD_BYTES = 64 << 10,  /* Of a few rows of input. */
    DEEPEST_SLOT = 16,           /* Beside those. */
    MOST_ROWS_ABREAST = 512,     /* All their tiles read a weight at about the same time. */
};

/* Each band reads all the weights, so they are few and even. */
static struct turns plan_turns(const struct spread *spread, const struct tiling_choice *choice)
{
    uint32_t most = MOST_CACHED_ROWS / (choice->kernel->rows * choice->cluster_rows);
    uint32_t height = DIVIDE_UP(spread->down, DIVIDE_UP(spread->down, most));
    return (struct turns){
        .down = spread->down,
        .across = divisor_of(spread->across),
        .in_band = divisor_of(height * spread->across),
        .band_height = divisor_of(height),
        .last_band_height = divisor_of((spread->down - 1) % height + 1),
    };
}

/* A narrow tile's pace is set by its one chain of products, which each end of a slot holds up. */
static bool is_narrow(const struct card *card, const struct product_launch *product,
                      const struct product_kernel *kernel)
{
    return can_run_ahead(card, product) && kernel->columns <= MOST_NARROW_COLUMNS &&
           !has_experts(product) && !is_packed(product);
}

static uint32_t product_pace(const struct queue *queue, const struct product_launch *product,
                             size_t bytes)
{
    double bytes_per_cycle = queue->card.memory_bytes_per_cycle;
    if (product->row_count > MEMORY_BOUND_ROWS || bytes_per_cycle <= 0)
        return 0;
    return (uint32_t)((double)bytes / bytes_per_cycle);
}

static void plan_follower(const struct queue *queue, const struct product_launch *product,
                          uint32_t blocks, struct tiling *tiling)
{
    if (queue->small_kernels < LONG_WAIT_KERNELS || has_experts(product) ||
        tiling->cluster_rows > 1)
        return;
    size_t round_bytes = (size_t)blocks * FOLLOWER_PIECE_BYTES;
    size_t period = MAX(DIVIDE_UP(product->follower.size, PREFETCHED_BYTES), 1);
    tiling->follower_pieces = (uint32_t)(product->follower.size / period / round_bytes);
    tiling->follower_period = (uint32_t)period * FOLLOWER_PIECE_BYTES;
    tiling->follower_pace = product_pace(queue, product, round_bytes);
}

/* A stretch of the depth must end with a slot. */
static uint32_t part_of_stretch(uint32_t stretch, uint32_t most)
{
    while (stretch > most)
        stretch /= 2;
    return stretch;
}

static uint32_t choose_slot_depth(const struct card *card, const struct product_launch *product,
                                  const struct product_kernel *kernel, uint32_t ring_blocks)
{
    if (is_packed(product))
        return part_of_stretch(STRETCH_SLABS, MAX(ring_blocks / FEWEST_PACKED_SLOTS, 2));
    bool waits_for_memory = product->row_count <= FEW_ROWS && !is_narrow(card, product, kernel);
    uint32_t depth = MAX(ring_blocks / (waits_for_memory ? SLOTS_FOR_FEW_ROWS : SLOTS), 1);
    if (product->format == PRODUCT_FP8)
        return part_of_stretch(FP8_STRETCH_BLOCKS, depth);
    uint32_t at_once = BLOCKS_AT_ONCE(product->format, kernel->rows, kernel->columns);
    return card->hopper && depth > at_once ? depth - depth % at_once : depth;
}

/* The bytes of the whole input if few_rows.cuh can take the product, or else 0. */
static uint32_t held_input_bytes(const struct product_launch *product,
                                 const struct tiling_choice *choice, const struct spread *spread)
{
    size_t bytes = (size_t)product->row_count * product->depth * BLOCK_BYTES;
    bool suits = choice->kernel->for_few_rows && product->row_count <= SWIZZLE_ROWS &&
                 choice->cluster_rows * choice->cluster_columns == 1 && spread->waves == 1 &&
                 product->depth % NARROW_BLOCKS_AT_ONCE == 0 && bytes <= MOST_HELD_BYTES;
    return suits ? (uint32_t)bytes : 0;
}

/* The ring takes all the shared memory that it can use. It fills with weights while the kernels
 * before the product end, and keeps a second block of a long product off the processor. Returns a
 * block's bytes. */
static uint32_t lay_out_ring(const struct card *card, const struct product_launch *product,
                             const struct tiling_choice *choice, const struct spread *spread,
                             struct tiling *tiling)
{
    const struct product_kernel *kernel = choice->kernel;
    uint32_t held_bytes = held_input_bytes(product, choice, spread);
    uint32_t block_bytes = spread->weight_bytes + (held_bytes > 0 ? 0 : spread->input_bytes);
    /* Tensor cores read a whole tile of input from the ring, however few of its rows exist. */
    uint32_t overhang = MAX(kernel->rows * BLOCK_BYTES, block_bytes) - block_bytes;
    uint32_t fixed_bytes = RING_HEADER_BYTES + (held_bytes > 0 ? held_bytes : overhang) +
                           (kernel->shares_depth ? PASSED_TOTALS_BYTES(kernel->rows) : 0);
    uint32_t ring_bytes = product_shared_bytes(card) - fixed_bytes;
    uint32_t turns = kernel->shares_depth ? 2 : 1;

    tiling->holds_input = held_bytes > 0;
    tiling->slot_depth = choose_slot_depth(card, product, kernel, ring_bytes / block_bytes);
    if (tiling->holds_input)
        tiling->slot_depth = MIN(tiling->slot_depth, DEEPEST_SLOT);
    tiling->slot_bytes = ROUND_UP(tiling->slot_depth * block_bytes, SWIZZLE_ROWS * BLOCK_BYTES);
    uint32_t slots_of_work = spread->waves * DIVIDE_UP(product->depth, tiling->slot_depth);
    tiling->slot_count = MIN(ring_bytes / tiling->slot_bytes / turns * turns, slots_of_work);

    uint32_t bytes = fixed_bytes + tiling->slot_count * tiling->slot_bytes;
    /* Two narrow tiles on one processor would take twice as long. */
    if (is_narrow(card, product, kernel) && !product->is_companion)
        return MAX(bytes, processor_shared_bytes(card) / 2);
    return bytes;
}

void launch_product(struct queue *queue, const struct product_launch *product,
                    const struct tiling_choice *choice)
{
    const struct card *card = &queue->card;
    const struct product_kernel *kernel = choice->kernel;
    struct spread spread = spread_of(card, product, choice);
    struct product_launch arguments = *product;
    struct tiling *tiling = &arguments.tiling;
    *tiling = (struct tiling){
        .rows = kernel->rows,
        .columns = kernel->columns,
        .cluster_rows = choice->cluster_rows,
        .cluster_columns = choice->cluster_columns,
        .turns = plan_turns(&spread, choice),
        .input_stride = (size_t)product->input.row_count * BLOCK_BYTES,
        .weights_stride = (size_t)product->weights.row_count * BLOCK_BYTES,
        .pace = product_pace(queue, product, (size_t)spread.blocks * spread.weight_bytes),
        .prefetched_blocks = PREFETCHED_BYTES / spread.blocks / spread.weight_bytes,
        .runs_ahead = is_narrow(card, product, kernel) || runs_ahead(card, product),
        .weights_leave_first = product->row_count <= MOST_ROWS_ABREAST && !product->sweeps_cache,
        .shares_depth = kernel->shares_depth,
    };
    plan_follower(queue, product, spread.blocks, tiling);
    uint32_t shared_bytes = lay_out_ring(card, product, choice, &spread, tiling);
    struct launch launch = {
        .name = "product",
        .kernel = tiling->holds_input ? kernel->for_few_rows : kernel->function,
        .blocks = has_experts(product) ? card->processors : spread.blocks,
        .threads = tiling->holds_input ? FEW_ROWS_THREADS : kernel->threads,
        .shared_bytes = shared_bytes,
        .cluster = choice->cluster_rows * choice->cluster_columns,
    };
    queue_launch(queue, &launch, &arguments);
    queue->small_kernels = 0;
}
