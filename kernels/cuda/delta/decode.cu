/* All of the delta net after its products, for a batch in which each sequence has one row. A block
 * takes one value head of one sequence, and loads its state while the products still run.
 * segment.cuh and matrix.cuh have the shapes and the order of summation, which are a prompt's. */
#include "kernels/cuda/delta/matrix.cuh"
#include "kernels/cuda/delta/segment.cuh"

namespace
{

constexpr uint32_t LANE_VALUES = 4;
constexpr uint32_t THREADS = DELTA_HEAD_SIZE / LANE_VALUES * KEY_LANES;

/* What the first warps convolve: the row's query, then the key and the value of the row and of each
 * position before it that is replayed. */
constexpr uint32_t QUERY = 0;
constexpr uint32_t PART_COUNT = 1 + 2 * (1 + MOST_REPLAYED);

constexpr __device__ uint32_t key_part(uint32_t age)
{
    return 1 + 2 * age;
}

constexpr __device__ uint32_t value_part(uint32_t age)
{
    return 2 + 2 * age;
}

DEVICE uint32_t age_of(uint32_t part)
{
    return part == QUERY ? 0 : (part - 1) / 2;
}

DEVICE uint32_t segment_of(const heads &heads, uint32_t head, uint32_t part)
{
    if (part == value_part(age_of(part)))
        return 2 * heads.kv_count + head;
    return (part == QUERY ? 0 : heads.kv_count) + key_head_of(heads, head);
}

struct Convolved {
    float4 heads[PART_COUNT][HEAD_QUADS];
    float2 decay_and_strength[1 + MOST_REPLAYED];

    METHOD void write(uint32_t part, const Segment &segment, const Window &window, float2 gates)
    {
        heads[part][lane_index()] = segment.convolve(window);
        if (segment.is_value() && lane_index() == 0)
            decay_and_strength[age_of(part)] = segment.decay_and_strength(gates);
    }

    METHOD Values<LANE_VALUES> &own_values(uint32_t age)
    {
        return as<Values<LANE_VALUES>>(&heads[value_part(age)][threadIdx.x / KEY_LANES]);
    }
};

/* Heads that share a key all write it. None overwrites what another reads, since a log has a row to
 * spare. */
DEVICE void write_logs(const Segment &segment, const recurrent_task &task, uint32_t position,
                       const Window &window, float2 gates)
{
    if (position == task.first_position) {
        segment.logged_inputs(task, 0, position) = window.at[CONVOLUTION_TAPS - 1];
        if (segment.is_value())
            segment.log_gates(task, 0, position, gates);
    }
    if (task.snapshot_count > 0 && is_replayed(position, end_of(task)))
        segment.log(task, 1, position, window, gates);
}

__global__ void __launch_bounds__(THREADS, 2)
    delta_decode(const __grid_constant__ delta_launch args)
{
    __shared__ Convolved convolved;
    allow_next_kernel();
    const recurrent_task task = args.tasks[blockIdx.x / args.heads.query_count];
    if (task.row_count == 0) {
        wait_for_earlier_kernels();
        return;
    }
    const uint32_t head = blockIdx.x % args.heads.query_count;
    const uint32_t oldest = task.first_position - first_replayed(task.settled);
    float *const cell = state_at(args, task, 0, head * STATE_CELL_BYTES);
    const uint32_t part = warp_index();
    const uint32_t age = age_of(part);
    const bool convolves = age <= oldest;
    const Segment segment(args, segment_of(args.heads, head, part));
    const float4 gain = as<float4>(args.norm.gain + lane_index() * 4);
    Window window;
    float2 gates = {};
    float4 output_gates = {};
    if (convolves)
        window = segment.logged_window(task, task.first_position - age);
    if (convolves && age > 0 && segment.is_value())
        gates = segment.logged_gates(task, task.first_position - age);
    Matrix<LANE_VALUES> matrix;
    if (oldest < task.first_position)
        matrix.load(cell);

    wait_for_earlier_kernels();
    if (age == 0)
        window.at[CONVOLUTION_TAPS - 1] = segment.inputs(task.first_row);
    if (part == value_part(0)) {
        gates = segment.gates(task.first_row);
        output_gates = segment.output_gates(task.first_row);
    }
    if (convolves) {
        convolved.write(part, segment, window, gates);
        write_logs(segment, task, task.first_position - age, window, gates);
    }
    __syncthreads();

    const uint32_t saved = task.first_position - first_replayed(task.first_position);
#pragma unroll 1
    for (uint32_t next = oldest + 1; next-- > 0;) {
        if (next == saved && saved < oldest)
            matrix.store(cell);
        if (next == saved && task.snapshot_count > 0)
            matrix.store(state_at(args, task, 1, head * STATE_CELL_BYTES));
        matrix.learn(Keys(convolved.heads[key_part(next)]), convolved.own_values(next),
                     convolved.decay_and_strength[next]);
    }
    Values<LANE_VALUES> outputs = folded(matrix.recall(Keys(convolved.heads[QUERY])));
    __syncwarp();
    convolved.own_values(0) = outputs;
    __syncthreads();
    if (part == value_part(0))
        segment.write_output(task.first_row, convolved.heads[part][lane_index()], gain,
                             output_gates);
}

} // namespace

void launch_delta_decode(queue *queue, const delta_launch *args)
{
    launch heads = {"delta net decode", reinterpret_cast<const void *>(delta_decode),
                    args->task_count * args->heads.query_count, THREADS};
    queue_launch(queue, &heads, args);
}
