/* What a warp does with its 16 rows of a product's sums: bias, addend, nonlinearity, rounding.
 * Of every 16 columns, a lane holds four neighbouring outputs in each of two rows. */
#pragma once

#include "kernels/cuda/device/numbers.cuh"
#include "kernels/cuda/device/store_if.cuh"
#include "kernels/cuda/product/feeder.cuh"

/* The lane's four outputs of a group of 16 columns, in its upper (0) or lower (1) row. */
template <uint32_t Count>
DEVICE float4 quad_of(const float (&sums)[Count], uint32_t group, uint32_t lower)
{
    uint32_t first = group * 8 + lower * 2;
    return make_float4(sums[first], sums[first + 1], sums[first + 4], sums[first + 5]);
}

DEVICE uint2 pack_quad(float4 quad, bool half)
{
    return make_uint2(pack_pair(quad.x, quad.y, half), pack_pair(quad.z, quad.w, half));
}

/* Each is x * sigmoid(x * (linear + cubic * x * x)). */
struct Nonlinearity {
    float linear = -LOG2_E;
    float cubic = 0;
    float limit = INFINITY;
    float up_offset = -0.0F;

    METHOD explicit Nonlinearity(const product_launch &args)
    {
        constexpr float GELU_LINEAR = 1.5957691216057308F; /* 2 * sqrt(2 / pi) */
        if (args.nonlinearity == NONLINEARITY_GELU_TANH) {
            linear = -LOG2_E * GELU_LINEAR;
            cubic = -LOG2_E * GELU_LINEAR * 0.044715F;
        }
        if (args.nonlinearity == NONLINEARITY_CLAMPED) {
            linear = -LOG2_E * CLAMPED_GATE_SLOPE;
            limit = args.limit;
            up_offset = 1;
        }
    }

    METHOD float operator()(float x) const
    {
        return x * logistic(x * fmaf(cubic * x, x, linear));
    }

    METHOD float4 operator()(float4 x) const
    {
        return make_float4((*this)(x.x), (*this)(x.y), (*this)(x.z), (*this)(x.w));
    }

    METHOD float operator()(float gate, float up) const
    {
        float clamped_up = -at_most(-at_most(up, limit), limit);
        return (*this)(at_most(gate, limit)) * (clamped_up + up_offset);
    }
};

DEVICE const float *bias_of(const product_launch &args, uint32_t expert)
{
    return args.bias + size_t(expert) * args.experts.expert_biases;
}

/* The lane's first output in a group of 16 columns. */
struct GroupOutput {
    bool exists;
    uint32_t row; /* Of the weights. */

    METHOD GroupOutput(const product_launch &args, uint32_t first_column, uint32_t group)
    {
        bool gated = args.output_kind == OUTPUT_GATED;
        uint32_t first = gated ? first_column / 2 + group / 2 * 16 : first_column + group * 16;
        uint32_t output = first + lane_index() % 4 * 4;
        exists = output < args.output_count;
        row = output + (gated && group % 2 ? args.output_count : 0);
    }
};

/* Calls add(group, load(row of the weights)) for each group in which the lane has an output. Loads
 * go out several at a time, or each would wait for the one before. */
template <uint32_t Groups, typename Load, typename Add>
DEVICE void for_each_group(const product_launch &args, uint32_t first_column, Load load, Add add)
{
    constexpr uint32_t AT_ONCE = 4;
#pragma unroll
    for (uint32_t first = 0; first < Groups; first += AT_ONCE) {
        if (!GroupOutput(args, first_column, first).exists)
            break;
        decltype(load(0)) loaded[AT_ONCE];
#pragma unroll
        for (uint32_t i = 0; i < AT_ONCE && first + i < Groups; i++) {
            GroupOutput output(args, first_column, first + i);
            loaded[i] = {};
            if (output.exists)
                loaded[i] = load(output.row);
        }
#pragma unroll
        for (uint32_t i = 0; i < AT_ONCE && first + i < Groups; i++)
            add(first + i, loaded[i]);
    }
}

