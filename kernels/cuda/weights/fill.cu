/* Converts dense or random rows into a stored matrix, one block for each row.
 *
 *   source  [rows, columns]  any element
 *   matrix  [all rows, columns]  tiled, 16-bit or FP8
 *
 * Only a maximum is taken, for the scale of a row that becomes FP8. */
#include "kernels/cuda/weights/source.cuh"

static constexpr uint32_t THREADS = 256;

/* `scale_at` takes an index into the source's scales. */
template <typename Scale>
DEVICE void store_scales(const fill_launch &args, uint32_t row, Scale scale_at)
{
    const stored_matrix &matrix = args.matrix;
    if (matrix.format.group_columns == WHOLE_ROW) {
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
        const float scale = scale_for_fp8(args);
        const Fp8Rounding round(scale);
        each_octet([&](uint32_t at) {
            as<uint2>(tiled_at(matrix.values, row, at)) = round(read_octet(args, at));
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
