/* Converts dense or random rows into a stored matrix, one block for each row.
 *
 *   source  [rows, columns]  any element
 *   matrix  [all rows, columns]  tiled, 16-bit or FP8
 *
 * Only a maximum is taken, for the scale of a row that becomes FP8. */
#include "kernels/cuda/device/numbers.cuh"
#include "kernels/cuda/weights/fill.h"
#include "kernels/noise.h"

static constexpr uint32_t THREADS = 256;

DEVICE size_t source_index(const fill_launch &args, uint32_t column)
{
    return size_t(blockIdx.x) * args.matrix.columns + column;
}

DEVICE Octet read_octet(const fill_launch &args, uint32_t column)
{
    Octet octet;
    size_t index = source_index(args, column);
    if (!args.source) {
        const random_rows &random = args.random;
        for (uint32_t i = 0; i < OCTET; i++)
            octet.at[i] =
                random.deviation * weight_noise(random.seed, random.noise_row + blockIdx.x,
                                                random.noise_column + column + i);
    } else if (args.source_element == ELEMENT_FLOAT32) {
        octet = load_octet(static_cast<const float *>(args.source) + index);
    } else {
        uint4 chunk = static_cast<const uint4 *>(args.source)[index / OCTET];
        octet = unpack_octet(chunk, args.source_element == ELEMENT_FLOAT16);
    }
    return octet;
}

/* `scale_at` takes an index into the source's scales. */
template <typename Scale>
DEVICE void store_scales(const fill_launch &args, uint32_t row, Scale scale_at)
{
    const stored_matrix &matrix = args.matrix;
    if (!matrix.has_blocks) {
        matrix.scales[row] = scale_at(blockIdx.x);
        return;
    }
    uint32_t depth = DIVIDE_UP(matrix.columns, FP8_BLOCK_COLUMNS);
    for (uint32_t i = threadIdx.x; row % FP8_BLOCK_ROWS == 0 && i < depth; i += THREADS)
        matrix.scales[row / FP8_BLOCK_ROWS * depth + i] = scale_at(blockIdx.x * depth + i);
}

static __global__ void __launch_bounds__(THREADS) fill(const __grid_constant__ fill_launch args)
{
    wait_for_earlier_kernels();
    const stored_matrix &matrix = args.matrix;
    const uint32_t row = stored_row(args.first_row + blockIdx.x, matrix.gate_rows);
    auto each_octet = [&](auto visit) {
        for (uint32_t at = threadIdx.x * OCTET; at < matrix.columns; at += THREADS * OCTET)
            visit(at);
    };

    if (!matrix.scales) {
        each_octet([&](uint32_t at) {
            as<uint4>(tiled_at(matrix.values, row, at * 2)) =
                pack_octet(read_octet(args, at), args.half);
        });
    } else if (args.source && args.source_element == ELEMENT_E4M3) {
        each_octet([&](uint32_t at) {
            as<uint2>(tiled_at(matrix.values, row, at)) =
                static_cast<const uint2 *>(args.source)[source_index(args, at) / OCTET];
        });
        store_scales(args, row, [&](uint32_t index) { return args.source_scales[index]; });
    } else {
        /* Rows that share a block must agree on it, and only random ones come here. */
        float largest = matrix.has_blocks ? args.random.deviation * LARGEST_WEIGHT_NOISE : 0;
        if (!matrix.has_blocks)
            each_octet(
                [&](uint32_t at) { largest = largest_magnitude(read_octet(args, at), largest); });
        float scale = fp8_scale(fold_block(largest, Maximum()));
        each_octet([&](uint32_t at) {
            as<uint2>(tiled_at(matrix.values, row, at)) =
                pack_fp8_octet(read_octet(args, at), scale);
        });
        store_scales(args, row, [&](uint32_t) { return scale; });
    }
}

void launch_fill(queue *queue, const fill_launch *args)
{
    launch rows = {"storing weights", reinterpret_cast<const void *>(fill), args->row_count,
                   THREADS};
    queue_launch(queue, &rows, args);
}
