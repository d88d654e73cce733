/* Chooses and sorts in one kernel, for batches so small that a second launch would show.
 *
 *   sorted  [touched experts, FEW_ROUTED_ROWS, hidden]  tiled
 *
 * A row keeps its index within each expert's tile, and the gaps are computed and never read. Block
 * r places row r, but chooses for all rows. choice.cuh has the only sum. */
#include "kernels/cuda/experts/choice.cuh"

namespace
{

struct Touched {
    uint32_t bits[MAX_EXPERTS / WARP];

    METHOD uint32_t count_below(uint32_t expert) const
    {
        uint32_t count = 0;
        for (uint32_t word = 0; word < expert / WARP; word++)
            count += __popc(bits[word]);
        return count + (expert % WARP ? __popc(bits[expert / WARP] << (WARP - expert % WARP)) : 0);
    }
};

template <uint32_t Held>
__global__ void __launch_bounds__(FEW_ROUTED_ROWS *WARP)
    route_few(const __grid_constant__ route_launch args)
{
    __shared__ Touched touched;
    __shared__ uint32_t places[MAX_ROW_PAIRS];
    allow_next_kernel();
    const uint32_t row = warp_index();
    const bool is_padding = row >= args.row_count || args.rows[row].tables.length == 0;
    const bool places_row = args.rows[blockIdx.x].tables.length > 0;
    if (row == 0)
        touched.bits[lane_index()] = 0;
    __syncthreads();
    wait_for_earlier_kernels();

    const Choice choice = choose_for_row<Held>(args, row, is_padding);
    const bool has_pair = choice.expert != NO_EXPERT;
    if (has_pair)
        atomicOr(&touched.bits[choice.expert / WARP], 1U << choice.expert % WARP);
    __syncthreads();

    if (row == blockIdx.x) {
        uint32_t tile = has_pair ? touched.count_below(choice.expert) : 0;
        uint32_t first = tile * FEW_ROUTED_ROWS;
        if (has_pair)
            args.routes.tiles[tile] = {choice.expert, first, first + args.row_count};
        places[lane_index()] = first + row;
        write_pair(args, row, choice, first + row);
    } else if (blockIdx.x == 0 && threadIdx.x == WARP) {
        *args.routes.tile_count = touched.count_below(all_experts(args.routing));
        if (args.routes.tally) {
            args.routes.tally->layers++;
            args.routes.tally->experts += touched.count_below(args.routing.expert_count);
        }
    }
    __syncthreads();
    if (places_row)
        spread_row(args, blockIdx.x, places);
}

} // namespace

void launch_routes_of_few(queue *queue, const route_launch *args)
{
    bool few = args->routing.expert_count <= FEW_HELD_SCORES * WARP;
    auto kernel = few ? route_few<FEW_HELD_SCORES> : route_few<MAX_EXPERTS / WARP>;
    launch rows = {"routing few rows", reinterpret_cast<const void *>(kernel), args->row_count,
                   FEW_ROUTED_ROWS * WARP};
    queue_launch(queue, &rows, args);
}
