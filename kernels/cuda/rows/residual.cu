/* Adds a term to the residual stream and norms the result, one block for each row.
 *
 *   terms     [ranks, rows, hidden]  16-bit
 *   residual  [rows, hidden]         FP32, in the order of residual_column
 *   normed    [rows, hidden]         tiled
 *
 * Summation: ranks in order. In a norm, thread t adds octets t, t + threads, ... in order, and the
 * block folds. The number of threads depends on `hidden` alone. */
#include "kernels/cuda/device/cache_hints.cuh"
#include "kernels/cuda/device/numbers.cuh"
#include "kernels/cuda/rows/residual.h"

namespace
{

constexpr uint32_t MOST_THREADS = 512;

/* `first` is the first rank's chunk. */
DEVICE uint4 sum_ranks(uint4 first, const rank_terms &terms, size_t offset, bool half)
{
    Octet sum = unpack_octet(first, half);
#pragma unroll 4
    for (uint32_t rank = 1; rank < terms.count; rank++)
        add_octet(sum, unpack_octet(as<uint4>(terms.bytes + rank * terms.stride + offset), half));
    return pack_octet(sum, half);
}

/* A thread's share of a row. Octets past the row's end hold zeros. */
template <uint32_t Count>
struct Share {
    Octet octets[Count] = {};

    /* Calls visit(octet, index, column) for the octets below `end`. */
    template <typename Visit>
    METHOD void each(uint32_t end, Visit visit)
    {
#pragma unroll
        for (uint32_t i = 0; i < Count; i++) {
            uint32_t column = (i * blockDim.x + threadIdx.x) * OCTET;
            if (column < end)
                visit(octets[i], i, column);
        }
    }

    METHOD void load(const float *vector, uint32_t hidden)
    {
        if (vector)
            each(hidden, [&](Octet &x, uint32_t, uint32_t at) { x = load_octet(vector + at); });
    }

    METHOD void load_residual(const float *row, uint32_t hidden)
    {
        each(hidden, [&](Octet &x, uint32_t, uint32_t at) {
            x = join_quads(as<float4>(row + residual_column(at, hidden)),
                           as<float4>(row + residual_column(at + 4, hidden)));
        });
    }

    METHOD void store_residual(float *row, uint32_t hidden)
    {
        each(hidden, [&](Octet &x, uint32_t, uint32_t at) {
#pragma unroll
            for (uint32_t i = 0; i < OCTET; i += 4)
                as<float4>(row + residual_column(at + i, hidden)) =
                    make_float4(x.at[i], x.at[i + 1], x.at[i + 2], x.at[i + 3]);
        });
    }

    METHOD void add(const float *vector, uint32_t hidden)
    {
        if (vector)
            each(hidden,
                 [&](Octet &x, uint32_t, uint32_t at) { add_octet(x, load_octet(vector + at)); });
    }

    METHOD void center(uint32_t hidden)
    {
        float sum = 0;
        each(hidden, [&](Octet &x, uint32_t, uint32_t) {
            for (float value : x.at)
                sum += value;
        });
        float mean = fold_block(sum, Sum()) / hidden;
        each(hidden, [&](Octet &x, uint32_t, uint32_t) {
            for (float &value : x.at)
                value -= mean;
        });
    }

    METHOD void load_terms(const rank_terms &terms, uint32_t hidden, bool half)
    {
        const size_t row = size_t(blockIdx.x) * hidden * VALUE_BYTES;
        uint4 chunks[Count] = {};
        each(hidden, [&](Octet &, uint32_t index, uint32_t at) {
            chunks[index] = as<uint4>(terms.bytes + row + at * VALUE_BYTES);
        });
        if (terms.count > 1)
            each(hidden, [&](Octet &, uint32_t index, uint32_t at) {
                chunks[index] = sum_ranks(chunks[index], terms, row + at * VALUE_BYTES, half);
            });
#pragma unroll
        for (uint32_t i = 0; i < Count; i++)
            octets[i] = unpack_octet(chunks[i], half);
    }

    METHOD void store(tiled matrix, uint32_t hidden, bool half)
    {
        each(ROUND_UP(hidden, BLOCK_VALUES), [&](Octet &x, uint32_t, uint32_t at) {
            as<uint4>(tiled_at(matrix, blockIdx.x, at * VALUE_BYTES)) = pack_octet(x, half);
        });
    }

    METHOD void scale(float factor, uint32_t hidden)
    {
        each(hidden, [&](Octet &x, uint32_t, uint32_t) {
            for (float &value : x.at)
                value *= factor;
        });
    }

