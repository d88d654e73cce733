/* What comes before and after the delta rule. A warp takes one head, and a lane four of its values.
 *
 *   projected  [rows, channels + value heads * 128]  16-bit
 *   gates      [rows, 2, value heads]                FP32
 *   work       [rows + sequences, delta_row_floats]  FP32: q, k, v, then (decay, strength)
 *   output     [rows, value heads * 128]             tiled
 *
 * Summation: a convolution adds its taps from the oldest. For a length or a norm, each lane adds
 * its four squares in order, and the lanes fold. */
#include "kernels/cuda/delta/places.cuh"

namespace
{

constexpr uint32_t WARPS = 4;
constexpr uint32_t FEW_ROWS = 256;
constexpr uint32_t MOST_WARP_ROWS = 8; /* Of a large batch, which share the loading of the taps. */

DEVICE float4 silu(float4 x)
{
    return make_float4(x.x * sigmoid(x.x), x.y * sigmoid(x.y), x.z * sigmoid(x.z),
                       x.w * sigmoid(x.w));
}

DEVICE float4 times(float4 a, float4 b)
{
    return make_float4(a.x * b.x, a.y * b.y, a.z * b.z, a.w * b.w);
}

DEVICE float4 times(float4 a, float factor)
{
    return times(a, make_float4(factor, factor, factor, factor));
}

DEVICE float dot(float4 a, float4 b)
{
    return fmaf(a.w, b.w, fmaf(a.z, b.z, fmaf(a.y, b.y, a.x * b.x)));
}

/* One head of the channels, for one sequence. */
struct Segment {
    const delta_launch &args;
    const recurrent_task &task;
    uint32_t index;

    METHOD uint32_t column() const
    {
        return index * DELTA_HEAD_SIZE + lane_index() * 4;
    }

    METHOD bool is_value() const
    {
        return index >= 2 * args.heads.kv_count;
    }

    METHOD uint32_t value_head() const
    {
        return index - 2 * args.heads.kv_count;
    }

    METHOD uint32_t row(uint32_t position) const
    {
        return task.first_row + position - task.first_position;
    }

    METHOD float *log(uint32_t state, uint32_t position, uint32_t at) const
    {
        return state_at(args, task, state, delta_log_offset(args.heads, position, at));
    }

    METHOD float4 projected(uint32_t position, uint32_t at) const
    {
        uint32_t width = delta_channels(args.heads) + args.heads.query_count * DELTA_HEAD_SIZE;
        uint2 pairs =
            as<uint2>(args.projected + (size_t(row(position)) * width + at) * VALUE_BYTES);
        float2 low = unpack_pair(pairs.x, args.half);
        float2 high = unpack_pair(pairs.y, args.half);
        return make_float4(low.x, low.y, high.x, high.y);
    }

    METHOD float4 inputs(uint32_t position) const
    {
        return position < task.first_position ? as<float4>(log(0, position, column()))
                                              : projected(position, column());
    }

    /* b is gate 0 and a is gate 1. */
    METHOD uint32_t gate_index(uint32_t gate) const
    {
        return gate * args.heads.query_count + value_head();
    }

    METHOD float gate(uint32_t position, uint32_t gate) const
    {
        if (position < task.first_position)
            return *log(0, position, delta_channels(args.heads) + gate_index(gate));
        return args.gates[size_t(row(position)) * args.gate_stride + gate_index(gate)];
    }

