/* output = input x 16-bit weights, for a few rows and a narrow tile, on Hopper. The shapes and the
 * order of summation are those of kernel.cuh, and so are the bits.
 *
 * Here one chain of products sets the pace, so nothing may hold it up. A block fetches all the
 * input at once, and not by bulk copies, which would queue behind those of the weights. The tensor
 * cores take it from registers, since from shared memory they would read 64 rows. A block has one
 * tile.
 */
#pragma once

#include "kernels/cuda/device/wgmma.cuh"
#include "kernels/cuda/product/epilogue.cuh"

template <bool Half, uint32_t Columns>
struct FewRowsProduct {
    static constexpr uint32_t BLOCKS_AHEAD = 2;

    const product_launch &args;
    Ring<true> ring;
    bool has_rows; /* Only the first warp has. */
    uint32_t block_bytes = args.row_count * BLOCK_BYTES;
    /* The input lies behind the ring, as [block][row][128]. */
    uint32_t input = ring.base + ring.end_offset();
    Fragment fragments[NARROW_BLOCKS_AT_ONCE][MMAS_PER_BLOCK] = {};
    float sums[Columns / 2] = {};

    METHOD void fetch_input(const RowCopy &copy) const
    {
        copy.start(input, args.input, args.depth);
        wait_for_chunks();
        asm volatile("bar.sync 1, %0;" ::"n"(WARPGROUP) : "memory");
        if (threadIdx.x == 0)
            barrier_arrive(ring.barrier_of(ring.slot_count));
    }

    /* The tensor cores' other rows repeat the last, and blocks past the depth likewise. */
    METHOD void load(Fragment (&loaded)[MMAS_PER_BLOCK], uint32_t block) const
    {
        const uint32_t row = min(lane_index() % 16, args.row_count - 1);
        const uint32_t own = input + min(block, args.depth - 1) * block_bytes +
                             tiled_offset(0, row, lane_index() / 16 * CHUNK_BYTES);
#pragma unroll
        for (uint32_t i = 0; i < MMAS_PER_BLOCK; i++)
            load_fragment_if(has_rows, loaded[i], own ^ i * MMA_DEPTH_BYTES);
    }

    METHOD void add_blocks(uint32_t first, uint64_t weights)
    {
#pragma unroll
        for (uint32_t block = 0; block < NARROW_BLOCKS_AT_ONCE; block++) {
#pragma unroll
            for (uint32_t i = 0; i < MMAS_PER_BLOCK; i++)
                pin(fragments[block][i].at);
            wgmma_begin();
#pragma unroll
            for (uint32_t i = 0; i < MMAS_PER_BLOCK; i++) {
                const uint32_t offset = block * Columns * BLOCK_BYTES + i * MMA_DEPTH_BYTES;
                wgmma<Half, false>(sums, fragments[block][i], skip_bytes(weights, offset), true);
            }
            wgmma_end();
            const uint32_t later = block + BLOCKS_AHEAD;
            load(fragments[later % NARROW_BLOCKS_AT_ONCE], first + later);
            wgmma_wait<1>();
        }
    }

    METHOD void sum_depth()
    {
#pragma unroll
        for (uint32_t block = 0; block < BLOCKS_AHEAD; block++)
            load(fragments[block], block);
        Ring<true> previous = ring;
        pin(sums);
        for (uint32_t block = 0; block < args.depth;) {
            const Ring<true> slot = ring.take();
            const uint32_t end = min(block + args.tiling.slot_depth, args.depth);
            uint64_t weights = describe_tiled(slot.address());
#pragma unroll 1
            do {
                add_blocks(block, weights);
                weights = skip_bytes(weights, NARROW_BLOCKS_AT_ONCE * Columns * BLOCK_BYTES);
                block += NARROW_BLOCKS_AT_ONCE;
            } while (block < end);
            if (has_rows && end > args.tiling.slot_depth)
                previous.release();
            previous = slot;
        }
        wgmma_wait();
        pin(sums);
    }

    METHOD void multiply()
    {
        const Tile tile = {0, blockIdx.x * Columns, args.row_count, 0};
        const RowCopy copy(args.row_count, WARPGROUP);
        wait_for_input(args);
        if (args.has_companion)
            allow_next_kernel();
        fetch_input(copy);
        sum_depth();
        if (has_rows)
            finish_tile(sums, args, tile, 0);
        /* As a companion it must not end first. */
        wait_for_earlier_kernels();
    }
};

template <bool Half, uint32_t Columns>
static __global__ void __launch_bounds__(FEW_ROWS_THREADS, 3)
    few_rows_product(const __grid_constant__ product_launch args)
{
    if constexpr (COMPILING_FOR_HOPPER) {
        const Ring<true> ring{args.tiling.slot_count, args.tiling.slot_bytes, 1};
        /* One more barrier opens with the input. */
        Ring<true>{ring.slot_count + 1, ring.slot_bytes, 1}.open(1, 1);
        const uint32_t warp = warp_index();
        if (warp < WARPGROUP / WARP)
            FewRowsProduct<Half, Columns>{args, ring, warp == 0}.multiply();
        else if (ring.lane_fills())
            feed(args, ring, false, true);
    }
}
