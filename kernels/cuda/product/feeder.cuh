/* Which tiles of a product a block takes, and the warp that copies their operands. */
#pragma once

#include "kernels/cuda/device/ring.cuh"

/* A slot holds slot_depth blocks, each the input's rows and then the weights'. */
struct SlotLayout {
    uint32_t input_bytes;
    uint32_t block_bytes;

    METHOD explicit SlotLayout(const product_launch &args)
        : input_bytes(min(args.tiling.rows, args.input.row_count) * BLOCK_BYTES),
          block_bytes(input_bytes + args.tiling.columns * BLOCK_BYTES)
    {
    }
};

struct Tile {
    uint32_t first_row;
    uint32_t first_column;
};

/* Clusters take turns. They run down a band of rows before moving across, so that the tiles in
 * progress at one time share most of their operands in L2. */
struct TileOrder {
    static constexpr uint32_t BAND_ROWS = 2048;

    const struct tiling &tiling;
    uint32_t row_in_cluster;
    uint32_t column_in_cluster;
    uint32_t down; /* Turns that cover the rows. */
    uint32_t across;
    uint32_t first_turn;
    uint32_t stride;
    uint32_t end;

    METHOD explicit TileOrder(const product_launch &args) : tiling(args.tiling)
    {
        uint32_t cluster = tiling.cluster_rows * tiling.cluster_columns;
        row_in_cluster = blockIdx.x % cluster % tiling.cluster_rows;
        column_in_cluster = blockIdx.x % cluster / tiling.cluster_rows;
        down = DIVIDE_UP(args.row_count, tiling.rows * tiling.cluster_rows);
        across = DIVIDE_UP(args.weights.row_count, tiling.columns * tiling.cluster_columns);
        first_turn = blockIdx.x / cluster;
        stride = gridDim.x / cluster;
        end = down * across;
    }

    METHOD Tile tile(uint32_t turn) const
    {
        uint32_t band = BAND_ROWS / (tiling.rows * tiling.cluster_rows);
        uint32_t band_top = turn / (band * across) * band;
        uint32_t height = min(band, down - band_top);
        uint32_t within = turn - band_top * across;
        uint32_t row = (band_top + within % height) * tiling.cluster_rows + row_in_cluster;
        uint32_t column = within / height * tiling.cluster_columns + column_in_cluster;
        return {row * tiling.rows, column * tiling.columns};
    }
};

/* A tile's rows of one operand. Blocks that need the same rows each copy a share to all. */
struct Operand {
    const char *source;
    size_t block_stride;
    uint32_t bytes; /* Of one block. 0 where a cluster overhangs the matrix. */
    uint32_t share_bytes;
    uint32_t share_offset;
    uint16_t receivers; /* 0 if no other block needs it. */
    uint64_t policy;

    METHOD Operand(tiled matrix, uint32_t first_row, uint32_t row_count, uint32_t sharers,
                   uint32_t share, uint16_t sharer_mask, bool read_once)
    {
        bytes = min(row_count, matrix.row_count - min(first_row, matrix.row_count)) * BLOCK_BYTES;
        share_bytes = bytes / sharers;
        share_offset = share * share_bytes;
        source = matrix.bytes + size_t(first_row) * BLOCK_BYTES + share_offset;
        block_stride = size_t(matrix.row_count) * BLOCK_BYTES;
        receivers = sharers > 1 ? sharer_mask : 0;
        policy = cache_policy(read_once);
    }
};

template <bool Hopper> struct Feeder {
    const product_launch &args;
    const SlotLayout layout;
    const TileOrder order;

    METHOD explicit Feeder(const product_launch &launch)
        : args(launch), layout(launch), order(launch)
    {
    }

    METHOD void feed(Ring<Hopper> ring) const
    {
        uint32_t slot_depth = args.tiling.slot_depth;
        for (uint32_t turn = order.first_turn; turn < order.end; turn += order.stride) {
            Tile tile = order.tile(turn);
            Operand input = input_of(tile);
            Operand weights = weights_of(tile);
            uint32_t begun = turn == order.first_turn ? run_ahead(ring, input, weights) : 0;
            for (uint32_t first = 0; first < args.depth; first += slot_depth) {
                if (first >= begun)
                    begin_slot(ring, input, weights, first);
                copy(ring, input, 0, first);
                ring.end_filling();
            }
        }
        /* The next product's first weights now queue up right behind our last. */
        allow_next_kernel();
        ring.drain();
    }

  private:
    METHOD Operand input_of(Tile tile) const
    {
        const tiling &tiling = args.tiling;
        uint16_t same_row = 0;
        for (uint32_t column = 0; column < tiling.cluster_columns; column++)
            same_row |= 1 << (column * tiling.cluster_rows + order.row_in_cluster);
        return Operand(args.input, tile.first_row, tiling.rows, tiling.cluster_columns,
                       order.column_in_cluster, same_row, false);
    }

    METHOD Operand weights_of(Tile tile) const
    {
        const tiling &tiling = args.tiling;
        uint16_t same_column = ((1 << tiling.cluster_rows) - 1)
                               << (order.column_in_cluster * tiling.cluster_rows);
        return Operand(args.weights, tile.first_column, tiling.columns, tiling.cluster_rows,
                       order.row_in_cluster, same_column, order.down == 1);
    }

    METHOD uint32_t blocks_from(uint32_t first) const
    {
        return min(args.tiling.slot_depth, args.depth - first);
    }

    METHOD void copy(const Ring<Hopper> &ring, const Operand &operand, uint32_t offset,
                     uint32_t first) const
    {
        uint32_t count = operand.bytes ? blocks_from(first) : 0;
        const char *source = operand.source + first * operand.block_stride;
        offset += operand.share_offset;
#pragma unroll 1
        for (uint32_t block = 0; block < count; block++) {
            if (Hopper && operand.receivers)
                ring.multicast(offset, source, operand.share_bytes, operand.policy,
                               operand.receivers);
            else
                ring.copy(offset, source, operand.bytes, operand.policy);
            offset += layout.block_bytes;
            source += operand.block_stride;
        }
    }

    METHOD void begin_slot(const Ring<Hopper> &ring, const Operand &input, const Operand &weights,
                           uint32_t first) const
    {
        ring.begin_filling(blocks_from(first) * (input.bytes + weights.bytes));
        copy(ring, weights, layout.input_bytes, first);
    }

    /* Weights depend on no earlier kernel, so memory stays busy with them while those end.
     * Returns the depth whose slots now lack only their input. */
    METHOD uint32_t run_ahead(Ring<Hopper> ring, const Operand &input, const Operand &weights) const
    {
        if constexpr (!Hopper)
            return 0;
        const tiling &tiling = args.tiling;
        uint32_t begun = min(args.depth, tiling.slot_count * tiling.slot_depth);
        for (uint32_t first = 0; first < begun; first += tiling.slot_depth) {
            begin_slot(ring, input, weights, first);
            ring.advance();
        }
        uint32_t end = weights.bytes ? min(args.depth, begun + tiling.prefetch_depth) : 0;
        if (elect_lane())
            for (uint32_t block = begun; block < end; block++)
                prefetch_to_l2(weights.source + block * weights.block_stride, weights.share_bytes);
        wait_for_earlier_kernels();
        return begun;
    }
};