template <uint32_t Count>
DEVICE void add_quad(float (&sums)[Count], uint32_t group, uint32_t lower, float4 quad)
{
    uint32_t first = group * 8 + lower * 2;
    sums[first] += quad.x;
    sums[first + 1] += quad.y;
    sums[first + 4] += quad.z;
    sums[first + 5] += quad.w;
}

template <uint32_t Count>
DEVICE void add_bias(float (&sums)[Count], const product_launch &args, const Tile &tile)
{
    const float *biases = bias_of(args, tile.expert);
    auto load = [&](uint32_t at) { return as<float4>(biases + at); };
    for_each_group<Count / 8>(args, tile.first_column, load, [&](uint32_t group, float4 bias) {
        add_quad(sums, group, 0, bias);
        add_quad(sums, group, 1, bias);
    });
}

DEVICE const char *addend_at(const product_launch &args, uint32_t row, uint32_t column)
{
    return args.addend.bytes + (size_t(row) * args.addend.columns + column) * VALUE_BYTES;
}

/* For `row` and the one 8 below it. A row past the batch takes the last one's, and is not stored.
 */
template <uint32_t Count>
DEVICE void add_addend(float (&sums)[Count], const product_launch &args, const Tile &tile,
                       uint32_t row)
{
    const char *rows[] = {addend_at(args, min(row, tile.end_row - 1), 0),
                          addend_at(args, min(row + 8, tile.end_row - 1), 0)};
    auto load = [&](uint32_t at) {
        const uint32_t *upper = &as<uint32_t>(rows[0] + at * VALUE_BYTES);
        const uint32_t *lower = &as<uint32_t>(rows[1] + at * VALUE_BYTES);
        return make_uint4(upper[0], upper[1], lower[0], lower[1]);
    };
    for_each_group<Count / 8>(args, tile.first_column, load, [&](uint32_t group, uint4 pairs) {
        const Octet x = unpack_octet(pairs, args.half);
        add_quad(sums, group, 0, make_float4(x.at[0], x.at[1], x.at[2], x.at[3]));
        add_quad(sums, group, 1, make_float4(x.at[4], x.at[5], x.at[6], x.at[7]));
    });
}

/* Calls fetch(address) for each sector that a warp's 16 rows take of the addend. */
template <uint32_t Columns, typename Fetch>
DEVICE void prefetch_addend(const product_launch &args, const Tile &tile, uint32_t first_row,
                            Fetch fetch)
{
    const uint32_t row = first_row + lane_index() / 2;
#pragma unroll 1
    for (uint32_t group = lane_index() % 2; group < Columns / 16; group += 2) {
        GroupOutput output(args, tile.first_column, group);
        if (row < tile.end_row && output.exists)
            fetch(addend_at(args, row, output.row));
    }
}

/* Stores quad(group) for each of the lane's groups of 16 outputs, from `first_output` on. */
template <uint32_t Groups, typename Quad>
DEVICE void store_dense(const product_launch &args, uint32_t row, uint32_t first_output, Quad quad)
{
    constexpr uint32_t BYTES = sizeof(quad(0)) / 4;
    const uint32_t output = first_output + lane_index() % 4 * 4;
    const int32_t left = args.output_count - output;
    char *first = args.output + (size_t(row) * args.output_stride + output) * BYTES;
#pragma unroll
    for (int32_t group = 0; group < int32_t(Groups); group++)
        store_if(group * 16 < left, first + group * 16 * BYTES, quad(group));
}

