/* Chooses each row's experts, sorts the rows by expert, and adds up the experts' outputs.
 *
 *   scores  [rows, all experts]  FP32
 *   sorted  [pairs, hidden]      tiled; each expert starts at a multiple of PAIR_ALIGNMENT
 *   input   [pairs, hidden]      16-bit, in the same order
 *   output  [rows, hidden]       16-bit
 *
 * Summation: for a softmax, lane l adds experts l, l + 32, ... in order, and the lanes fold. A
 * row's pairs are added in ascending order of expert. The order of an expert's pairs is left to a
 * race, since no product's bits depend on a row's place. */
#include <cub/block/block_scan.cuh>

#include "kernels/cuda/device/numbers.cuh"
#include "kernels/cuda/experts/routes.h"

namespace
{

constexpr uint32_t CHOOSING_WARPS = 4;
constexpr uint32_t THREADS = 256;

/* Ordered as the scores are, NaN somewhere among them, and above 0. */
DEVICE uint32_t rank_of(float score)
{
    uint32_t bits = __float_as_uint(score + 0.0F);
    return max(bits >> 31 ? ~bits : bits | 1U << 31, 1U);
}

/* A warp takes a row. Lane l holds the scores of experts l, l + 32, ... */
template <uint32_t Held>
__global__ void __launch_bounds__(CHOOSING_WARPS *WARP)
    choose(const __grid_constant__ choose_launch args)
{
    allow_next_kernel();
    const routing &routing = args.routing;
    const uint32_t row = blockIdx.x * CHOOSING_WARPS + warp_index();
    const uint32_t lane = lane_index();
    const bool is_padding = row < args.row_count && args.rows[row].tables.length == 0;
    wait_for_earlier_kernels();
    if (row >= args.row_count)
        return;
    pair *pairs = args.routes.pairs + size_t(row) * row_pairs(routing);
    if (is_padding) {
        if (lane < row_pairs(routing))
            pairs[lane] = {NO_EXPERT, 0, 0};
        return;
    }

    const float *row_scores = args.scores + size_t(row) * args.score_stride;
    float scores[Held];
    uint32_t ranks[Held]; /* 0 once chosen, and where there is no expert. */
#pragma unroll
    for (uint32_t i = 0; i < Held; i++) {
        bool exists = i * WARP + lane < routing.expert_count;
        scores[i] = exists ? row_scores[i * WARP + lane] : -INFINITY;
        ranks[i] = exists ? rank_of(scores[i]) : 0;
    }

    /* Lane t keeps the choice of turn t, and the next lane the shared expert. */
    uint32_t expert = routing.expert_count;
    for (uint32_t turn = 0; turn < routing.chosen_count; turn++) {
        uint32_t best = 0;
        uint32_t best_expert = 0;
#pragma unroll
        for (uint32_t i = 0; i < Held; i++) {
            best_expert = ranks[i] > best ? i * WARP + lane : best_expert;
            best = max(best, ranks[i]);
        }
        bool is_highest = best == __reduce_max_sync(ALL_LANES, best);
        uint32_t chosen = __reduce_min_sync(ALL_LANES, is_highest ? best_expert : UINT32_MAX);
#pragma unroll
        for (uint32_t i = 0; i < Held; i++)
            ranks[i] = i * WARP + lane == chosen ? 0 : ranks[i];
        expert = lane == turn ? chosen : expert;
    }

    const bool has_pair = lane < row_pairs(routing);
    const uint32_t place = has_pair ? atomicAdd(&args.routes.counts[expert], 1) : 0;
    const float score = has_pair ? row_scores[expert] : 0;
    const float highest = __shfl_sync(ALL_LANES, score, 0);
    float total = 0;
#pragma unroll
    for (uint32_t i = 0; i < Held; i++) {
        bool counts =
            i * WARP + lane < routing.expert_count && (!routing.renormalizes || ranks[i] == 0);
        total += counts ? expf(scores[i] - highest) : 0;
    }
    total = fold_lanes(total, Sum());
    float weight =
        lane < routing.chosen_count ? expf(score - highest) / total : 1 / (1 + expf(-score));

    uint32_t lower_experts = 0;
    for (uint32_t other = 0; other < row_pairs(routing); other++)
        lower_experts += __shfl_sync(ALL_LANES, expert, other) < expert;
    if (has_pair)
        pairs[lower_experts] = {expert, weight, place};
}

constexpr uint32_t THREAD_EXPERTS = MAX_EXPERTS / THREADS;
using Scan = cub::BlockScan<uint32_t, THREADS, cub::BLOCK_SCAN_WARP_SCANS>;

DEVICE void add_to_tally(const sort_launch &args, const uint32_t (&counts)[THREAD_EXPERTS])
{
    if (threadIdx.x == 0)
        args.routes.tally->layers++;
    for (uint32_t i = 0; i < THREAD_EXPERTS; i++) {
        if (counts[i] > 0 && threadIdx.x * THREAD_EXPERTS + i < args.routing.expert_count)
            atomicAdd(&args.routes.tally->experts, 1);
    }
}

DEVICE void list_tiles(const sort_launch &args, const uint32_t (&counts)[THREAD_EXPERTS],
                       const uint32_t (&starts)[THREAD_EXPERTS], Scan::TempStorage &storage)
{
    uint32_t tiles[THREAD_EXPERTS];
    for (uint32_t i = 0; i < THREAD_EXPERTS; i++)
        tiles[i] = DIVIDE_UP(counts[i], args.tile_rows);
    uint32_t total;
    Scan(storage).ExclusiveSum(tiles, tiles, total);
    if (threadIdx.x == 0)
        *args.routes.tile_count = total;
    if (args.routes.tally)
        add_to_tally(args, counts);
    for (uint32_t i = 0; i < THREAD_EXPERTS; i++) {
        uint32_t end = starts[i] + counts[i];
        for (uint32_t first = starts[i]; first < end; first += args.tile_rows)
            args.routes.tiles[tiles[i]++] = {threadIdx.x * THREAD_EXPERTS + i, first,
                                             min(first + args.tile_rows, end)};
    }
}

/* A block takes a row, and one more lists the tiles. Each finds the experts' starts for itself. */
__global__ void __launch_bounds__(THREADS) sort(const __grid_constant__ sort_launch args)
{
    __shared__ Scan::TempStorage storage;
    __shared__ uint32_t expert_starts[MAX_EXPERTS];
    __shared__ uint32_t places[MAX_ROW_PAIRS];
    allow_next_kernel();
    wait_for_earlier_kernels();

    uint32_t counts[THREAD_EXPERTS];
    uint32_t starts[THREAD_EXPERTS];
    for (uint32_t i = 0; i < THREAD_EXPERTS; i++) {
        counts[i] = args.routes.counts[threadIdx.x * THREAD_EXPERTS + i];
        starts[i] = ROUND_UP(counts[i], PAIR_ALIGNMENT);
    }
    Scan(storage).ExclusiveSum(starts, starts);
    for (uint32_t i = 0; i < THREAD_EXPERTS; i++)
        expert_starts[threadIdx.x * THREAD_EXPERTS + i] = starts[i];
    __syncthreads();
    if (blockIdx.x == 0) {
        list_tiles(args, counts, starts, storage);
        return;
    }

    const uint32_t row = blockIdx.x - 1;
    const uint32_t pair_count = row_pairs(args.routing);
    pair *pairs = args.routes.pairs + size_t(row) * pair_count;
    if (pairs[0].expert == NO_EXPERT)
        return;
    if (threadIdx.x < pair_count) {
        pair &own = pairs[threadIdx.x];
        places[threadIdx.x] = own.place += expert_starts[own.expert];
    }
    __syncthreads();
    for (uint32_t byte = threadIdx.x * CHUNK_BYTES; byte < args.row_bytes;
         byte += THREADS * CHUNK_BYTES) {
        uint4 chunk = as<uint4>(tiled_at(args.input, row, byte));
        for (uint32_t i = 0; i < pair_count; i++)
            as<uint4>(tiled_at(args.sorted, places[i], byte)) = chunk;
    }
    for (uint32_t at = threadIdx.x; at < args.scale_count; at += THREADS) {
        float scale = args.input_scales[size_t(row) * args.scale_count + at];
        for (uint32_t i = 0; i < pair_count; i++)
            args.sorted_scales[size_t(places[i]) * args.scale_count + at] = scale;
    }
}

/* A block takes a row. */
__global__ void __launch_bounds__(THREADS) combine(const __grid_constant__ combine_launch args)
{
    __shared__ pair pairs[MAX_ROW_PAIRS];
    allow_next_kernel();
    wait_for_earlier_kernels();
    const uint32_t row = blockIdx.x;
    for (uint32_t expert = threadIdx.x; row == 0 && expert < all_experts(args.routing);
         expert += THREADS)
        args.routes.counts[expert] = 0;
    if (threadIdx.x < row_pairs(args.routing))
        pairs[threadIdx.x] = args.routes.pairs[size_t(row) * row_pairs(args.routing) + threadIdx.x];
    __syncthreads();

    const uint32_t pair_count = pairs[0].expert == NO_EXPERT ? 0 : row_pairs(args.routing);
    for (uint32_t at = threadIdx.x * OCTET; at < args.hidden; at += THREADS * OCTET) {
        Octet sum = {};
#pragma unroll 4
        for (uint32_t i = 0; i < pair_count; i++) {
            size_t first = size_t(pairs[i].place) * args.hidden + at;
            Octet term = unpack_octet(as<uint4>(args.input + first * VALUE_BYTES), args.half);
#pragma unroll
            for (uint32_t j = 0; j < OCTET; j++)
                sum.at[j] = fmaf(term.at[j], pairs[i].weight, sum.at[j]);
        }
        as<uint4>(args.output + (size_t(row) * args.hidden + at) * VALUE_BYTES) =
            pack_octet(sum, args.half);
    }
}

} // namespace

void launch_choose(queue *queue, const choose_launch *args)
{
    auto kernel = args->routing.expert_count <= 8 * WARP ? choose<8> : choose<MAX_EXPERTS / WARP>;
    launch rows = {"choosing experts", reinterpret_cast<const void *>(kernel),
                   DIVIDE_UP(args->row_count, CHOOSING_WARPS), CHOOSING_WARPS * WARP};
    queue_launch(queue, &rows, args);
}

void launch_sort(queue *queue, const sort_launch *args)
{
    launch rows = {"sorting by expert", reinterpret_cast<const void *>(sort), args->row_count + 1,
                   THREADS};
    queue_launch(queue, &rows, args);
}

void launch_combine(queue *queue, const combine_launch *args)
{
    launch rows = {"combining experts", reinterpret_cast<const void *>(combine), args->row_count,
                   THREADS};
    queue_launch(queue, &rows, args);
}
