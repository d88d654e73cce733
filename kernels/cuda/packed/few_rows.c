#include "kernels/cuda/packed/few_rows.h"

#include "base/arithmetic.h"
#include "kernels/cuda/product/tiling.h"

enum {
    WARP_THREADS = 32,
    WARP_STEP = 4, /* One for each of a processor's schedulers. */
    FEWEST_WARP_SLOTS = 2,
    MOST_WARP_SLOTS = 3,
    COMPANION_PROCESSORS = 8,
    PARTIAL_BYTES = BAND_ROWS * sizeof(float), /* Of a stretch and a row. */
};

bool launch_packed_few_rows(struct queue *queue, const struct product_launch *product)
{
    const struct card *card = &queue->card;
    uint32_t processors = card->processors - (product->has_companion ? COMPANION_PROCESSORS : 0);
    uint32_t tiles = product->experts.tile_count ? product->experts.most_tiles : 1;
    if (product->row_count > FEW_PACKED_ROWS || tiles == 0 || tiles > processors)
        return false;

    uint32_t bands = product_columns(product) / BAND_ROWS;
    uint32_t block_bands = DIVIDE_UP(bands, processors / tiles);
    uint32_t blocks = tiles * DIVIDE_UP(bands, block_bands);
    size_t stretches = (size_t)block_bands * DIVIDE_UP(product->depth, STRETCH_SLABS);
    size_t row_bytes = (size_t)product->depth * BLOCK_BYTES + stretches * PARTIAL_BYTES;
    size_t fixed_bytes = RING_HEADER_BYTES + product->row_count * row_bytes;
    uint32_t slot_bytes = ROUND_UP(STRETCH_SLABS * product->packing.slab_bytes, BLOCK_BYTES);
    size_t room = product_shared_bytes(card);
    uint32_t slots = (uint32_t)((room - MIN(fixed_bytes, room)) / slot_bytes);
    uint32_t warps = MIN(slots / FEWEST_WARP_SLOTS / WARP_STEP * WARP_STEP, MOST_STRETCH_WARPS);
    if (warps == 0)
        return false;

    struct product_launch arguments = *product;
    uint32_t slot_count = warps * MIN(slots / warps, MOST_WARP_SLOTS);
    arguments.tiling = (struct tiling){
        .slot_count = slot_count,
        .slot_bytes = slot_bytes,
        .early_slots = queue->small_kernels > 0 ? warps : slot_count,
    };
    struct launch launch = {
        .name = "packed product",
        .kernel = product_kernels(card, product, false)->function,
        .blocks = blocks,
        .threads = warps * WARP_THREADS,
        /* With less, one processor might take two blocks and finish long after the others. */
        .shared_bytes = (uint32_t)room,
    };
    queue_launch(queue, &launch, &arguments);
    queue->small_kernels = 0;
    return true;
}
