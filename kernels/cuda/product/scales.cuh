/* The scales of an FP8 product, as a warp applies them to its 16 rows of a tile. A lane holds sums
 * in two rows, eight apart. */
#pragma once

#include "kernels/cuda/device/numbers.cuh"
#include "kernels/cuda/product/feeder.cuh"

/* The lane's upper and lower row, or some row that exists. */
DEVICE uint2 rows_of_lane(const Tile &tile, uint32_t warp)
{
    uint32_t row = tile.first_row + warp * 16 + lane_index() / 4;
    return make_uint2(min(row, tile.end_row - 1), min(row + 8, tile.end_row - 1));
}

DEVICE const float *weight_scales_of(const product_launch &args, const Tile &tile)
{
    return args.weight_scales + size_t(tile.expert) * args.experts.expert_scales;
}

template <uint32_t Count>
DEVICE void apply_row_scales(float (&sums)[Count], const product_launch &args, const Tile &tile,
                             uint32_t warp)
{
    uint2 rows = rows_of_lane(tile, warp);
    float upper = args.input_scales[rows.x];
    float lower = args.input_scales[rows.y];
    const float *weight_scales = weight_scales_of(args, tile);
#pragma unroll
    for (uint32_t i = 0; i < Count; i += 4) {
        uint32_t column = min(tile.first_column + i * 2, args.weights.row_count - 8);
        float2 scales = as<float2>(weight_scales + column + lane_index() % 4 * 2);
        sums[i] *= upper * scales.x;
        sums[i + 1] *= upper * scales.y;
        sums[i + 2] *= lower * scales.x;
        sums[i + 3] *= lower * scales.y;
    }
}

/* Follows a tile down its depth. Lane l keeps the weights' scales for block l of every 32, so that
 * memory is waited for only that often. */
template <uint32_t Columns>
struct BlockScales {
    static constexpr uint32_t GROUPS = Columns / FP8_BLOCK_ROWS;

    const product_launch &args;
    const Tile &tile;
    const float *upper_row;
    const float *lower_row;
    uint32_t block = 0;
    float upper;
    float lower;
    float held[GROUPS];

    METHOD BlockScales(const product_launch &launch, const Tile &at, uint32_t warp)
        : args(launch), tile(at)
    {
        uint2 rows = rows_of_lane(tile, warp);
        upper_row = args.input_scales + size_t(rows.x) * args.depth;
        lower_row = args.input_scales + size_t(rows.y) * args.depth;
    }

    /* Before the block's products, which hide the loads. */
    METHOD void fetch()
    {
        upper = upper_row[block];
        lower = lower_row[block];
        if (block % WARP)
            return;
        uint32_t last_group = args.weights.row_count / FP8_BLOCK_ROWS - 1;
        const float *scales =
            weight_scales_of(args, tile) + min(block + lane_index(), args.depth - 1);
#pragma unroll
        for (uint32_t i = 0; i < GROUPS; i++)
            held[i] = __ldg(scales +
                            min(tile.first_column / FP8_BLOCK_ROWS + i, last_group) * args.depth);
    }

    METHOD void add(float (&sums)[Columns / 2], const float (&partial)[Columns / 2])
    {
#pragma unroll
        for (uint32_t group = 0; group < GROUPS; group++) {
            float scale = __shfl_sync(ALL_LANES, held[group], block % WARP);
#pragma unroll
            for (uint32_t i = group * 8; i < group * 8 + 8; i++)
                sums[i] = fmaf(partial[i], (i & 2 ? lower : upper) * scale, sums[i]);
        }
        block++;
    }
};