    /* A norm, up to its gain. */
    METHOD void standardize(const device_norm &norm, uint32_t hidden)
    {
        if (norm.centered)
            center(hidden);
        float squares = 0;
        each(hidden, [&](Octet &x, uint32_t, uint32_t) {
            for (float value : x.at)
                squares = fmaf(value, value, squares);
        });
        scale(rsqrtf(fold_block(squares, Sum()) / hidden + norm.epsilon), hidden);
    }

    METHOD void amplify(const Share &gain, const float *bias, uint32_t hidden)
    {
        each(hidden, [&](Octet &x, uint32_t index, uint32_t) {
            for (uint32_t i = 0; i < OCTET; i++)
                x.at[i] *= gain.octets[index].at[i];
        });
        add(bias, hidden);
    }

    METHOD void normalize(const device_norm &norm, uint32_t hidden)
    {
        if (!norm.gain)
            return;
        Share gain;
        gain.load(norm.gain, hidden);
        standardize(norm, hidden);
        amplify(gain, norm.bias, hidden);
    }
};

/* There are no registers for these, but they can come as far as the cache while others work. */
DEVICE void prefetch_vectors(const residual_launch &args)
{
    auto prefetch = [&](const float *vector, uint32_t length) {
        for (uint32_t at = threadIdx.x * OCTET; vector && at < length; at += blockDim.x * OCTET)
            prefetch_sector(vector + at);
    };
    prefetch(args.bias, args.hidden);
    prefetch(args.post_norm.gain, args.hidden);
    for (const device_norm &norm : args.branch_norms)
        prefetch(norm.gain, args.hidden);
    for (const float *gain : args.further_gains)
        prefetch(gain, args.hidden);
}

template <uint32_t Count>
DEVICE Share<Count> sum_of_branches(const residual_launch &args)
{
    const uint32_t hidden = args.hidden;
    Share<Count> sum;
    sum.load_terms(args.terms, hidden, args.half);
    sum.add(args.bias, hidden);
    if (args.second_terms.bytes) {
        Share<Count> second;
        second.load_terms(args.second_terms, hidden, args.half);
        sum.normalize(args.branch_norms[0], hidden);
        second.normalize(args.branch_norms[1], hidden);
        sum.each(hidden,
                 [&](Octet &x, uint32_t index, uint32_t) { add_octet(x, second.octets[index]); });
    }
    return sum;
}

template <uint32_t Count>
DEVICE Share<Count> add_terms(const residual_launch &args, const Share<Count> &before,
                              float residual_scale)
{
    const uint32_t hidden = args.hidden;
    Share<Count> sum = sum_of_branches<Count>(args);
    sum.normalize(args.post_norm, hidden);
    sum.scale(args.scale, hidden);
    sum.each(hidden, [&](Octet &x, uint32_t index, uint32_t at) {
        if (args.positions.bytes) {
            uint32_t position = stored_row(args.rows[blockIdx.x].position, 0);
            add_octet(
                x, unpack_octet(as<uint4>(tiled_at(args.positions, position, at * 2)), args.half));
        }
        add_octet(x, before.octets[index]);
    });
    sum.scale(residual_scale, hidden);
    return sum;
}

template <uint32_t Count>
DEVICE void store_further_norms(const residual_launch &args, const Share<Count> &standardized)
{
#pragma unroll
    for (uint32_t i = 0; i < MAX_FURTHER_NORMS; i++) {
        if (!args.further_gains[i])
            continue;
        Share<Count> normed;
        normed.load(args.further_gains[i], args.hidden);
        normed.amplify(standardized, args.norm.bias, args.hidden);
        normed.store(args.further_normed[i], args.hidden, args.half);
    }
}

/* Saves the products that take `normed` in FP8 a kernel of their own. */
template <uint32_t Count>
DEVICE void quantize(const residual_launch &args, Share<Count> &normed)
{
    float largest = 0;
    normed.each(args.hidden, [&](Octet &x, uint32_t, uint32_t) {
        x = unpack_octet(pack_octet(x, args.half), args.half);
        largest = largest_magnitude(x, largest);
    });
    if (args.in_blocks) {
        uint32_t depth = DIVIDE_UP(args.hidden, BLOCK_BYTES);
        normed.each(depth * BLOCK_BYTES, [&](Octet &x, uint32_t, uint32_t at) {
            float scale = fp8_block_scale(x);
            as<uint2>(tiled_at(args.quantized, blockIdx.x, at)) = Fp8Rounding(scale)(x);
            if (at % BLOCK_BYTES == 0)
                args.scales[blockIdx.x * depth + at / BLOCK_BYTES] = scale;
        });
        return;
    }
    const float scale = fp8_row_scale(largest);
    const Fp8Rounding round(scale);
    normed.each(ROUND_UP(args.hidden, BLOCK_BYTES), [&](Octet &x, uint32_t, uint32_t at) {
        as<uint2>(tiled_at(args.quantized, blockIdx.x, at)) = round(x);
    });
    if (threadIdx.x == 0)
        args.scales[blockIdx.x] = scale;
}

/* The first rank's, after a fold has waited for all loads. */
DEVICE void drop_terms(const residual_launch &args)
{
    const uint32_t row_bytes = args.hidden * VALUE_BYTES;
    if (threadIdx.x * LINE_BYTES < row_bytes)
        drop_line(args.terms.bytes + size_t(blockIdx.x) * row_bytes + threadIdx.x * LINE_BYTES);
}

template <uint32_t Count>
DEVICE void update_row(const residual_launch &args)
{
    allow_next_kernel();
    const uint32_t row = blockIdx.x;
    const uint32_t hidden = args.hidden;
    float *residual = args.residual + size_t(row) * hidden;
    Share<Count> gain;
    gain.load(args.norm.gain, hidden);
    const float residual_scale = args.residual_scale ? *args.residual_scale : 1;
    prefetch_vectors(args);
    wait_for_earlier_kernels();

    Share<Count> before;
    if (!args.first)
        before.load_residual(residual, hidden);
    Share<Count> sum = args.terms.bytes ? add_terms(args, before, residual_scale) : before;
    sum.store_residual(residual, hidden);

    if (args.norm.gain) {
        sum.standardize(args.norm, hidden);
        if (args.drops_terms)
            drop_terms(args);
        store_further_norms(args, sum);
        sum.amplify(gain, args.norm.bias, hidden);
    }
    if (args.normed.bytes)
        sum.store(args.normed, hidden, args.half);
    if (args.quantized.bytes)
        quantize(args, sum);
}

template <uint32_t Count>
__global__ void __launch_bounds__(MOST_THREADS) update(const __grid_constant__ residual_launch args)
{
    update_row<Count>(args);
}

bool is_plain(const residual_launch &args)
{
    return args.terms.bytes && args.terms.count == 1 && args.norm.gain && !args.bias &&
           !args.second_terms.bytes && !args.post_norm.gain && !args.positions.bytes &&
           !args.norm.bias && !args.norm.centered && !args.further_gains[0] &&
           !args.further_gains[1] && !args.residual_scale && args.scale == 1;
}

/* Most models need none of the optional stages. With their instructions, a large batch would wait
 * for the schedulers and not for memory. */
template <bool Half>
__global__ void __launch_bounds__(MOST_THREADS, 2) update_plain(residual_launch args)
{
    __builtin_assume(args.terms.bytes && args.norm.gain);
    args.half = Half;
    args.terms.count = 1;
    args.scale = 1;
    args.residual_scale = nullptr;
    args.bias = args.norm.bias = args.post_norm.gain = nullptr;
    args.norm.centered = false;
    args.second_terms.bytes = args.positions.bytes = nullptr;
    args.branch_norms[0].gain = args.branch_norms[1].gain = nullptr;
    args.further_gains[0] = args.further_gains[1] = nullptr;
    update_row<2>(args);
}

/* The sum over ranks alone, for a rank's share of a large batch. */
__global__ void __launch_bounds__(MOST_THREADS) rank_sum(const rank_sum_launch args)
{
    wait_for_earlier_kernels();
    size_t offset = (size_t(blockIdx.x) * MOST_THREADS + threadIdx.x) * CHUNK_BYTES;
    if (offset < args.terms.stride)
        as<uint4>(args.sum + offset) =
            sum_ranks(as<uint4>(args.terms.bytes + offset), args.terms, offset, args.half);
}

} // namespace

void launch_residual(queue *queue, const residual_launch *args)
{
    static_assert(MAX_HIDDEN == 4 * MOST_THREADS * OCTET, "a thread holds at most four octets");
    uint32_t octets = DIVIDE_UP(args->hidden, OCTET);
    uint32_t count = octets <= 2 * MOST_THREADS ? 2 : 4;
    auto kernel = count == 2 ? update<2> : update<4>;
    if (count == 2 && is_plain(*args))
        kernel = args->half ? update_plain<true> : update_plain<false>;
    launch residual = {"residual update", reinterpret_cast<const void *>(kernel), args->row_count,
                       ROUND_UP(DIVIDE_UP(octets, count), WARP)};
    queue_launch(queue, &residual, args);
}

void launch_rank_sum(queue *queue, const rank_sum_launch *args)
{
    uint32_t blocks = DIVIDE_UP(args->terms.stride, MOST_THREADS * CHUNK_BYTES);
    launch sum = {"sum over ranks", reinterpret_cast<const void *>(rank_sum), blocks, MOST_THREADS};
    queue_launch(queue, &sum, args);
}
