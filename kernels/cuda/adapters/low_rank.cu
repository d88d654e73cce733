/* addend = scale * (input x A) x B, for tiles of up to 16 rows that share an adapter.
 *
 *   input   [rows, columns]                 tiled
 *   A       [parts, rank, columns]          16-bit
 *   sums    [rows, stretches, parts, rank]  FP32
 *   B       [outputs, rank]                 16-bit
 *   addend  [rows, outputs]                 16-bit
 *
 * Operands go from device memory straight to the tensor cores. A lane gives them neighbouring
 * values of the depth, which permutes it alike for both.
 *
 * Summation: for A, a warp takes 256 columns in order, a block adds its four warps in order, and
 * the next kernel adds the stretches in order and rounds. For B, the adapter's own rank is taken in
 * order. So the cuts depend on the number of columns alone. */
#include "kernels/cuda/adapters/adapters.h"
#include "kernels/cuda/device/cache_hints.cuh"
#include "kernels/cuda/device/mma.cuh"
#include "kernels/cuda/device/numbers.cuh"

namespace
{

constexpr uint32_t SHRINKING_WARPS = 4;
constexpr uint32_t WARP_DEPTH = ADAPTER_STRETCH / SHRINKING_WARPS;
constexpr uint32_t EXPANDING_WARPS = 4;
constexpr uint32_t EXPANDING_BLOCKS = 6; /* On a processor. */
constexpr uint32_t WARP_GROUPS = 2;
constexpr uint32_t GROUP_OUTPUTS = 32; /* A lane ends with eight neighbours. */
constexpr uint32_t ROUND_OUTPUTS = EXPANDING_WARPS * WARP_GROUPS * GROUP_OUTPUTS;
constexpr uint32_t MOST_BLOCK_OUTPUTS = 16 * ROUND_OUTPUTS;
constexpr uint32_t QUAD = 4;
constexpr uint32_t CACHE_LINE_BYTES = 128;

HOST_AND_DEVICE uint32_t stretch_count(const adapter_store_spec &spec)
{
    return DIVIDE_UP(spec.columns, ADAPTER_STRETCH);
}

DEVICE adapter_part part_of(const adapters_launch &args, const adapter_tile &tile, uint32_t part)
{
    if (tile.slot == NO_ADAPTER)
        return {};
    return args.store.parts[(tile.slot - 1) * MAX_ADAPTER_PARTS + part];
}

DEVICE float *sums_of(const adapters_launch &args, uint32_t row, uint32_t stretch)
{
    const adapter_store_spec &spec = args.store.spec;
    return args.sums + (size_t(row) * stretch_count(spec) + stretch) * spec.part_count * spec.rank;
}

/* A block takes a tile, a stretch and 16 rows of A. */
template <bool Half>
__global__ void __launch_bounds__(SHRINKING_WARPS *WARP)
    shrink(const __grid_constant__ adapters_launch args)
{
    __shared__ float later_sums[SHRINKING_WARPS - 1][OCTET][WARP];
    allow_next_kernel();
    const adapter_store_spec &spec = args.store.spec;
    const uint32_t low_width = spec.part_count * spec.rank;
    const uint32_t first_low = blockIdx.x * ADAPTER_RANK_STEP % low_width;
    const uint32_t job = blockIdx.x * ADAPTER_RANK_STEP / low_width;
    const uint32_t stretch = job % stretch_count(spec);
    const adapter_tile &tile = args.tiles[job / stretch_count(spec)];
    auto wait_for_input = [&] {
        wait_for_earlier_kernels();
        if (blockIdx.x == 0 && threadIdx.x == blockDim.x - 1)
            send_signal(args.signal, args.ticket);
    };
    if (first_low % spec.rank >= part_of(args, tile, first_low / spec.rank).rank) {
        if (blockIdx.x == 0)
            wait_for_input();
        return;
    }

    constexpr uint32_t STEPS = WARP_DEPTH / (QUAD * OCTET);
    const uint32_t warp = warp_index();
    const uint32_t g = lane_index() / QUAD;
    const uint32_t t = lane_index() % QUAD;
    const uint32_t first_column = stretch * ADAPTER_STRETCH + warp * WARP_DEPTH + t * OCTET;
    const uint32_t rows[2] = {tile.rows[g], tile.rows[g + 8]};
    const bool has_row[2] = {g < tile.row_count, g + 8 < tile.row_count};
    uint4 weights[STEPS][2];
#pragma unroll
    for (uint32_t i = 0; i < 2 * STEPS; i++) {
        uint32_t column = first_column + i / 2 * QUAD * OCTET;
        size_t row = size_t(tile.slot - 1) * low_width + first_low + g + i % 2 * 8;
        const char *source = args.store.a + (row * spec.columns + column) * VALUE_BYTES;
        weights[i / 2][i % 2] = column < spec.columns ? as<uint4>(source) : uint4{};
    }
    wait_for_input();

    Octet sums = {};
#pragma unroll
    for (uint32_t step = 0; step < STEPS; step++) {
        uint32_t column = first_column + step * QUAD * OCTET;
        uint4 x[2] = {};
#pragma unroll
        for (uint32_t lower = 0; lower < 2; lower++)
            if (has_row[lower] && column < spec.columns)
                x[lower] = as<uint4>(tiled_at(args.input, rows[lower], column * VALUE_BYTES));
        const uint4(&a)[2] = weights[step];
        mma<Half>(sums.at, {x[0].x, x[1].x, x[0].y, x[1].y},
                  Fragment{a[0].x, a[0].y, a[1].x, a[1].y});
        mma<Half>(sums.at, {x[0].z, x[1].z, x[0].w, x[1].w},
                  Fragment{a[0].z, a[0].w, a[1].z, a[1].w});
    }

#pragma unroll
    for (uint32_t i = 0; warp > 0 && i < OCTET; i++)
        later_sums[warp - 1][i][lane_index()] = sums.at[i];
    __syncthreads();
#pragma unroll
    for (uint32_t i = 0; warp == 0 && i < OCTET; i++) {
        for (const float(&later)[OCTET][WARP] : later_sums)
            sums.at[i] += later[i][lane_index()];
        if (has_row[i / 2 % 2])
            sums_of(args, rows[i / 2 % 2], stretch)[first_low + i / 4 * 8 + 2 * t + i % 2] =
                sums.at[i];
    }
}

/* Up to `most` rows of B, all of one part. */
struct Outputs {
    uint32_t part = 0;
    uint32_t first = 0;
    uint32_t end;

