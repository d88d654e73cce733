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

/* At a tile's start, so that its end need not wait for them. */
template <uint32_t Columns>
DEVICE void prefetch_row_scales(const product_launch &args, const Tile &tile, uint32_t warp)
{
    uint32_t column = tile.first_column + min(lane_index() * SECTOR_BYTES / 4, Columns - 1);
    prefetch_to_processor(weight_scales_of(args, tile) + min(column, args.weights.row_count - 1));
    uint2 rows = rows_of_lane(tile, warp);
    prefetch_to_processor(args.input_scales + (lane_index() % 2 ? rows.y : rows.x));
}

template <uint32_t Count>
DEVICE void apply_row_scales(float (&sums)[Count], const product_launch &args, const Tile &tile,
                             uint32_t warp)
{
    uint2 rows = rows_of_lane(tile, warp);
    float upper = args.input_scales[rows.x];
    float lower = args.input_scales[rows.y];
    const float *own = weight_scales_of(args, tile) + tile.first_column + lane_index() % 4 * 2;
    const int32_t columns_left = args.weights.row_count - tile.first_column;
#pragma unroll
    for (uint32_t i = 0; i < Count; i += 4) {
        float2 scales = {};
        if (int32_t(i / 8 * 16) < columns_left)
            scales = as<float2>(own + i * 2);
        sums[i] *= upper * scales.x;
        sums[i + 1] *= upper * scales.y;
        sums[i + 2] *= lower * scales.x;
        sums[i + 3] *= lower * scales.y;
    }
}

/* Follows a tile down its depth. Beside the stream of weights a load takes microseconds, so lanes
 * hold the scales of different blocks, and request the next ones a whole turn ahead. */
template <uint32_t Columns>
struct BlockScales {
    static constexpr uint32_t GROUPS = Columns / FP8_BLOCK_ROWS;
    static constexpr uint32_t ROW_LANES = 4;
    static constexpr uint32_t ROW_TURN = 2 * ROW_LANES;

    const product_launch &args;
    const Tile &tile;
    const float *rows[2];
    uint32_t block = 0;
    /* Lane l has block l of every 32. */
    float of_weights[GROUPS];
    float next_of_weights[GROUPS];
    /* Of a row's four lanes, lane l has blocks l and l + 4 of every 8. */
    float2 of_rows[2];
    float2 next_of_rows[2];
    float products[GROUPS][2]; /* For the present block. */

    METHOD BlockScales(const product_launch &launch, const Tile &at, uint32_t warp)
        : args(launch), tile(at)
    {
        uint2 own = rows_of_lane(tile, warp);
        rows[0] = args.input_scales + size_t(own.x) * args.depth;
        rows[1] = args.input_scales + size_t(own.y) * args.depth;
    }

    METHOD void request_for_weights(uint32_t first_block)
    {
        uint32_t last_group = args.weights.row_count / FP8_BLOCK_ROWS - 1;
        const float *scales =
            weight_scales_of(args, tile) + min(first_block + lane_index(), args.depth - 1);
#pragma unroll
        for (uint32_t i = 0; i < GROUPS; i++) {
            uint32_t group = min(tile.first_column / FP8_BLOCK_ROWS + i, last_group);
            next_of_weights[i] = __ldg(scales + group * args.depth);
        }
    }

    METHOD void request_for_rows(uint32_t first_block)
    {
        uint32_t first = min(first_block + lane_index() % ROW_LANES, args.depth - 1);
        uint32_t second = min(first + ROW_LANES, args.depth - 1);
#pragma unroll
        for (uint32_t i = 0; i < 2; i++)
            next_of_rows[i] = make_float2(rows[i][first], rows[i][second]);
    }

    METHOD void renew()
    {
        if (block % ROW_TURN)
            return;
        of_rows[0] = next_of_rows[0];
        of_rows[1] = next_of_rows[1];
        if (block % WARP == 0) {
#pragma unroll
            for (uint32_t i = 0; i < GROUPS; i++)
                of_weights[i] = next_of_weights[i];
            if (block + WARP < args.depth)
                request_for_weights(block + WARP);
        }
        if (block + ROW_TURN < args.depth)
            request_for_rows(block + ROW_TURN);
    }

    /* While the tensor cores work on the block. */
    METHOD void prepare()
    {
        float row_scales[2];
#pragma unroll
        for (uint32_t i = 0; i < 2; i++) {
            float held = block & ROW_LANES ? of_rows[i].y : of_rows[i].x;
            row_scales[i] = __shfl_sync(ALL_LANES, held, block, ROW_LANES);
        }
#pragma unroll
        for (uint32_t group = 0; group < GROUPS; group++) {
            float scale = __shfl_sync(ALL_LANES, of_weights[group], block);
            products[group][0] = row_scales[0] * scale;
            products[group][1] = row_scales[1] * scale;
        }
    }

    METHOD void add(float (&sums)[Columns / 2], const float (&partial)[Columns / 2])
    {
#pragma unroll
        for (uint32_t i = 0; i < Columns / 2; i++)
            sums[i] = fmaf(partial[i], products[i / 8][i / 2 % 2], sums[i]);
        block++;
    }
};
