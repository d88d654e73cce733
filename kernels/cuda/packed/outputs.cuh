/* What becomes of the finished sums of a band's rows g and g + 8: scale, bias, addend,
 * nonlinearity, rounding. */
#pragma once

#include "kernels/cuda/product/epilogue.cuh"

struct OutputPair {
    const product_launch *args;
    uint32_t output; /* The first. A gated pair makes only one. */
    float2 scale = {1, 1};
    float2 bias = {-0.0F, -0.0F};

    /* Made before the sums are, so that its loads take no time. The band need not exist. */
    METHOD OutputPair(const product_launch &launch, uint32_t expert, uint32_t band, uint32_t g)
        : args(&launch)
    {
        const bool gated = args->output_kind == OUTPUT_GATED;
        output = (band * 8 + g) * (gated ? 1 : 2);
        if (output >= args->output_count)
            return;
        if (args->packing.kind == PACKED_SYMMETRIC)
            scale = make_float2(SYMMETRIC_SUM_FACTOR, SYMMETRIC_SUM_FACTOR);
        if (args->weight_scales) {
            const float *own = args->weight_scales + size_t(expert) * args->experts.expert_scales +
                               band * BAND_ROWS + g;
            scale = make_float2(__ldg(own), __ldg(own + 8));
        }
        if (args->bias) {
            const float *own = bias_of(*args, expert) + output;
            bias = make_float2(__ldg(own), __ldg(own + (gated ? args->output_count : 1)));
        }
    }

    template <bool Half, uint32_t Count>
    METHOD void add_addend(float (&sums)[Count], uint32_t row, uint32_t end_row) const
    {
        const uint32_t second = args->output_kind == OUTPUT_GATED ? args->output_count : 1;
#pragma unroll
        for (uint32_t i = 0; i < Count; i++) {
            uint32_t own_row = min(row + i / 4 * 8 + i % 2, end_row - 1);
            const char *value = addend_at(*args, own_row, output + i / 2 % 2 * second);
            sums[i] += unpack_pair(as<uint16_t>(value), Half).x;
        }
    }

    /* `sums` are in the tensor cores' order, for the rows 8j + `row` and the one after each. Rows
     * from `end_row` are left out. */
    template <bool Half, uint32_t Count>
    METHOD void store(const float (&sums)[Count], uint32_t row, uint32_t end_row) const
    {
        float finished[Count];
#pragma unroll
        for (uint32_t i = 0; i < Count; i++)
            finished[i] = i / 2 % 2 ? sums[i] * scale.y + bias.y : sums[i] * scale.x + bias.x;
        if (args->addend.bytes) {
            wait_for_earlier_kernels();
            if (output < args->output_count)
                add_addend<Half>(finished, row, end_row);
        }

        const Nonlinearity activate(*args);
        auto write = [&](char *even, char *odd, size_t row_bytes, auto round) {
#pragma unroll
            for (uint32_t i = 0; i < Count / 2; i++) {
                float upper = finished[i / 2 * 4 + i % 2];
                float lower = finished[i / 2 * 4 + i % 2 + 2];
                store_if(int32_t(i / 2 * 8 + i % 2) < int32_t(end_row - row),
                         (i % 2 ? odd : even) + i / 2 * 8 * row_bytes, round(upper, lower));
            }
        };
        auto write_dense = [&](uint32_t value_bytes, auto round) {
            size_t row_bytes = size_t(args->output_stride) * value_bytes;
            char *first = args->output + row * row_bytes + output * value_bytes;
            if (output < args->output_count)
                write(first, first + row_bytes, row_bytes, round);
        };
        /* A tiled output's padding gets the zeros that the weights' padding yields. */
        auto write_tiled = [&](auto round) {
            const tiled tiles = {args->output, args->output_stride};
            if (output < ROUND_UP(args->output_count, BLOCK_VALUES))
                write(tiled_at(tiles, row, output * VALUE_BYTES),
                      tiled_at(tiles, row + 1, output * VALUE_BYTES), BLOCK_BYTES, round);
        };

        switch (args->output_kind) {
        case OUTPUT_DENSE:
            write_dense(VALUE_BYTES, [](float x, float y) { return pack_pair(x, y, Half); });
            break;
        case OUTPUT_FLOATS:
            write_dense(sizeof(float), [](float x, float y) { return make_float2(x, y); });
            break;
        case OUTPUT_ACTIVATED:
            write_tiled(
                [&](float x, float y) { return pack_pair(activate(x), activate(y), Half); });
            break;
        case OUTPUT_GATED:
            write_tiled([&](float gate, float up) {
                return uint16_t(pack_pair(activate(gate, up), 0, Half));
            });
            break;
        }
    }
};
