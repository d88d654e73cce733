/* Which tiles of a product a block takes, and the warps that copy their operands. */
#pragma once

#include "kernels/cuda/device/ring.cuh"
#include "kernels/cuda/product/pacer.cuh"
#include "kernels/cuda/product/product.h"

/* A slot holds slot_depth blocks of the input, and then as many of the weights. */
struct SlotLayout {
    uint32_t input_bytes; /* Of one block. */
    uint32_t weights_offset;

    METHOD explicit SlotLayout(const product_launch &args)
        : input_bytes(min(args.tiling.rows, ROUND_UP(args.row_count, SWIZZLE_ROWS)) * BLOCK_BYTES),
          weights_offset(args.tiling.holds_input ? 0 : args.tiling.slot_depth * input_bytes)
    {
    }
};

/* A companion starts only once the product before it has waited. */
DEVICE void wait_for_input(const product_launch &args)
{
    if (args.addend.signal)
        wait_for_signal(args.addend.signal, args.addend.ticket);
    else if (!args.is_companion)
        wait_for_earlier_kernels();
}

/* The first `threads` of a block copy all of a few rows to [block][row][128]. It is set up before
 * the rows are there. */
struct RowCopy {
    uint32_t block_chunks;
    uint32_t blocks_at_once;
    uint32_t first_block; /* This thread's. */

    METHOD RowCopy(uint32_t row_count, uint32_t threads)
        : block_chunks(row_count * (BLOCK_BYTES / CHUNK_BYTES)),
          blocks_at_once(threads / block_chunks), first_block(threadIdx.x / block_chunks)
    {
        have_ready(blocks_at_once);
        have_ready(first_block);
    }

    METHOD void start(uint32_t target, tiled rows, uint32_t depth) const
    {
        if (first_block >= blocks_at_once)
            return;
        const uint32_t stride = rows.row_count * BLOCK_BYTES;
        const uint32_t chunk = threadIdx.x - first_block * block_chunks;
        const char *source = rows.bytes + first_block * stride + chunk * CHUNK_BYTES;
        target += threadIdx.x * CHUNK_BYTES;
#pragma unroll 1
        for (uint32_t block = first_block; block < depth; block += blocks_at_once) {
            copy_chunk(target, source);
            target += blocks_at_once * block_chunks * CHUNK_BYTES;
            source += blocks_at_once * stride;
        }
    }
};

struct Tile {
    uint32_t first_row;
    uint32_t first_column;
    uint32_t end_row; /* Of the rows that exist, which may lie past the tile. */
    uint32_t expert;
};

/* A block's turns. With experts, blocks take the listed tiles in turn, each from left to right.
 * The first weights wait for all of this, so it leaves true divisions to the host. */
struct TileOrder {
    const product_launch &args;
    const struct tiling &tiling;
    bool has_experts;
    uint32_t row_in_cluster;
    uint32_t column_in_cluster;
    uint32_t down;
    uint32_t first_turn;
    uint32_t stride;
    uint32_t end;

    METHOD TileOrder(const product_launch &launch, bool experts)
        : args(launch), tiling(launch.tiling), has_experts(experts), down(tiling.turns.down)
    {
        const uint32_t cluster = tiling.cluster_rows * tiling.cluster_columns;
        row_in_cluster = blockIdx.x & (tiling.cluster_rows - 1);
        column_in_cluster = (blockIdx.x & (cluster - 1)) >> exponent_of(tiling.cluster_rows);
        first_turn = blockIdx.x >> exponent_of(cluster);
        stride = gridDim.x >> exponent_of(cluster);
        if (has_experts) {
            if (!args.experts.listed_earlier)
                wait_for_earlier_kernels();
            down = __ldcg(args.experts.tile_count);
        }
        end = down * tiling.turns.across.value;
    }

