/* output = input x packed weights, for at most eight rows, or as many of each expert.
 *
 *   input    [rows, depth]     tiled
 *   weights  [outputs, depth]  slabs
 *
 * A block takes a run of bands. Its warps take their stretches in turn, each through slots that it
 * fills itself, and leave their sums in shared memory. So even a narrow, deep matrix keeps every
 * processor busy.
 *
 * Summation: each stretch starts at zero and takes its depth in order, 16 products at a time, in
 * the tensor core's FP32 accumulator. The stretches are then added in order. */
#pragma once

#include "kernels/cuda/packed/outputs.cuh"
#include "kernels/cuda/packed/slab.cuh"
#include "kernels/cuda/product/feeder.cuh"

/* One block's part of the product. */
struct BandRun {
    uint32_t expert = 0;
    uint32_t first_row = 0;
    uint32_t first_band = 0;
    uint32_t band_count = 0;
    uint32_t stretches; /* Of each band. */

    METHOD explicit BandRun(const product_launch &args)
        : stretches(DIVIDE_UP(args.depth, STRETCH_SLABS))
    {
        uint32_t sharers = gridDim.x;
        if (args.experts.tile_count) {
            if (!args.experts.listed_earlier)
                wait_for_earlier_kernels();
            sharers = gridDim.x / args.experts.most_tiles;
            const uint32_t tile = blockIdx.x / sharers;
            expert = __ldcg(&args.experts.tiles[tile].expert);
            first_row = __ldcg(&args.experts.tiles[tile].first_row);
            if (tile >= __ldcg(args.experts.tile_count))
                return;
        }
        const uint32_t bands = product_columns(&args) / BAND_ROWS;
        const uint32_t share = blockIdx.x % sharers;
        first_band = share * bands / sharers;
        band_count = (share + 1) * bands / sharers - first_band;
    }
};

template <bool Hopper, packed_kind Kind, bool Half>
struct FewRows {
    const product_launch &args;
    const BandRun &run;
    /* Behind the ring lie the input, as [block][row][128], and the sums, as [stretch][row][g]. */
    uint32_t input_offset;
    uint32_t warps = blockDim.x / WARP;
    uint32_t item_count = run.band_count * run.stretches;
    uint32_t block_bytes = args.row_count * BLOCK_BYTES;
    float2 *partials =
        reinterpret_cast<float2 *>(shared_memory + input_offset + args.depth * block_bytes);

    /* An item is a stretch of a band. */
    METHOD void request(uint32_t item, Ring<Hopper> slot) const
    {
        if (item >= item_count || !slot.lane_fills())
            return;
        const uint32_t slab_bytes = args.packing.slab_bytes;
        const uint32_t first = item % run.stretches * STRETCH_SLABS;
        const uint32_t slab = (run.first_band + item / run.stretches) * args.depth + first;
        const uint32_t bytes = min(uint32_t(STRETCH_SLABS), args.depth - first) * slab_bytes;
        const char *weights = args.weights.bytes + run.expert * args.experts.expert_bytes;
        slot.begin_filling(bytes);
        slot.copy(slot.address(), weights + size_t(slab) * slab_bytes, bytes, cache_policy(true));
        slot.end_filling();
    }

    METHOD void fill_slots(Ring<Hopper> ring, uint32_t first, uint32_t end) const
    {
        for (ring.slot = first + warp_index(); ring.slot < end; ring.slot += warps)
            request(ring.slot, ring);
    }

    METHOD void fetch_input(const RowCopy &copy, uint32_t target) const
    {
        const tiled rows = {args.input.bytes + run.first_row * BLOCK_BYTES, args.input.row_count};
        copy.start(target, rows, args.depth);
    }

    /* `input` is the lane's address for the block's first half. */
    METHOD void add_slab(float (&sums)[4], const char *slab, uint32_t input) const
    {
        Fragment weights[MMAS_PER_BLOCK];
        Slab<Kind, Half>(args.packing, slab).expand(weights);
#pragma unroll
        for (uint32_t half = 0; half < 2; half++) {
            Fragment right = load_fragment<false>(input ^ half * BLOCK_BYTES / 2);
            mma<Half>(sums, weights[2 * half], make_uint2(right.at[0], right.at[1]));
            mma<Half>(sums, weights[2 * half + 1], make_uint2(right.at[2], right.at[3]));
        }
    }