    METHOD void write_log(uint32_t state, uint32_t position) const
    {
        as<float4>(log(state, position, column())) = inputs(position);
        if (is_value() && lane_index() < 2)
            *log(state, position, delta_channels(args.heads) + gate_index(lane_index())) =
                gate(position, lane_index());
    }
};

DEVICE float2 decay_and_strength(const Segment &segment, uint32_t position)
{
    const delta_launch &args = segment.args;
    float step = segment.gate(position, 1) + args.step_biases[segment.value_head()];
    float rate =
        expf(args.decay_logs[segment.value_head()]) * (step > 20 ? step : log1pf(expf(step)));
    return make_float2(expf(-rate), sigmoid(segment.gate(position, 0)));
}

DEVICE void prepare(const Segment &segment, uint32_t sequence, uint32_t position,
                    const float4 (&taps)[4])
{
    const delta_launch &args = segment.args;
    float4 x[CONVOLUTION_TAPS];
#pragma unroll
    for (uint32_t tap = 0; tap < CONVOLUTION_TAPS; tap++) {
        uint32_t age = CONVOLUTION_TAPS - 1 - tap;
        x[tap] = age <= position ? segment.inputs(position - age) : float4{};
    }
    float4 values = silu(make_float4(dot(make_float4(x[0].x, x[1].x, x[2].x, x[3].x), taps[0]),
                                     dot(make_float4(x[0].y, x[1].y, x[2].y, x[3].y), taps[1]),
                                     dot(make_float4(x[0].z, x[1].z, x[2].z, x[3].z), taps[2]),
                                     dot(make_float4(x[0].w, x[1].w, x[2].w, x[3].w), taps[3])));
    float *work = work_row(args, sequence, position);
    if (!segment.is_value()) {
        float length = segment.index < args.heads.kv_count ? rsqrtf(DELTA_HEAD_SIZE) : 1;
        values = times(
            values, length * rsqrtf(fold_lanes(dot(values, values), Sum()) + DELTA_NORM_EPSILON));
    } else if (lane_index() == 0) {
        as<float2>(work + delta_channels(args.heads) + 2 * segment.value_head()) =
            decay_and_strength(segment, position);
    }
    as<float4>(work + segment.column()) = values;

    /* The sequence's own log is still being read, so the last kernel writes that. */
    for (uint32_t i = 0; i < segment.task.snapshot_count; i++) {
        if (segment.task.snapshot_ends[i] != position + 1)
            continue;
        for (uint32_t age = 0; age < min(position + 1, uint32_t(CONVOLUTION_TAPS)); age++)
            segment.write_log(1 + i, position - age);
    }
}

DEVICE uint32_t segment_blocks(const delta_launch &args)
{
    return DIVIDE_UP(delta_segments(args.heads), WARPS);
}

/* Its turns are the batch's rows, and then the position that each sequence replays. */
__global__ void __launch_bounds__(WARPS *WARP) inputs(const __grid_constant__ delta_launch args)
{
    allow_next_kernel();
    const uint32_t index = blockIdx.x % segment_blocks(args) * WARPS + warp_index();
    const bool exists = index < delta_segments(args.heads);
    float4 taps[4];
#pragma unroll
    for (uint32_t i = 0; i < 4; i++)
        taps[i] =
            exists ? as<float4>(args.convolution +
                                (index * DELTA_HEAD_SIZE + lane_index() * 4 + i) * CONVOLUTION_TAPS)
                   : float4{};
    wait_for_earlier_kernels();

    const uint32_t first_turn = blockIdx.x / segment_blocks(args) * args.warp_rows;
    const uint32_t end_turn = min(first_turn + args.warp_rows, args.row_count + args.task_count);
    for (uint32_t turn = first_turn; exists && turn < end_turn; turn++) {
        bool is_row = turn < args.row_count;
        if (is_row && args.rows[turn].tables.length == 0)
            continue;
        uint32_t sequence = is_row ? args.rows[turn].sequence : turn - args.row_count;
        const recurrent_task &task = args.tasks[sequence];
        if (is_row || task.settled < task.first_position)
            prepare({args, task, index}, sequence, is_row ? args.rows[turn].position : task.settled,
                    taps);
    }
}

DEVICE void write_output(const Segment &segment, uint32_t sequence, uint32_t position, float4 gain)
{
    const delta_launch &args = segment.args;
    uint32_t column = segment.value_head() * DELTA_HEAD_SIZE + lane_index() * 4;
    float4 values = as<float4>(work_row(args, sequence, position) + segment.column());
    float4 gate = silu(segment.projected(position, delta_channels(args.heads) + column));
    float factor =
        rsqrtf(fold_lanes(dot(values, values), Sum()) / DELTA_HEAD_SIZE + args.norm.epsilon);
    values = times(times(times(values, factor), gain), gate);
    as<uint2>(tiled_at(args.output, segment.row(position), column * VALUE_BYTES)) = make_uint2(
        pack_pair(values.x, values.y, args.half), pack_pair(values.z, values.w, args.half));
}

__global__ void __launch_bounds__(WARPS *WARP) outputs(const __grid_constant__ delta_launch args)
{
    allow_next_kernel();
    const uint32_t index = blockIdx.x % segment_blocks(args) * WARPS + warp_index();
    const float4 gain = as<float4>(args.norm.gain + lane_index() * 4);
    wait_for_earlier_kernels();

    const uint32_t first_row = blockIdx.x / segment_blocks(args) * args.warp_rows;
    const uint32_t end_row = min(first_row + args.warp_rows, args.row_count);
    for (uint32_t row = first_row; index < delta_segments(args.heads) && row < end_row; row++) {
        const row_place &place = args.rows[row];
        if (place.tables.length == 0)
            continue;
        const Segment segment = {args, args.tasks[place.sequence], index};
        if (segment.is_value())
            write_output(segment, place.sequence, place.position, gain);
        if (place.position + CONVOLUTION_TAPS >= end_of(segment.task))
            segment.write_log(0, place.position);
    }
}

void launch_by_heads(queue *queue, const char *name, const void *kernel, delta_launch args,
                     uint32_t turns)
{
    args.warp_rows = args.row_count <= FEW_ROWS ? 1 : MOST_WARP_ROWS;
    uint32_t blocks =
        DIVIDE_UP(turns, args.warp_rows) * DIVIDE_UP(delta_segments(args.heads), WARPS);
    launch heads = {name, kernel, blocks, WARPS * WARP};
    queue_launch(queue, &heads, &args);
}

} // namespace

void launch_delta_inputs(queue *queue, const delta_launch *args)
{
    launch_by_heads(queue, "delta net inputs", reinterpret_cast<const void *>(inputs), *args,
                    args->row_count + args->task_count);
}

void launch_delta_outputs(queue *queue, const delta_launch *args)
{
    launch_by_heads(queue, "delta net outputs", reinterpret_cast<const void *>(outputs), *args,
                    args->row_count);
}
