/* The gated delta rule, token by token, for prompts and decoding alike.
 *
 *   matrix  [128 values, 128 keys]  FP32, in a cell, and in registers meanwhile
 *   work    as around.cu leaves it. Each value is replaced by its output
 *
 * A block takes 32 values of one head of one sequence. Eight lanes share two values, and lane l
 * holds keys 4 l to 4 l + 3 of every 32.
 *
 * Summation over the keys: a lane adds its even and its odd ones in order, then those two sums, and
 * the eight lanes fold. */
#include <cuda_pipeline.h>

#include "kernels/cuda/delta/places.cuh"

namespace
{

constexpr uint32_t THREADS = 128;
constexpr uint32_t LANES = 8;
constexpr uint32_t QUADS = DELTA_HEAD_SIZE / LANES / 4; /* Of keys, in a lane. */
constexpr uint32_t LANE_VALUES = 2;
constexpr uint32_t BLOCK_WIDTH = THREADS / LANES * LANE_VALUES;
constexpr uint32_t HEAD_BLOCKS = DELTA_HEAD_SIZE / BLOCK_WIDTH;
constexpr uint32_t STAGE_TOKENS = 16;

struct Token {
    float4 query[DELTA_HEAD_SIZE / 4];
    float4 key[DELTA_HEAD_SIZE / 4];
    float2 values[BLOCK_WIDTH / LANE_VALUES];
    float2 decay_and_strength;
};

/* A thread's part of the matrix. */
struct Matrix {
    float4 held[LANE_VALUES][QUADS] = {};

    /* `cell` is at the block's first value. */
    template <typename Visit>
    METHOD void each(float *cell, Visit visit)
    {
        float *own =
            cell + threadIdx.x / LANES * LANE_VALUES * DELTA_HEAD_SIZE + threadIdx.x % LANES * 4;
#pragma unroll
        for (uint32_t value = 0; value < LANE_VALUES; value++)
#pragma unroll
            for (uint32_t quad = 0; quad < QUADS; quad++)
                visit(held[value][quad],
                      as<float4>(own + value * DELTA_HEAD_SIZE + quad * LANES * 4));
    }

    METHOD float recall(uint32_t value, const float4 (&by)[QUADS]) const
    {
        float even = 0;
        float odd = 0;
#pragma unroll
        for (uint32_t quad = 0; quad < QUADS; quad++) {
            float4 own = held[value][quad];
            even = fmaf(own.z, by[quad].z, fmaf(own.x, by[quad].x, even));
            odd = fmaf(own.w, by[quad].w, fmaf(own.y, by[quad].y, odd));
        }
        return fold_lanes<LANES>(even + odd, Sum());
    }

    METHOD float2 take(const Token &token)
    {
        float4 key[QUADS];
        float4 query[QUADS];
#pragma unroll
        for (uint32_t quad = 0; quad < QUADS; quad++) {
            key[quad] = token.key[quad * LANES + threadIdx.x % LANES];
            query[quad] = token.query[quad * LANES + threadIdx.x % LANES];
        }
        const float decay = token.decay_and_strength.x;
        const float2 values = token.values[threadIdx.x / LANES];
#pragma unroll
        for (uint32_t value = 0; value < LANE_VALUES; value++) {
            float change = token.decay_and_strength.y *
                           fmaf(-decay, recall(value, key), value ? values.y : values.x);
#pragma unroll
            for (uint32_t quad = 0; quad < QUADS; quad++) {
                float4 &own = held[value][quad];
                own.x = fmaf(key[quad].x, change, decay * own.x);
                own.y = fmaf(key[quad].y, change, decay * own.y);
                own.z = fmaf(key[quad].z, change, decay * own.z);
                own.w = fmaf(key[quad].w, change, decay * own.w);
            }
        }
        return make_float2(recall(0, query), recall(1, query));
    }
};

/* Where the block's inputs lie in a row of work. */
struct Columns {
    uint32_t query;
    uint32_t key;
    uint32_t values;
    uint32_t gates;