    METHOD void sum_stretches(Ring<Hopper> ring, uint32_t warp) const
    {
        const uint32_t lane = lane_index();
        /* The tensor cores' other columns repeat the last row. */
        const uint32_t own_row = min(lane % 8, args.row_count - 1);
        const uint32_t input =
            ring.base + input_offset + tiled_offset(0, own_row, lane / 8 * CHUNK_BYTES);
        const uint32_t slab_bytes = args.packing.slab_bytes;
        ring.skip(warp);
        for (uint32_t item = warp; item < item_count; item += warps) {
            const uint32_t first = item % run.stretches * STRETCH_SLABS;
            const uint32_t inputs = input + first * block_bytes;
            Ring<Hopper> slot = ring.take();
            ring.skip(warps - 1);
            float sums[4] = {};
            if (first + STRETCH_SLABS <= args.depth) {
#pragma unroll
                for (uint32_t i = 0; i < STRETCH_SLABS; i++)
                    add_slab(sums, slot.bytes() + i * slab_bytes, inputs + i * block_bytes);
            } else {
#pragma unroll 1
                for (uint32_t i = 0; first + i < args.depth; i++)
                    add_slab(sums, slot.bytes() + i * slab_bytes, inputs + i * block_bytes);
            }
            slot.release_after_loads();
            slot.skip(slot.slot_count);
            request(item + slot.slot_count, slot);
#pragma unroll
            for (uint32_t i = 0; i < 2; i++) {
                uint32_t row = lane % 4 * 2 + i;
                if (row < args.row_count)
                    partials[(item * args.row_count + row) * 8 + lane / 4] = {sums[i], sums[i + 2]};
            }
        }
    }

    /* An index counts [band][row][g]. */
    METHOD OutputPair pair_at(uint32_t index) const
    {
        return {args, run.expert, run.first_band + index / 8 / args.row_count, index % 8};
    }

    METHOD void finish(uint32_t index, const OutputPair &pair) const
    {
        const uint32_t stride = args.row_count * 8;
        const float2 *own = partials + index / stride * run.stretches * stride + index % stride;
        float2 total = {};
#pragma unroll 4
        for (uint32_t i = 0; i < run.stretches; i++)
            total = make_float2(total.x + own[i * stride].x, total.y + own[i * stride].y);
        const uint32_t row = run.first_row + index % stride / 8;
        const float sums[] = {total.x, 0, total.y, 0};
        pair.store<Half>(sums, row, row + 1);
    }

    METHOD void multiply(Ring<Hopper> ring) const
    {
        /* More would only delay the loads of the kernels that still run. */
        const uint32_t early_slots = args.tiling.early_slots;
        fill_slots(ring, 0, early_slots);
        const OutputPair first_pair = pair_at(threadIdx.x);
        const RowCopy copy(args.row_count, blockDim.x);
        wait_for_input(args);
        allow_next_kernel();
        fetch_input(copy, ring.base + input_offset);
        fill_slots(ring, early_slots, ring.slot_count);
        wait_for_chunks();
        __syncthreads();
        sum_stretches(ring, warp_index());
        __syncthreads();
        for (uint32_t i = threadIdx.x; i < run.band_count * args.row_count * 8; i += blockDim.x)
            finish(i, i == threadIdx.x ? first_pair : pair_at(i));
    }
};

template <bool Hopper, packed_kind Kind, bool Half>
static __global__ void __launch_bounds__(MOST_STRETCH_WARPS *WARP, 2)
    packed_few_rows(const __grid_constant__ product_launch args)
{
    if constexpr (COMPILING_FOR_HOPPER || !Hopper) {
        Ring<Hopper> ring{args.tiling.slot_count, args.tiling.slot_bytes, 1};
        ring.open(1, 1);
        const BandRun run(args);
        if (run.band_count)
            FewRows<Hopper, Kind, Half>{args, run, ring.end_offset()}.multiply(ring);
        /* As a companion, or without work, it must not end first. */
        wait_for_earlier_kernels();
    }
}
