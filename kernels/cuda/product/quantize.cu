/* Rounds each row of a product's input to FP8, under its own scale or one for each 128 values.
 *
 *   input   [rows, columns]  tiled, 16-bit
 *   output  [rows, columns]  tiled, FP8
 *
 * Only a maximum is taken, and its order cannot matter. */
#include "kernels/cuda/device/numbers.cuh"
#include "kernels/cuda/product/product.h"

static constexpr uint32_t THREADS = 512;
static constexpr uint32_t HELD_OCTETS = 4; /* Longer rows are read twice. */

static __global__ void __launch_bounds__(THREADS, 3) quantize(const quantize_launch args)
{
    allow_next_kernel();
    wait_for_earlier_kernels();
    const uint32_t row = blockIdx.x;
    const uint32_t first = threadIdx.x * OCTET;
    const uint32_t stride = blockDim.x * OCTET;
    const uint32_t end = ROUND_UP(args.columns, BLOCK_BYTES);
    auto load = [&](uint32_t at) {
        return at < args.columns ? as<uint4>(tiled_at(args.input, row, at * 2)) : uint4{};
    };

    uint4 held[HELD_OCTETS];
#pragma unroll
    for (uint32_t i = 0; i < HELD_OCTETS; i++)
        held[i] = load(first + i * stride);
    float largest = 0;
#pragma unroll
    for (uint4 chunk : held)
        largest = largest_magnitude(unpack_octet(chunk, args.half), largest);
    for (uint32_t at = first + HELD_OCTETS * stride; at < end; at += stride)
        largest = largest_magnitude(unpack_octet(load(at), args.half), largest);

    float scale = fp8_scale(fold_block(largest, Maximum()));
    auto store = [&](uint32_t at, uint4 chunk) {
        as<uint2>(tiled_at(args.output, row, at)) =
            pack_fp8_octet(unpack_octet(chunk, args.half), scale);
    };
    if (threadIdx.x == 0)
        args.scales[row] = scale;
#pragma unroll
    for (uint32_t i = 0; i < HELD_OCTETS; i++)
        if (first + i * stride < end)
            store(first + i * stride, held[i]);
    for (uint32_t at = first + HELD_OCTETS * stride; at < end; at += stride)
        store(at, load(at));
}

/* A thread takes one octet. */
static __global__ void __launch_bounds__(THREADS) quantize_blocks(const quantize_launch args)
{
    allow_next_kernel();
    wait_for_earlier_kernels();
    const uint32_t row_octets = ROUND_UP(args.columns, BLOCK_BYTES) / OCTET;
    const uint32_t index = blockIdx.x * THREADS + threadIdx.x;
    const uint32_t row = index / row_octets;
    const uint32_t at = index % row_octets * OCTET;
    if (row >= args.row_count)
        return;
    uint4 chunk = at < args.columns ? as<uint4>(tiled_at(args.input, row, at * 2)) : uint4{};
    Octet values = unpack_octet(chunk, args.half);
    float scale = fp8_block_scale(values);
    as<uint2>(tiled_at(args.output, row, at)) = pack_fp8_octet(values, scale);
    if (at % FP8_BLOCK_COLUMNS == 0)
        args.scales[index / (FP8_BLOCK_COLUMNS / OCTET)] = scale;
}

void launch_quantize(queue *queue, const quantize_launch *args)
{
    launch rows = {"FP8 quantization", reinterpret_cast<const void *>(quantize), args->row_count,
                   THREADS};
    /* Small blocks let a processor wait for more rows at a time. */
    if (args->row_count > queue->card.processors && !args->in_blocks)
        rows.threads = MIN(ROUND_UP(DIVIDE_UP(args->columns, HELD_OCTETS * OCTET), WARP), THREADS);
    if (args->in_blocks) {
        rows.kernel = reinterpret_cast<const void *>(quantize_blocks);
        rows.blocks = DIVIDE_UP(size_t(args->row_count) * ROUND_UP(args->columns, BLOCK_BYTES),
                                THREADS * OCTET);
    }
    queue_launch(queue, &rows, args);
}
