/* output = input x packed weights, for any number of rows.
 *
 *   input    [rows, depth]     tiled
 *   weights  [outputs, depth]  slabs
 *
 * A block computes tiles of 16 to 128 rows and 64 or 128 outputs, one after another. Two warps copy
 * operands into a ring. Each of the others expands one band into registers, as the tensor cores'
 * left operand, so its sums are the transpose of the output. Where tiles are too few to keep the
 * card busy, two warps take the stretches of a band in turn.
 *
 * Summation: as in few_rows.cuh. */
#pragma once

#include "kernels/cuda/device/wgmma.cuh"
#include "kernels/cuda/packed/outputs.cuh"
#include "kernels/cuda/packed/slab.cuh"
#include "kernels/cuda/product/feeder.cuh"

/* In a slot, the weights are [band][slot_depth] slabs. */
template <bool Hopper>
DEVICE void feed_bands(const product_launch &args, Ring<Hopper> ring)
{
    const tiling &tiling = args.tiling;
    const TileOrder order(args, args.experts.tile_count);
    const uint32_t slab_bytes = args.packing.slab_bytes;
    const uint32_t band_bytes = args.depth * slab_bytes;
    const uint32_t offset = SlotLayout(args).weights_offset;
    const uint32_t end_column = product_columns(&args);
    const uint64_t policy = cache_policy(order.has_experts ? tiling.rows <= 64 : order.down == 1);
    Pacer pacer = {Hopper ? tiling.pace * tiling.slot_depth : 0, ring.barrier_of(0)};
    for (uint32_t turn = order.first_turn; turn < order.end; turn += order.stride) {
        const Tile tile = order.tile(turn);
        /* A cluster may overhang the matrix. */
        const uint32_t bands =
            min(tiling.columns, end_column - min(tile.first_column, end_column)) / BAND_ROWS;
        const char *source = args.weights.bytes + tile.expert * args.experts.expert_bytes +
                             size_t(tile.first_column / BAND_ROWS) * band_bytes;
        for (uint32_t first = 0; first < args.depth; first += tiling.slot_depth) {
            if (ring.lap)
                pacer.cycles = 0;
            if (pacer.cycles)
                pacer.wait();
            const uint32_t bytes = min(tiling.slot_depth, args.depth - first) * slab_bytes;
            ring.begin_filling(bands * bytes);
#pragma unroll 1
            for (uint32_t band = 0; band < bands; band++)
                ring.copy(ring.address() + offset + band * tiling.slot_depth * slab_bytes,
                          source + size_t(band) * band_bytes, bytes, policy);
            ring.end_filling();
            source += bytes;
        }
    }
    if (!args.has_companion)
        allow_next_kernel();
    ring.drain();
}

template <bool Hopper, packed_kind Kind, bool Half, uint32_t Rows>
struct PackedTiles {
    static constexpr bool NEEDS_REGISTERS = Rows > 64;
    static constexpr uint32_t FEEDING_THREADS = NEEDS_REGISTERS ? WARPGROUP : 2 * WARP;

    using Sums = float[Rows / 2];
    using Weights = Fragment[MMAS_PER_BLOCK];

    /* On Hopper this only starts the work, and waits for the slab before. */
    DEVICE void add_slab(Sums &sums, Weights &weights, const Slab<Kind, Half> &slab, uint32_t input,
                         bool from_zero)
    {
        slab.expand(weights);
        if constexpr (Hopper) {
#pragma unroll
            for (Fragment &fragment : weights)
                pin(fragment.at);
            wgmma_begin();
#pragma unroll
            for (uint32_t i = 0; i < MMAS_PER_BLOCK; i++)
                wgmma<Half, false>(sums, weights[i],
                                   skip_bytes(describe_tiled(input), i * MMA_DEPTH_BYTES),
                                   i || !from_zero);
            wgmma_end();
            wgmma_wait<1>();
        } else {
#pragma unroll
            for (float &sum : sums)
                sum = from_zero ? 0 : sum;
#pragma unroll
            for (uint32_t i = 0; i < MMAS_PER_BLOCK; i++) {
#pragma unroll
                for (uint32_t row = 0; row < Rows; row += 16)
                    mma<Half>(sums + row / 2, weights[i],
                              load_right(input, Rows, row, i * MMA_DEPTH_BYTES));
            }
        }
    }

    /* Two sets of registers take turns: the tensor cores read one while the other is filled. */
    DEVICE void add_slot(Sums &sums, const product_launch &args, const Ring<Hopper> &slot,
                         uint32_t first, uint32_t band)
    {
        const SlotLayout layout(args);
        const uint32_t slab_bytes = args.packing.slab_bytes;
        const uint32_t end = min(first + args.tiling.slot_depth, args.depth);
        const char *slab =
            slot.bytes() + layout.weights_offset + band * args.tiling.slot_depth * slab_bytes;
        uint32_t input = slot.address();
        Weights even;
        Weights odd;
        Slab<Kind, Half> next(args.packing, slab);
#pragma unroll 1
        for (; first + 2 <= end; first += 2) {
            const Slab<Kind, Half> second(args.packing, slab + slab_bytes);
            add_slab(sums, even, next, input, first % STRETCH_SLABS == 0);
            slab += 2 * slab_bytes;
            if (first + 2 < end)
                next = Slab<Kind, Half>(args.packing, slab);
            add_slab(sums, odd, second, input + layout.input_bytes, false);
            input += 2 * layout.input_bytes;
        }
        if constexpr (Hopper)
            wgmma_wait();
        if (first < end) {
            add_slab(sums, even, next, input, first % STRETCH_SLABS == 0);
            if constexpr (Hopper)
                wgmma_wait();
        }
        pin(sums);
    }

