/* output = input x weights, for any number of rows, on Hopper.
 *
 *   input    [rows, depth]     tiled
 *   weights  [outputs, depth]  tiled, in the order of stored_row
 *
 * A block computes tiles of 64 or 128 rows, one after another. Two warps copy operands into a
 * ring, and each of the others sums 16 of the tile's rows. Rows past the batch hold whatever
 * shared memory does, and are not stored.
 *
 * Summation: every output starts at zero and takes the depth in order, 16 products at a time, in
 * the tensor core's FP32 (or FP16) accumulator. FP8 takes 32 at a time, and restores FP32's
 * precision every 2,048 (leading_bits.cuh). With blocks of scales, each 128 products are instead
 * summed from zero, and then added in FP32, times their two scales. The depth is
 * never split, so an output's bits depend on neither the tiling nor the other rows. */
#pragma once

#include <cuda/std/type_traits>

#include "kernels/cuda/device/wgmma.cuh"
#include "kernels/cuda/product/epilogue.cuh"
#include "kernels/cuda/product/feeder.cuh"
#include "kernels/cuda/product/few_rows.cuh"
#include "kernels/cuda/product/leading_bits.cuh"
#include "kernels/cuda/product/scales.cuh"

template <product_format Format, uint32_t Rows, uint32_t Columns, bool Experts>
struct Product {
    static constexpr uint32_t SUM_COUNT = Columns / 2;
    static constexpr bool PAIRED_SUMS = Format == PRODUCT_FP16_SUMS;
    static constexpr bool HAS_BLOCKS = Format == PRODUCT_FP8_BLOCKS;
    static constexpr bool IS_FP8 = Format == PRODUCT_FP8 || HAS_BLOCKS;
    static constexpr bool NEEDS_REGISTERS = IS_FP8 && Rows > 64 && Columns > 128;
    static constexpr uint32_t SUMMING_WARPS = Rows / 16;
    static constexpr uint32_t THREADS =
        SUMMING_WARPS * WARP + (NEEDS_REGISTERS ? WARPGROUP : 2 * WARP);
    static constexpr uint32_t AT_ONCE = BLOCKS_AT_ONCE(Format, Rows, Columns);
    static constexpr bool CAN_RUN_AHEAD = !HAS_BLOCKS;
    /* The four warps of a wgmma read a slot as one, so the first lets go for all. */
    static constexpr uint32_t WARPS_PER_READER = WARPGROUP / WARP;

    /* As if it had at least 12 warps, which leaves registers for the small kernels that overlap. */
    static constexpr uint32_t BOUNDING_THREADS = IS_FP8 ? THREADS : 3 * WARPGROUP;

    using Sums = cuda::std::conditional_t<PAIRED_SUMS, uint32_t[SUM_COUNT / 2], float[SUM_COUNT]>;

    /* One block of the depth, in the ring. Describing each anew would take longer than a narrow
     * tile's products. */
    struct Operands {
        uint64_t input;
        uint64_t weights;
        uint32_t input_bytes;

        /* Starts to add the block, and moves on to the next. */
        METHOD void add_to(Sums &sums, bool from_zero)
        {
#pragma unroll
            for (uint32_t byte = 0; byte < BLOCK_BYTES; byte += MMA_DEPTH_BYTES)
                wgmma<IS_FP8 ? PRODUCT_FP8 : Format>(sums, skip_bytes(input, byte),
                                                     skip_bytes(weights, byte), byte || !from_zero);
            input = skip_bytes(input, input_bytes);
            weights = skip_bytes(weights, Columns * BLOCK_BYTES);
        }
    };

    template <uint32_t Count, uint32_t Index = 0>
    DEVICE void promote(Sums &sums, Sums (&partials)[Count], BlockScales<Columns> &scales)
    {
        scales.prepare();
        wgmma_wait<Count - 1 - Index>();
        pin(partials[Index]);
        scales.add(sums, partials[Index]);
        if constexpr (Index + 1 < Count)
            promote<Count, Index + 1>(sums, partials, scales);
    }

    /* These add `Count` blocks, the first of which is a multiple of that. */