    METHOD Tile tile(uint32_t turn) const
    {
        const turns &turns = tiling.turns;
        if (has_experts) {
            const expert_tile *listed = args.experts.tiles + quotient_by(turn, turns.across);
            return {__ldcg(&listed->first_row), remainder_by(turn, turns.across) * tiling.columns,
                    __ldcg(&listed->end_row), __ldcg(&listed->expert)};
        }
        const uint32_t band_top = quotient_by(turn, turns.in_band) * turns.band_height.value;
        const bool is_last = band_top + turns.band_height.value >= down;
        const divisor height = is_last ? turns.last_band_height : turns.band_height;
        const uint32_t within = remainder_by(turn, turns.in_band);
        const uint32_t row =
            (band_top + remainder_by(within, height)) * tiling.cluster_rows + row_in_cluster;
        const uint32_t column =
            quotient_by(within, height) * tiling.cluster_columns + column_in_cluster;
        return {row * tiling.rows, column * tiling.columns, args.row_count, 0};
    }
};

/* One operand of a product, as the warp that copies it sees it. Blocks of a cluster that need the
 * same rows each copy a share to all of them. */
struct Operand {
    tiled matrix;
    size_t stride;
    uint32_t room; /* For one block, in a slot. */
    uint32_t slot_offset;
    uint32_t sharers; /* A power of two. */
    uint32_t share;
    uint16_t receivers;
    uint64_t policy;

    DEVICE Operand input(const product_launch &args, const TileOrder &order)
    {
        const tiling &tiling = args.tiling;
        uint16_t same_row = 0;
        for (uint32_t column = 0; column < tiling.cluster_columns; column++)
            same_row |= 1 << (column * tiling.cluster_rows + order.row_in_cluster);
        return {args.input, tiling.input_stride,    SlotLayout(args).input_bytes,
                0,          tiling.cluster_columns, order.column_in_cluster,
                same_row,   cache_policy(false)};
    }

    DEVICE Operand weights(const product_launch &args, const TileOrder &order)
    {
        const tiling &tiling = args.tiling;
        uint16_t same_column = ((1 << tiling.cluster_rows) - 1)
                               << (order.column_in_cluster * tiling.cluster_rows);
        bool read_once = order.has_experts ? tiling.rows == 64 : tiling.weights_leave_first;
        return {args.weights,
                tiling.weights_stride,
                tiling.columns * BLOCK_BYTES,
                SlotLayout(args).weights_offset,
                tiling.cluster_rows,
                order.row_in_cluster,
                same_column,
                cache_policy(read_once)};
    }
};

/* One lane issues every copy, and a narrow tile needs one every 100 cycles, so its loops do little
 * else. */
template <bool Hopper, bool Shared, bool Paced = false>
DEVICE void feed_tile(const product_launch &args, const Operand &operand, uint32_t first_row,
                      uint32_t end_row, Ring<Hopper> &ring, Pacer &pacer)
{
    constexpr uint32_t COPIES_AT_ONCE = 4;
    constexpr uint32_t LONE_COPY_CYCLES = 256; /* With its pacing. */
    const uint32_t slot_depth = args.tiling.slot_depth;
    const size_t stride = operand.stride;
    const size_t start = size_t(first_row) * BLOCK_BYTES;
    /* A cluster may overhang the matrix. */
    const uint32_t bytes =
        first_row < end_row ? min(operand.room, (end_row - first_row) * BLOCK_BYTES) : 0;
    const uint32_t share_bytes = bytes >> exponent_of(operand.sharers);
    const uint32_t offset = operand.slot_offset + operand.share * share_bytes;
    const char *source = operand.matrix.bytes + start + operand.share * share_bytes;
    const bool contiguous = operand.sharers == 1 && bytes == stride && bytes == operand.room;

    for (uint32_t left = args.depth; left;) {
        if (Paced && pacer.cycles && ring.lap && bytes) {
            pacer.prefetch(source, stride, bytes, min(left, args.tiling.prefetched_blocks));
            pacer.cycles = 0;
        }
        uint32_t count = min(slot_depth, left);
        left -= count;
        ring.begin_filling(count * bytes);
        uint32_t target = ring.address() + offset;
        auto copy_block = [&] {
            if constexpr (Shared)
                ring.multicast(target, source, share_bytes, operand.policy, operand.receivers);
            else
                ring.copy(target, source, share_bytes, operand.policy);
            target += operand.room;
            source += stride;
            count--;
        };
        if (contiguous) {
            ring.copy(target, source, count * bytes, operand.policy);
            source += count * bytes;
        } else if (bytes) {
#pragma unroll 1
            while (Hopper && count >= COPIES_AT_ONCE &&
                   !(Paced && pacer.cycles > LONE_COPY_CYCLES)) {
                if constexpr (Paced)
                    pacer.wait(COPIES_AT_ONCE);
#pragma unroll
                for (uint32_t i = 0; i < COPIES_AT_ONCE; i++)
                    copy_block();
            }
#pragma unroll 1
            while (count > 0) {
                if constexpr (Paced)
                    pacer.wait();
                copy_block();
            }
        }
        ring.end_filling();
    }
}