    DEVICE void sum_tile(Sums &totals, const product_launch &args, Ring<Hopper> &ring,
                         uint32_t band)
    {
        Sums sums = {};
        for (uint32_t first = 0; first < args.depth;) {
            const Ring<Hopper> slot = ring.take();
            add_slot(sums, args, slot, first, band);
            /* The products have used every load, so no fence is needed. */
            slot.release();
            first += args.tiling.slot_depth;
            if (first % STRETCH_SLABS == 0 || first >= args.depth) {
#pragma unroll
                for (uint32_t i = 0; i < Rows / 2; i++)
                    totals[i] += sums[i];
            }
        }
    }

    /* For a block with one tile, whose slots are stretches. The running totals pass between a
     * band's two warps. Returns whether this one ends with them. */
    DEVICE bool share_tile(Sums &totals, const product_launch &args, Ring<Hopper> ring,
                           uint32_t band, uint32_t turn)
    {
        float *passed = reinterpret_cast<float *>(shared_memory + shared_memory_bytes() -
                                                  PASSED_TOTALS_BYTES(Rows)) +
                        band * WARP + lane_index();
        const uint32_t last = (args.depth - 1) / STRETCH_SLABS;
        Sums sums = {};
        ring.skip(turn);
        for (uint32_t stretch = turn; stretch <= last; stretch += 2) {
            const Ring<Hopper> slot = ring.take();
            ring.skip(1);
            add_slot(sums, args, slot, stretch * STRETCH_SLABS, band);
            slot.release();
            if (stretch > 0)
                asm volatile("bar.sync %0, 64;" ::"r"(1 + 2 * band + turn) : "memory");
#pragma unroll
            for (uint32_t i = 0; i < Rows / 2; i++) {
                totals[i] = (stretch > 0 ? passed[i * WARPGROUP] : 0) + sums[i];
                passed[i * WARPGROUP] = totals[i];
            }
            if (stretch < last)
                asm volatile("bar.arrive %0, 64;" ::"r"(2 + 2 * band - turn) : "memory");
        }
        return last % 2 == turn;
    }

    DEVICE void sum_tiles(const product_launch &args, Ring<Hopper> ring, uint32_t warp)
    {
        const TileOrder order(args, args.experts.tile_count);
        const bool shares = Hopper && Rows <= MOST_SHARED_TILE_ROWS && args.tiling.shares_depth;
        const uint32_t band = shares ? warp % 4 : warp;
        for (uint32_t turn = order.first_turn; turn < order.end; turn += order.stride) {
            const Tile tile = order.tile(turn);
            const OutputPair pair(args, tile.expert, tile.first_column / BAND_ROWS + band,
                                  lane_index() / 4);
            wait_for_input(args);
            Sums totals = {};
            if (!shares)
                sum_tile(totals, args, ring, band);
            else if (!share_tile(totals, args, ring, band, warp / 4))
                break;
            pair.store<Half>(totals, tile.first_row + lane_index() % 4 * 2, tile.end_row);
        }
        /* As a companion, or without a tile, it must not end first. */
        wait_for_earlier_kernels();
    }
};

template <bool Hopper, packed_kind Kind, bool Half, uint32_t Rows>
static __global__ void
    __launch_bounds__((2 * WARPGROUP + PackedTiles<Hopper, Kind, Half, Rows>::FEEDING_THREADS), 1)
        packed_tiles(const __grid_constant__ product_launch args)
{
    using Self = PackedTiles<Hopper, Kind, Half, Rows>;
    if constexpr (COMPILING_FOR_HOPPER || !Hopper) {
        const tiling &tiling = args.tiling;
        const uint32_t summing_warps = (blockDim.x - Self::FEEDING_THREADS) / WARP;
        Ring<Hopper> ring{tiling.slot_count, tiling.slot_bytes,
                          Hopper ? tiling.cluster_columns : 1};
        ring.open(2, tiling.columns / BAND_ROWS);
        const uint32_t warp = warp_index();
        if (warp >= summing_warps) {
            if constexpr (Self::NEEDS_REGISTERS)
                lend_registers();
            if (warp == summing_warps && ring.lane_fills())
                feed_bands(args, ring);
            if (warp == summing_warps + 1 && ring.lane_fills())
                feed(args, ring, args.experts.tile_count, false);
        } else {
            if constexpr (Self::NEEDS_REGISTERS)
                borrow_registers();
            Self::sum_tiles(args, ring, warp);
        }
    }
}
