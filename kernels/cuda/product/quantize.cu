/* Rounds each row of a product's input to FP8, under its own scale or one for each 128 values.
 *
 *   input   [rows, columns]  tiled, 16-bit
 *   output  [rows, columns]  tiled, FP8
 *
 * Only a maximum is taken, and its order cannot matter. */
#include "kernels/cuda/device/cache_hints.cuh"
#include "kernels/cuda/device/expand.cuh"
#include "kernels/cuda/product/product.h"

static constexpr uint32_t THREADS = 512;
static constexpr uint32_t HELD_OCTETS = 4; /* Longer rows are read twice. */

/* Turn by turn, a block's threads take an octet each. */
template <bool Half>
static __global__ void __launch_bounds__(THREADS, 3) quantize(const quantize_launch args)
{
    allow_next_kernel();
    const uint32_t row = blockIdx.x;
    const uint32_t first = threadIdx.x * OCTET;
    const uint32_t stride = blockDim.x * OCTET; /* Whole blocks of both matrices. */
    const uint32_t end = ROUND_UP(args.columns, BLOCK_BYTES);
    const char *source = tiled_at(args.input, row, first * VALUE_BYTES);
    char *target = tiled_at(args.output, row, first);
    const size_t source_stride = size_t(stride * VALUE_BYTES) * args.input.row_count;
    const size_t target_stride = size_t(stride) * args.output.row_count;
    auto load = [&](uint32_t turn) {
        bool exists = first + turn * stride < args.columns;
        return exists ? as<uint4>(source + turn * source_stride) : uint4{};
    };
    wait_for_earlier_kernels();

    uint4 held[HELD_OCTETS];
#pragma unroll
    for (uint32_t turn = 0; turn < HELD_OCTETS; turn++)
        held[turn] = load(turn);
    uint32_t largest = 0;
    auto measure = [&](uint4 chunk) {
        const uint32_t pairs[] = {chunk.x, chunk.y, chunk.z, chunk.w};
        for (uint32_t pair : pairs)
            largest = Pairs<Half>::larger_magnitudes(largest, pair);
    };
#pragma unroll
    for (uint4 chunk : held)
        measure(chunk);
#pragma unroll 1
    for (uint32_t turn = HELD_OCTETS; first + turn * stride < end; turn++)
        measure(load(turn));

    const float2 two = unpack_pair(largest, Half);
    const float scale = fp8_row_scale(fmaxf(two.x, two.y));
    /* For whoever has a line's first bytes. The maximum has waited for all loads. */
    if (args.drops_input && size_t(source) % LINE_BYTES == 0) {
#pragma unroll
        for (uint32_t turn = 0; turn < HELD_OCTETS; turn++)
            if (first + turn * stride < args.columns)
                drop_line(source + turn * source_stride);
    }
    const Fp8Rounding round(scale);
    auto store = [&](uint32_t turn, uint4 chunk) {
        as<uint2>(target + turn * target_stride) = round(unpack_octet(chunk, Half));
    };
    if (threadIdx.x == 0)
        args.scales[row] = scale;
#pragma unroll
    for (uint32_t turn = 0; turn < HELD_OCTETS; turn++)
        if (first + turn * stride < end)
            store(turn, held[turn]);
#pragma unroll 1
    for (uint32_t turn = HELD_OCTETS; first + turn * stride < end; turn++)
        store(turn, load(turn));
}

/* A thread takes one octet. */
template <bool Half>
static __global__ void __launch_bounds__(THREADS) quantize_blocks(const quantize_launch args)
{
    allow_next_kernel();
    const uint32_t row_octets = ROUND_UP(args.columns, BLOCK_BYTES) / OCTET;
    const uint32_t index = blockIdx.x * THREADS + threadIdx.x;
    uint32_t row = index / row_octets;
    have_ready(row);
    const uint32_t at = (index - row * row_octets) * OCTET;
    wait_for_earlier_kernels();
    if (row >= args.row_count)
        return;
    uint4 chunk = at < args.columns ? as<uint4>(tiled_at(args.input, row, at * 2)) : uint4{};
    Octet values = unpack_octet(chunk, Half);
    float scale = fp8_block_scale(values);
    as<uint2>(tiled_at(args.output, row, at)) = Fp8Rounding(scale)(values);
    if (at % FP8_BLOCK_COLUMNS == 0)
        args.scales[index / (FP8_BLOCK_COLUMNS / OCTET)] = scale;
}

void launch_quantize(queue *queue, const quantize_launch *args)
{
    auto kernel = args->half ? quantize<true> : quantize<false>;
    launch rows = {"FP8 quantization", nullptr, args->row_count, THREADS};
    /* Small blocks let a processor wait for more rows at a time. */
    if (args->row_count > queue->card.processors && !args->in_blocks)
        rows.threads = MIN(ROUND_UP(DIVIDE_UP(args->columns, HELD_OCTETS * OCTET), WARP), THREADS);
    if (args->in_blocks) {
        kernel = args->half ? quantize_blocks<true> : quantize_blocks<false>;
        rows.blocks = DIVIDE_UP(size_t(args->row_count) * ROUND_UP(args->columns, BLOCK_BYTES),
                                THREADS * OCTET);
    }
    rows.kernel = reinterpret_cast<const void *>(kernel);
    queue_launch(queue, &rows, args);
}