/* With its own weights requested and no input yet, a product fetches pieces from all over the next
 * one's. That one then reads from L2 and from memory at once. */
DEVICE void prefetch_follower(const product_launch &args, const Ring<true> &ring, Pacer &pacer)
{
    const tiling &tiling = args.tiling;
    /* Memory would idle while few_rows.cuh sums. It ends by releasing its last slot but one. */
    if (tiling.holds_input && tiling.slot_count > 1)
        pacer.arrival = ring.release_of(tiling.slot_count - 2);
    pacer.cycles = pacer.cycles ? tiling.follower_pace : 0;
    pacer.prefetch(args.follower.bytes + size_t(blockIdx.x) * tiling.follower_period,
                   size_t(gridDim.x) * tiling.follower_period, FOLLOWER_PIECE_BYTES,
                   tiling.follower_pieces);
}

/* Weights depend on no earlier kernel but a routing, so memory stays busy with them while those
 * end. Without bulk copies, this warp may be one of several `copiers` for its operand. */
template <bool Hopper>
DEVICE void feed(const product_launch &args, Ring<Hopper> ring, bool has_experts, bool is_weights,
                 uint32_t copiers = 1, uint32_t copier = 0)
{
    const TileOrder order(args, has_experts);
    Operand operand = is_weights ? Operand::weights(args, order) : Operand::input(args, order);
    if constexpr (!Hopper) {
        operand.sharers = copiers;
        operand.share = copier;
    }
    const uint32_t arrival = ring.barrier_of(args.tiling.holds_input ? ring.slot_count : 0);
    Pacer pacer = {is_weights ? args.tiling.pace : 0, arrival};
    for (uint32_t turn = order.first_turn; turn < order.end; turn += order.stride) {
        Tile tile = order.tile(turn);
        uint32_t first_row = is_weights ? tile.first_column : tile.first_row;
        uint32_t end_row = is_weights ? operand.matrix.row_count : tile.end_row;
        if (has_experts && is_weights)
            operand.matrix.bytes = args.weights.bytes + tile.expert * args.experts.expert_bytes;
        if (!is_weights)
            wait_for_input(args);
        if (!is_weights && args.has_companion)
            allow_next_kernel();
        if (Hopper && !has_experts && operand.sharers > 1)
            feed_tile<Hopper, true>(args, operand, first_row, end_row, ring, pacer);
        else if (Hopper && !has_experts && pacer.cycles)
            feed_tile<Hopper, false, Hopper>(args, operand, first_row, end_row, ring, pacer);
        else
            feed_tile<Hopper, false>(args, operand, first_row, end_row, ring, pacer);
    }
    /* Started any sooner, the next kernel would only take room from this one. */
    if (is_weights && !args.has_companion)
        allow_next_kernel();
    if constexpr (Hopper) {
        if (is_weights)
            prefetch_follower(args, ring, pacer);
    }
    ring.drain();
}