    template <uint32_t Count>
    DEVICE void add_blocks(Sums &sums, Operands &operands, BlockScales<Columns> &scales)
    {
        scales.renew();
        Sums partials[Count];
#pragma unroll
        for (Sums &partial : partials) {
            wgmma_begin();
            operands.add_to(partial, true);
            wgmma_end();
        }
        promote(sums, partials, scales);
    }

    template <uint32_t Count, typename Upkeep>
    DEVICE void add_blocks(Sums &sums, Operands &operands, Upkeep &)
    {
        wgmma_begin();
#pragma unroll
        for (uint32_t i = 0; i < Count; i++)
            operands.add_to(sums, false);
        wgmma_end();
    }

    DEVICE void end_stretch(Sums &sums, LeadingBits<SUM_COUNT> &leading, bool is_first)
    {
        wgmma_wait();
        pin(sums);
        if (!is_first)
            leading.give_back(sums);
        leading.take(sums);
        pin(sums);
    }

    /* `upkeep` is what the format does between blocks. */
    template <typename Upkeep>
    DEVICE void sum_depth(Sums &sums, const product_launch &args, Ring<true> &ring, uint32_t warp,
                          Upkeep &upkeep)
    {
        const SlotLayout layout(args);
        const bool runs_ahead = CAN_RUN_AHEAD && args.tiling.runs_ahead;
        const bool releases = warp % WARPS_PER_READER == 0;
        Ring<true> previous = ring;
        pin(sums);
        for (uint32_t first = 0; first < args.depth; first += args.tiling.slot_depth) {
            Ring<true> slot = ring.take();
            uint32_t count = min(args.tiling.slot_depth, args.depth - first);
            __builtin_assume(count > 0);
            Operands operands = {describe_tiled(slot.address() + warp / 4 * 64 * BLOCK_BYTES),
                                 describe_tiled(slot.address() + layout.weights_offset),
                                 layout.input_bytes};
            if constexpr (AT_ONCE > 1) {
#pragma unroll 1
                for (; count >= AT_ONCE; count -= AT_ONCE)
                    add_blocks<AT_ONCE>(sums, operands, upkeep);
            }
#pragma unroll 1
            for (; count > 0; count--)
                add_blocks<1>(sums, operands, upkeep);

            if (runs_ahead) {
                wgmma_wait<1>();
                if (releases && first)
                    previous.release();
                previous = slot;
            } else {
                if constexpr (CAN_RUN_AHEAD)
                    wgmma_wait();
                if (releases)
                    slot.release();
            }
            if constexpr (Format == PRODUCT_FP8) {
                const uint32_t end = first + args.tiling.slot_depth;
                if (end % FP8_STRETCH_BLOCKS == 0 && end < args.depth)
                    end_stretch(sums, upkeep, end == FP8_STRETCH_BLOCKS);
            }
        }
        if constexpr (CAN_RUN_AHEAD)
            wgmma_wait();
        if (runs_ahead && releases)
            previous.release();
        pin(sums);
    }

    DEVICE void sum_tile(Sums &sums, const product_launch &args, const Tile &tile, Ring<true> &ring,
                         uint32_t warp)
    {
        if (args.addend.bytes && !args.addend.signal)
            prefetch_addend<Columns>(args, tile, tile.first_row + warp * 16, prefetch_sector);
        if constexpr (HAS_BLOCKS) {
            BlockScales<Columns> scales(args, tile, warp);
            scales.request_for_weights(0);
            wait_for_input(args);
            scales.request_for_rows(0);
            sum_depth(sums, args, ring, warp, scales);
        } else if constexpr (IS_FP8) {
            LeadingBits<SUM_COUNT> leading;
            wait_for_input(args);
            prefetch_row_scales<Columns>(args, tile, warp);
            sum_depth(sums, args, ring, warp, leading);
            leading.give_back(sums);
            apply_row_scales(sums, args, tile, warp);
        } else {
            cuda::std::nullptr_t nothing = nullptr;
            if (!args.addend.signal)
                wait_for_input(args);
            sum_depth(sums, args, ring, warp, nothing);
        }
    }

