/* A block takes a row, and a thread eight values at a time.
 *
 *   input   [rows, columns]  FP32 or 16-bit
 *   output  [rows, at least first_column + columns]  16-bit
 *
 * Summation in a norm: each thread adds its squares in order, and the block folds. */
#include "kernels/cuda/device/cache_hints.cuh"
#include "kernels/cuda/device/numbers.cuh"
#include "kernels/cuda/rows/place.h"

namespace
{

constexpr uint32_t THREADS = 512;

DEVICE uint4 &chunk_at(const placed_rows &rows, uint32_t column)
{
    if (rows.layout == ROWS_TILED)
        return as<uint4>(tiled_at(rows.rows, blockIdx.x, column * VALUE_BYTES));
    return as<uint4>(rows.rows.bytes + (size_t(blockIdx.x) * rows.columns + column) * VALUE_BYTES);
}

DEVICE Octet read_octet(const place_launch &args, uint32_t column)
{
    const placed_rows &input = args.input;
    if (input.layout != ROWS_RESIDUAL)
        return unpack_octet(chunk_at(input, column), args.half);
    const float *row =
        reinterpret_cast<float *>(input.rows.bytes) + size_t(blockIdx.x) * input.columns;
    float4 low = as<float4>(row + residual_column(column, input.columns));
    float4 high = as<float4>(row + residual_column(column + 4, input.columns));
    return {{low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w}};
}

DEVICE float norm_factor(const place_launch &args)
{
    float squares = 0;
    for (uint32_t column = threadIdx.x * OCTET; column < args.input.columns;
         column += THREADS * OCTET) {
        for (float value : read_octet(args, column).at)
            squares = fmaf(value, value, squares);
    }
    return rsqrtf(fold_block(squares, Sum()) / args.input.columns + args.norm.epsilon);
}

__global__ void __launch_bounds__(THREADS) place(const __grid_constant__ place_launch args)
{
    allow_next_kernel();
    const device_norm &norm = args.norm;
    for (uint32_t column = threadIdx.x * OCTET; norm.gain && column < args.input.columns;
         column += THREADS * OCTET)
        prefetch_sector(norm.gain + column);
    wait_for_earlier_kernels();
    const float factor = norm.gain ? norm_factor(args) : 1;
    for (uint32_t column = threadIdx.x * OCTET; column < args.input.columns;
         column += THREADS * OCTET) {
        Octet values = read_octet(args, column);
        if (norm.gain) {
            const Octet gain = load_octet(norm.gain + column);
            const Octet bias = norm.bias ? load_octet(norm.bias + column) : Octet{};
#pragma unroll
            for (uint32_t i = 0; i < OCTET; i++)
                values.at[i] = fmaf(values.at[i] * factor, gain.at[i], bias.at[i]);
        }
        chunk_at(args.output, args.first_column + column) = pack_octet(values, args.half);
    }

    /* A product reads its input's last block whole. */
    const uint32_t padding = args.output.columns + threadIdx.x * OCTET;
    if (args.output.layout == ROWS_TILED && padding < ROUND_UP(args.output.columns, BLOCK_VALUES))
        chunk_at(args.output, padding) = uint4{};
}

} // namespace

void launch_place(queue *queue, const place_launch *args)
{
    launch rows = {"placing rows", reinterpret_cast<const void *>(place), args->row_count, THREADS};
    queue_launch(queue, &rows, args);
}