    METHOD Columns(const heads &heads, uint32_t head, uint32_t first_value)
        : query((head + heads.offset) / heads.per_kv * DELTA_HEAD_SIZE),
          key(query + heads.kv_count * DELTA_HEAD_SIZE),
          values((2 * heads.kv_count + head) * DELTA_HEAD_SIZE + first_value),
          gates(delta_channels(heads) + 2 * head)
    {
    }
};

/* A warp takes a token at a time. */
DEVICE void fetch(Token *stage, const float *rows, uint32_t stride, uint32_t count,
                  const Columns &columns)
{
    const uint32_t lane = lane_index();
    for (uint32_t i = threadIdx.x / WARP; i < count; i += THREADS / WARP) {
        const float *row = rows + size_t(i) * stride;
        __pipeline_memcpy_async(&stage[i].query[lane], row + columns.query + lane * 4,
                                sizeof(float4));
        __pipeline_memcpy_async(&stage[i].key[lane], row + columns.key + lane * 4, sizeof(float4));
        if (lane < BLOCK_WIDTH / 4)
            __pipeline_memcpy_async(&stage[i].values[2 * lane], row + columns.values + lane * 4,
                                    sizeof(float4));
        if (lane == WARP - 1)
            __pipeline_memcpy_async(&stage[i].decay_and_strength, row + columns.gates,
                                    sizeof(float2));
    }
    __pipeline_commit();
}

/* Snapshots come first, in order, and the sequence's own state last. */
DEVICE uint32_t position_of_save(const recurrent_task &task, uint32_t save)
{
    if (save > task.snapshot_count)
        return UINT32_MAX;
    return (save < task.snapshot_count ? task.snapshot_ends[save] : end_of(task)) - 1;
}

__global__ void __launch_bounds__(THREADS) delta_rule(const __grid_constant__ delta_launch args)
{
    __shared__ Token stages[2][STAGE_TOKENS];
    allow_next_kernel();
    /* Long chunks come last in a batch, and should start first. */
    const uint32_t sequence =
        args.task_count - 1 - blockIdx.x / HEAD_BLOCKS / args.heads.query_count;
    const uint32_t head = blockIdx.x / HEAD_BLOCKS % args.heads.query_count;
    const uint32_t first_value = blockIdx.x % HEAD_BLOCKS * BLOCK_WIDTH;
    const uint32_t offset = head * STATE_CELL_BYTES + first_value * DELTA_HEAD_SIZE * sizeof(float);
    const recurrent_task &task = args.tasks[sequence];
    Matrix matrix;
    if (task.settled > 0) /* An earlier step wrote it. */
        matrix.each(state_at(args, task, 0, offset),
                    [](float4 &own, float4 &stored) { own = __ldcs(&stored); });
    wait_for_earlier_kernels();
    if (task.row_count == 0)
        return;

    const Columns columns(args.heads, head, first_value);
    const uint32_t stride = delta_row_floats(args.heads);
    const uint32_t end = end_of(task);
    uint32_t position = task.settled;
    float *row = work_row(args, sequence, position);
    uint32_t save = 0;
    uint32_t next_save = position_of_save(task, 0);
    fetch(stages[0], row, stride, min(end - position, STAGE_TOKENS), columns);
    for (uint32_t stage = 0; position < end; stage ^= 1) {
        const uint32_t stage_end = min(position + STAGE_TOKENS, end);
        __pipeline_wait_prior(0);
        __syncthreads();
        fetch(stages[stage ^ 1], row + size_t(STAGE_TOKENS) * stride, stride,
              min(end - stage_end, STAGE_TOKENS), columns);
        for (const Token *token = stages[stage]; position < stage_end;) {
            for (; position == next_save; next_save = position_of_save(task, ++save)) {
                uint32_t state = save < task.snapshot_count ? 1 + save : 0;
                matrix.each(state_at(args, task, state, offset),
                            [](float4 &own, float4 &stored) { __stcs(&stored, own); });
            }
            const uint32_t stop = min(stage_end, next_save);
#pragma unroll 4
            for (; position < stop; position++, token++, row += stride) {
                float2 outputs = matrix.take(*token);
                if (threadIdx.x % LANES == 0)
                    as<float2>(row + columns.values + threadIdx.x / LANES * LANE_VALUES) = outputs;
            }
        }
    }
}

} // namespace

void launch_delta_rule(queue *queue, const delta_launch *args)
{
    launch heads = {"delta rule", reinterpret_cast<const void *>(delta_rule),
                    args->task_count * args->heads.query_count * HEAD_BLOCKS, THREADS};
    queue_launch(queue, &heads, args);
}
