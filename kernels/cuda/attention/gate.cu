/* Multiplies attention's output by the sigmoids of its gates. A thread takes one octet.
 *
 *   projected  [rows, projected_width]   16-bit: each query head, then its gate
 *   attended   [rows, query heads * size]  tiled
 *
 * Nothing is summed. */
#include "kernels/cuda/attention/attention.h"
#include "kernels/cuda/device/numbers.cuh"

static constexpr uint32_t THREADS = 256;

static __global__ void __launch_bounds__(THREADS) gate(const gate_launch args)
{
    allow_next_kernel();
    wait_for_earlier_kernels();
    const uint32_t row_octets = args.heads.query_count * args.heads.size / OCTET;
    const uint32_t index = blockIdx.x * THREADS + threadIdx.x;
    const uint32_t row = index / row_octets;
    const uint32_t column = index % row_octets * OCTET;
    if (row >= args.row_count)
        return;
    size_t at = size_t(row) * args.projected_width + column +
                (column / args.heads.size + 1) * args.heads.size;
    Octet gates = unpack_octet(as<uint4>(args.projected + at * VALUE_BYTES), args.half);
    uint4 &stored = as<uint4>(tiled_at(args.attended, row, column * VALUE_BYTES));
    Octet values = unpack_octet(stored, args.half);
#pragma unroll
    for (uint32_t i = 0; i < OCTET; i++)
        values.at[i] *= sigmoid(gates.at[i]);
    stored = pack_octet(values, args.half);
}

void launch_gate(queue *queue, const gate_launch *args)
{
    size_t values = size_t(args->row_count) * args->heads.query_count * args->heads.size;
    launch octets = {"attention's gates", reinterpret_cast<const void *>(gate),
                     uint32_t(DIVIDE_UP(values, THREADS * OCTET)), THREADS};
    queue_launch(queue, &octets, args);
}