    METHOD Outputs(const adapter_store_spec &spec, uint32_t index, uint32_t most)
    {
        for (; index >= DIVIDE_UP(spec.part_rows[part], most); part++) {
            index -= DIVIDE_UP(spec.part_rows[part], most);
            first += spec.part_rows[part];
        }
        end = first + min(spec.part_rows[part], (index + 1) * most);
        first += index * most;
    }
};

/* Leaves low, rounded, in shared memory: [the rank's steps, the tile's rows, 16]. */
DEVICE void fold_stretches(const adapters_launch &args, const adapter_tile &tile, uint32_t part,
                           uint32_t steps, uint2 *low)
{
    const adapter_store_spec &spec = args.store.spec;
    for (uint32_t i = threadIdx.x; i < steps * ADAPTER_TILE_ROWS * QUAD; i += blockDim.x) {
        uint32_t row = i / QUAD % ADAPTER_TILE_ROWS;
        uint32_t column =
            part * spec.rank + i / QUAD / ADAPTER_TILE_ROWS * ADAPTER_RANK_STEP + i % QUAD * QUAD;
        uint32_t count = row < tile.row_count ? stretch_count(spec) : 0;
        float4 sum = {};
#pragma unroll 8
        for (uint32_t stretch = 0; stretch < count; stretch++) {
            float4 term = as<float4>(sums_of(args, tile.rows[row], stretch) + column);
            sum = make_float4(sum.x + term.x, sum.y + term.y, sum.z + term.z, sum.w + term.w);
        }
        low[i] = make_uint2(pack_pair(sum.x, sum.y, args.half), pack_pair(sum.z, sum.w, args.half));
    }
}

/* A delta net's gates have parts of any length. */
DEVICE void store_octet(const adapters_launch &args, uint32_t row, uint32_t first, uint32_t end,
                        const Octet &values)
{
    size_t offset = (size_t(row) * args.addend_columns + first) * VALUE_BYTES;
    if (offset % CHUNK_BYTES == 0 && first + OCTET <= end) {
        as<uint4>(args.addend + offset) = pack_octet(values, args.half);
        return;
    }
#pragma unroll
    for (uint32_t i = 0; i < OCTET; i++)
        if (first + i < end)
            as<uint16_t>(args.addend + offset + i * VALUE_BYTES) =
                pack_pair(values.at[i], 0, args.half);
}

/* A lane's operands from B for a warp's outputs and one step of the rank. */
struct Expansion {
    uint2 at[WARP_GROUPS * QUAD];