    DEVICE void sum_tiles(const product_launch &args, Ring<true> ring, uint32_t warp)
    {
        const TileOrder order(args, Experts);
        for (uint32_t turn = order.first_turn; turn < order.end; turn += order.stride) {
            Tile tile = order.tile(turn);
            uint32_t first_row = tile.first_row + warp * 16;
            Sums sums = {};
            sum_tile(sums, args, tile, ring, warp);
            if (first_row >= tile.end_row)
                continue;
            finish_tile(sums, args, tile, first_row);
        }
        /* As a companion, or without a tile, it must not end first: the next kernel waits for this
         * one alone. */
        wait_for_earlier_kernels();
    }
};

template <product_format Format, uint32_t Rows, uint32_t Columns, bool Experts>
static __global__ void
    __launch_bounds__((Product<Format, Rows, Columns, Experts>::BOUNDING_THREADS), 1)
        product(const __grid_constant__ product_launch args)
{
    using Self = Product<Format, Rows, Columns, Experts>;
    if constexpr (COMPILING_FOR_HOPPER) {
        const tiling &tiling = args.tiling;
        Ring<true> ring{tiling.slot_count, tiling.slot_bytes,
                        tiling.cluster_rows * tiling.cluster_columns};
        ring.open(2, Self::SUMMING_WARPS / Self::WARPS_PER_READER);
        uint32_t warp = warp_index();
        if (warp >= Self::SUMMING_WARPS) {
            if constexpr (Self::NEEDS_REGISTERS)
                lend_registers();
            if (warp < Self::SUMMING_WARPS + 2 && ring.lane_fills())
                feed(args, ring, Experts, warp == Self::SUMMING_WARPS);
        } else {
            if constexpr (Self::NEEDS_REGISTERS)
                borrow_registers();
            Self::sum_tiles(args, ring, warp);
        }
    }
}

template <product_format Format, uint32_t Rows, uint32_t Columns, bool Experts = false>
static product_kernel kernel_for()
{
    /* Blocks of scales need a second set of sums, which leaves no registers for the widest tiles.
     */
    product_kernel kernel = {};
    if constexpr (Format != PRODUCT_FP8_BLOCKS || Columns <= 160) {
        kernel = {Rows, Columns, Product<Format, Rows, Columns, Experts>::THREADS,
                  reinterpret_cast<const void *>(product<Format, Rows, Columns, Experts>)};
    }
    if constexpr ((Format == PRODUCT_BF16 || Format == PRODUCT_FP16) && !Experts &&
                  Columns <= MOST_NARROW_COLUMNS)
        kernel.for_few_rows =
            reinterpret_cast<const void *>(few_rows_product<Format == PRODUCT_FP16, Columns>);
    return kernel;
}

/* The widths let common shapes fill 132 processors in whole waves. The widest come last, so that
 * the list for blocks of scales ends before them. */
template <product_format Format>
static const product_kernel *hopper_kernels(bool experts)
{
    static product_kernel for_experts[] = {
        kernel_for<Format, 64, 32, true>(),   kernel_for<Format, 64, 64, true>(),
        kernel_for<Format, 64, 96, true>(),   kernel_for<Format, 64, 128, true>(),
        kernel_for<Format, 64, 160, true>(),  kernel_for<Format, 128, 128, true>(),
        kernel_for<Format, 128, 256, true>(), {},
    };
    static product_kernel kernels[] = {
        kernel_for<Format, 64, 16>(),
        kernel_for<Format, 64, 32>(),
        kernel_for<Format, 64, 48>(),
        kernel_for<Format, 64, 64>(),
        kernel_for<Format, 64, 80>(),
        kernel_for<Format, 64, 96>(),
        kernel_for<Format, 64, 128>(),
        kernel_for<Format, 64, 160>(),
        kernel_for<Format, 128, 64>(),
        kernel_for<Format, 128, 80>(),
        kernel_for<Format, 128, 96>(),
        kernel_for<Format, 128, 112>(),
        kernel_for<Format, 128, 128>(),
        kernel_for<Format, 128, 192>(),
        kernel_for<Format, 64, 208>(),
        kernel_for<Format, 64, 224>(),
        kernel_for<Format, 128, 224>(),
        kernel_for<Format, 128, 256>(),
        {},
    };
    return experts ? for_experts : kernels;
}