/* Likewise. The padding gets the zeros that the weights' padding yields. */
template <uint32_t Groups, typename Quad>
DEVICE void store_tiled(const product_launch &args, uint32_t row, uint32_t first_output, Quad quad)
{
    constexpr int32_t BLOCK_GROUPS = BLOCK_VALUES / 16;
    const uint32_t output = first_output + lane_index() % 4 * 4;
    const int32_t left = ROUND_UP(args.output_count, BLOCK_VALUES) - output;
    const uint32_t block_bytes = args.output_stride * BLOCK_BYTES;
#pragma unroll
    for (int32_t first = 0; first < BLOCK_GROUPS; first++) {
        char *at = tiled_at({args.output, args.output_stride}, row, (output + first * 16) * 2);
#pragma unroll
        for (int32_t group = first; group < int32_t(Groups); group += BLOCK_GROUPS) {
            store_if(group * 16 < left, at, pack_quad(quad(group), args.half));
            at += block_bytes;
        }
    }
}

template <uint32_t Count, typename Gate>
DEVICE void store_gated(const float (&sums)[Count], const product_launch &args, uint32_t row,
                        uint32_t lower, uint32_t first_column, Gate gated)
{
    store_tiled<Count / 16>(args, row, first_column / 2, [&](uint32_t pair) {
        const float4 gate = quad_of(sums, 2 * pair, lower);
        const float4 up = quad_of(sums, 2 * pair + 1, lower);
        return make_float4(gated(gate.x, up.x), gated(gate.y, up.y), gated(gate.z, up.z),
                           gated(gate.w, up.w));
    });
}

template <uint32_t Count>
DEVICE void store_row(const float (&sums)[Count], const product_launch &args, uint32_t row,
                      uint32_t lower, uint32_t first_column)
{
    constexpr uint32_t GROUPS = Count / 8;
    const Nonlinearity activate(args);
    auto quad = [&](uint32_t group) { return quad_of(sums, group, lower); };
    switch (args.output_kind) {
    case OUTPUT_DENSE:
        store_dense<GROUPS>(args, row, first_column,
                            [&](uint32_t group) { return pack_quad(quad(group), args.half); });
        break;
    case OUTPUT_FLOATS:
        store_dense<GROUPS>(args, row, first_column, quad);
        break;
    case OUTPUT_ACTIVATED:
        store_tiled<GROUPS>(args, row, first_column,
                            [&](uint32_t group) { return activate(quad(group)); });
        break;
    case OUTPUT_GATED:
        if constexpr (GROUPS % 2 == 0) {
            /* The same bits as `activate`, in half the instructions. */
            auto silu = [](float gate, float up) { return gate * sigmoid(gate) * up; };
            if (args.nonlinearity == NONLINEARITY_SILU)
                store_gated(sums, args, row, lower, first_column, silu);
            else
                store_gated(sums, args, row, lower, first_column, activate);
        }
        break;
    }
}

template <uint32_t Count>
DEVICE void finish_tile(float (&sums)[Count], const product_launch &args, const Tile &tile,
                        uint32_t first_row)
{
    uint32_t row = first_row + lane_index() / 4;
    if (args.bias)
        add_bias(sums, args, tile);
    if (args.addend.bytes) {
        wait_for_earlier_kernels();
        if (Count > 32 && args.addend.signal) {
            prefetch_addend<Count * 2>(args, tile, first_row, prefetch_to_processor);
            wait_for_chunks();
            __syncwarp();
        }
        add_addend(sums, args, tile, row);
    }
#pragma unroll
    for (uint32_t lower = 0; lower < 2; lower++)
        if (row + lower * 8 < tile.end_row)
            store_row(sums, args, row + lower * 8, lower, tile.first_column);
}

template <uint32_t Count>
DEVICE void finish_tile(uint32_t (&pairs)[Count], const product_launch &args, const Tile &tile,
                        uint32_t first_row)
{
    float sums[Count * 2];
#pragma unroll
    for (uint32_t i = 0; i < Count; i++) {
        float2 pair = unpack_pair(pairs[i], true);
        sums[2 * i] = pair.x;
        sums[2 * i + 1] = pair.y;
    }
    finish_tile(sums, args, tile, first_row);
}