    METHOD void load(const char *b, uint32_t row_bytes, uint32_t first, uint32_t end, uint32_t step)
    {
        const uint32_t g = lane_index() / QUAD;
        const uint32_t byte = (step * ADAPTER_RANK_STEP + lane_index() % QUAD * QUAD) * VALUE_BYTES;
#pragma unroll
        for (uint32_t i = 0; i < WARP_GROUPS * QUAD; i++) {
            uint32_t output =
                first + i / QUAD * GROUP_OUTPUTS + g / 2 * OCTET + i % QUAD * 2 + g % 2;
            at[i] = as<uint2>(b + (min(output, end - 1) * row_bytes + byte));
        }
    }
};

DEVICE void store_groups(const adapters_launch &args, const adapter_tile &tile,
                         const float (&sums)[WARP_GROUPS * QUAD][QUAD], float scale, uint32_t first,
                         uint32_t end)
{
#pragma unroll
    for (uint32_t i = 0; i < 2 * WARP_GROUPS; i++) {
        const uint32_t row = lane_index() / QUAD + i % 2 * 8;
        const uint32_t output = first + i / 2 * GROUP_OUTPUTS + lane_index() % QUAD * OCTET;
        Octet values;
#pragma unroll
        for (uint32_t j = 0; j < OCTET; j++)
            values.at[j] = scale * sums[i / 2 * QUAD + j / 2][i % 2 * 2 + j % 2];
        if (row < tile.row_count)
            store_octet(args, tile.rows[row], output, end, values);
    }
}

/* A block takes a tile and some outputs. Beside the product's weights each load takes microseconds,
 * so all that can be is loaded before it is needed. Few registers leave the product room to start.
 */
template <bool Half>
__global__ void __launch_bounds__(EXPANDING_WARPS *WARP, EXPANDING_BLOCKS)
    expand(const __grid_constant__ adapters_launch args)
{
    extern __shared__ uint2 low[];
    __shared__ adapter_tile tile;
    allow_next_kernel();
    const adapter_store_spec &spec = args.store.spec;
    const uint32_t tile_blocks = gridDim.x / args.tile_count;
    if (threadIdx.x == 0)
        tile = args.tiles[blockIdx.x / tile_blocks];
    __syncthreads();
    if (tile.row_count == 0 && blockIdx.x > 0)
        return;
    const Outputs outputs(spec, blockIdx.x % tile_blocks, args.block_outputs);
    const adapter_part part = part_of(args, tile, outputs.part);
    const uint32_t steps = DIVIDE_UP(part.rank, ADAPTER_RANK_STEP);
    const uint32_t row_bytes = spec.rank * VALUE_BYTES;
    const char *b = args.store.b + size_t(tile.slot - 1) * args.addend_columns * row_bytes;
    uint32_t first = outputs.first + warp_index() * WARP_GROUPS * GROUP_OUTPUTS;
    Expansion next = {};
    if (steps > 0) {
        next.load(b, row_bytes, first, outputs.end, 0);
        for (uint32_t at = outputs.first * row_bytes + threadIdx.x * CACHE_LINE_BYTES;
             at < outputs.end * row_bytes; at += blockDim.x * CACHE_LINE_BYTES)
            prefetch_sector(b + at);
    }
    wait_for_earlier_kernels();
    fold_stretches(args, tile, outputs.part, steps, low);
    __syncthreads();

#pragma unroll 1
    for (; first < outputs.end; first += ROUND_OUTPUTS) {
        float sums[WARP_GROUPS * QUAD][QUAD] = {};
#pragma unroll 1
        for (uint32_t step = 0; step < steps; step++) {
            const uint2 upper = low[step * ADAPTER_TILE_ROWS * QUAD + lane_index()];
            const uint2 lower = low[step * ADAPTER_TILE_ROWS * QUAD + WARP + lane_index()];
#pragma unroll
            for (uint32_t i = 0; i < WARP_GROUPS * QUAD; i++)
                mma<Half>(sums[i], {upper.x, lower.x, upper.y, lower.y}, next.at[i]);
            if (step + 1 < steps)
                next.load(b, row_bytes, first, outputs.end, step + 1);
            else if (first + ROUND_OUTPUTS < outputs.end)
                next.load(b, row_bytes, first + ROUND_OUTPUTS, outputs.end, 0);
        }
        store_groups(args, tile, sums, steps > 0 ? part.scale : 0, first, outputs.end);
    }
}

} // namespace

void launch_adapters(queue *queue, const adapters_launch *args)
{
    const adapter_store_spec &spec = args->store.spec;
    launch first = {
        "adapters' first product",
        reinterpret_cast<const void *>(args->half ? shrink<true> : shrink<false>),
        args->tile_count * stretch_count(spec) * adapter_low_width(&spec) / ADAPTER_RANK_STEP,
        SHRINKING_WARPS * WARP,
    };
    queue_launch(queue, &first, args);

    adapters_launch own = *args;
    size_t outputs = size_t(args->tile_count) * args->addend_columns;
    size_t share = DIVIDE_UP(outputs, EXPANDING_BLOCKS * queue->card.processors);
    own.block_outputs = MIN(ROUND_UP(MAX(share, 1), ROUND_OUTPUTS), MOST_BLOCK_OUTPUTS);
    uint32_t tile_blocks = 0;
    for (uint32_t part = 0; part < spec.part_count; part++)
        tile_blocks += DIVIDE_UP(spec.part_rows[part], own.block_outputs);
    launch second = {
        "adapters' second product",
        reinterpret_cast<const void *>(args->half ? expand<true> : expand<false>),
        args->tile_count * tile_blocks,
        EXPANDING_WARPS * WARP,
        ADAPTER_TILE_ROWS * spec.rank * VALUE_BYTES,
    };
    queue_launch(queue, &second, &own);
}
