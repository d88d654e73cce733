/* Chooses each row's experts, and then sorts the rows by expert.
 *
 *   sorted  [pairs, hidden]  tiled; each expert starts at a multiple of PAIR_ALIGNMENT
 *
 * choice.cuh has the only sum. The order of an expert's pairs is left to a race, since no product's
 * bits depend on a row's place. */
#include <cub/block/block_scan.cuh>

#include "kernels/cuda/experts/choice.cuh"

namespace
{

constexpr uint32_t CHOOSING_WARPS = 4;
constexpr uint32_t THREADS = 256;

template <uint32_t Held>
__global__ void __launch_bounds__(CHOOSING_WARPS *WARP)
    choose(const __grid_constant__ route_launch args)
{
    allow_next_kernel();
    const uint32_t row = blockIdx.x * CHOOSING_WARPS + warp_index();
    const bool is_padding = row < args.row_count && args.rows[row].tables.length == 0;
    wait_for_earlier_kernels();
    if (row >= args.row_count)
        return;
    Choice choice = choose_for_row<Held>(args, row, is_padding);
    bool has_pair = choice.expert != NO_EXPERT;
    write_pair(args, row, choice, has_pair ? atomicAdd(&args.routes.counts[choice.expert], 1) : 0);
}

constexpr uint32_t THREAD_EXPERTS = MAX_EXPERTS / THREADS;
using Scan = cub::BlockScan<uint32_t, THREADS, cub::BLOCK_SCAN_WARP_SCANS>;

DEVICE void add_to_tally(const route_launch &args, const uint32_t (&counts)[THREAD_EXPERTS])
{
    if (threadIdx.x == 0)
        args.routes.tally->layers++;
    for (uint32_t i = 0; i < THREAD_EXPERTS; i++) {
        if (counts[i] > 0 && threadIdx.x * THREAD_EXPERTS + i < args.routing.expert_count)
            atomicAdd(&args.routes.tally->experts, 1);
    }
}

DEVICE void list_tiles(const route_launch &args, const uint32_t (&counts)[THREAD_EXPERTS],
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
__global__ void __launch_bounds__(THREADS) sort(const __grid_constant__ route_launch args)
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
    spread_row(args, row, places);
}

} // namespace

void launch_routes_of_many(queue *queue, const route_launch *args)
{
    bool few = args->routing.expert_count <= FEW_HELD_SCORES * WARP;
    auto kernel = few ? choose<FEW_HELD_SCORES> : choose<MAX_EXPERTS / WARP>;
    launch choosing = {"choosing experts", reinterpret_cast<const void *>(kernel),
                       DIVIDE_UP(args->row_count, CHOOSING_WARPS), CHOOSING_WARPS * WARP};
    queue_launch(queue, &choosing, args);
    launch sorting = {"sorting by expert", reinterpret_cast<const void *>(sort),
                      args->row_count ? args->row_count + 1 : 0, THREADS};
    queue_launch(queue, &sorting, args);
}
