/* output = input x weights, for any number of rows, on cards other than Hopper. The shapes, the
 * ring and the order of summation are those of kernel.cuh, and so are the bits.
 *
 * Here each warp loads its own operands from shared memory, which would set the pace. So in a large
 * tile a warp sums a patch that is about square, and uses each fragment several times. */
#pragma once

#include <cuda/std/type_traits>

#include "kernels/cuda/device/mma.cuh"
#include "kernels/cuda/product/epilogue.cuh"
#include "kernels/cuda/product/feeder.cuh"

/* A tile is `Down` by `Across` patches, each of PatchRows by PatchColumns. */
template <product_format Format, uint32_t Down, uint32_t Across, uint32_t PatchRows,
          uint32_t PatchColumns>
struct PortableProduct {
    static constexpr uint32_t ROWS = Down * PatchRows;
    static constexpr uint32_t COLUMNS = Across * PatchColumns;
    static constexpr uint32_t SUMMING_WARPS = Down * Across;
    static constexpr uint32_t COPIERS = ROWS > 64 ? 2 : 1; /* Warps for each operand. */
    static constexpr uint32_t THREADS = (SUMMING_WARPS + 2 * COPIERS) * WARP;
    static constexpr uint32_t STRIPS = PatchRows / 16;
    static constexpr uint32_t SUMS_PER_MMA = Format == PRODUCT_FP16_SUMS ? 4 : 8;

    using Sum = cuda::std::conditional_t<Format == PRODUCT_FP16_SUMS, uint32_t, float>;
    using Sums = Sum[STRIPS][PatchColumns / 16 * SUMS_PER_MMA];

    /* `input` and `weights` are the addresses of the patch's rows in one block of the depth. */
    DEVICE void add_block(Sums &sums, uint32_t input, uint32_t weights)
    {
#pragma unroll
        for (uint32_t byte = 0; byte < BLOCK_BYTES; byte += MMA_DEPTH_BYTES) {
            Fragment lefts[STRIPS];
#pragma unroll
            for (uint32_t strip = 0; strip < STRIPS; strip++)
                lefts[strip] = load_left(input + strip * 16 * BLOCK_BYTES, ROWS, 0, byte);
#pragma unroll
            for (uint32_t i = 0; i < PatchColumns / 16; i++) {
                Fragment right = load_right(weights + i * 16 * BLOCK_BYTES, COLUMNS, 0, byte);
#pragma unroll
                for (uint32_t strip = 0; strip < STRIPS; strip++)
                    mma<Format != PRODUCT_BF16>(sums[strip] + i * SUMS_PER_MMA, lefts[strip],
                                                right);
            }
        }
    }

    DEVICE void sum_patch(Sums &sums, const product_launch &args, Ring<false> &ring, uint32_t row,
                          uint32_t column, bool has_rows)
    {
        const SlotLayout layout(args);
        for (uint32_t first = 0; first < args.depth; first += args.tiling.slot_depth) {
            Ring<false> slot = ring.take();
            uint32_t count = has_rows ? min(args.tiling.slot_depth, args.depth - first) : 0;
            uint32_t input = slot.address() + row * BLOCK_BYTES;
            uint32_t weights = slot.address() + layout.weights_offset + column * BLOCK_BYTES;
#pragma unroll 1
            for (; count > 0; count--) {
                add_block(sums, input, weights);
                input += layout.input_bytes;
                weights += COLUMNS * BLOCK_BYTES;
            }
            slot.release();
        }
    }

    DEVICE void sum_tiles(const product_launch &args, Ring<false> ring, uint32_t warp,
                          bool has_experts)
    {
        /* With few rows, the warps that have any then fall to different schedulers. */
        const uint32_t row = warp / Across * PatchRows;
        const uint32_t column = warp % Across * PatchColumns;
        const TileOrder order(args, has_experts);
        for (uint32_t turn = order.first_turn; turn < order.end; turn += order.stride) {
            Tile patch = order.tile(turn);
            patch.first_row += row;
            patch.first_column += column;
            Sums sums = {};
            sum_patch(sums, args, ring, row, column, patch.first_row < patch.end_row);
#pragma unroll
            for (uint32_t strip = 0; strip < STRIPS; strip++)
                if (patch.first_row + strip * 16 < patch.end_row)
                    finish_tile(sums[strip], args, patch, patch.first_row + strip * 16);
        }
    }
};

template <typename Self>
static __global__ void __launch_bounds__(Self::THREADS, 1)
    portable_product(const __grid_constant__ product_launch args)
{
    const bool has_experts = args.experts.tile_count != nullptr;
    Ring<false> ring{args.tiling.slot_count, args.tiling.slot_bytes, 1};
    ring.open(2 * Self::COPIERS, Self::SUMMING_WARPS);
    uint32_t warp = warp_index();
    if (warp < Self::SUMMING_WARPS)
        Self::sum_tiles(args, ring, warp, has_experts);
    else
        feed(args, ring, has_experts, warp % 2 == 0, Self::COPIERS,
             (warp - Self::SUMMING_WARPS) / 2);
}

template <product_format Format, uint32_t Down, uint32_t Across, uint32_t PatchRows,
          uint32_t PatchColumns>
static product_kernel portable_kernel()
{
    using Self = PortableProduct<Format, Down, Across, PatchRows, PatchColumns>;
    return {
        .rows = Self::ROWS,
        .columns = Self::COLUMNS,
        .threads = Self::THREADS,
        .function = reinterpret_cast<const void *>(portable_product<Self>),
        .patch_rows = PatchRows,
        .patch_columns = PatchColumns,
    };
}

/* These serve experts too. */
template <product_format Format>
static const product_kernel *portable_kernels()
{
    static product_kernel kernels[] = {
        portable_kernel<Format, 4, 1, 16, 32>(),
        portable_kernel<Format, 4, 1, 16, 48>(),
        portable_kernel<Format, 4, 2, 16, 32>(),
        portable_kernel<Format, 2, 4, 32, 32>(),
        portable_kernel<Format, 4, 2, 32, 32>(),
        portable_kernel<Format, 4, 2, 32, 48>(),
        portable_kernel<Format, 4, 2, 32, 64>(),
        portable_kernel<Format, 2, 4, 64, 64>(),
        {},
    };
    return kernels;
}
