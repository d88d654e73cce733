/* What a block of decode attention works on, and what it leaves for other blocks. */
#pragma once

#include "kernels/cuda/attention/softmax.cuh"

namespace decoding
{

constexpr HOST_AND_DEVICE uint32_t part_chunks(uint32_t columns)
{
    return columns / 8 * sizeof(float) / CHUNK_BYTES + 1;
}

/* One block's share of a task. */
struct Job {
    decode_task task;
    Sight sight;
    uint32_t share;
    uint32_t kv_head;
    uint32_t first_sharer; /* Among the query heads of the KV head. */
    uint32_t first_page;
    uint32_t last_page; /* Below first_page if the window has left the segment. */

    METHOD Job(const attend_launch &args, uint32_t index, uint32_t shares)
        : task(args.decode_tasks[index / shares]), sight(task.position, args.window),
          share(index % shares), kv_head(share % args.heads.kv_count),
          first_sharer(share / args.heads.kv_count * DECODE_HEADS)
    {
        sight.last += task.later_rows;
        first_page = sight.first_page();
        last_page = sight.last_page();
        if (task.first_part != WALKED) {
            first_page = max(first_page, task.segment * SEGMENT_PAGES);
            last_page = min(last_page, (task.segment + 1) * SEGMENT_PAGES - 1);
        }
    }

    /* Of up to `most` pages from `page` on, those in its segment and in the job. */
    METHOD uint32_t pages_from(uint32_t page, uint32_t most) const
    {
        return min(min(most, SEGMENT_PAGES - page % SEGMENT_PAGES), last_page + 1 - page);
    }

    METHOD uint32_t keys_in(uint32_t page) const
    {
        return min(uint32_t(PAGE_TOKENS), sight.last + 1 - page * PAGE_TOKENS);
    }
};

template <typename Visit>
DEVICE void for_each_job(const attend_launch &args, uint32_t shares, uint32_t job_count,
                         Visit visit)
{
    for (uint32_t index = blockIdx.x; index < job_count; index += gridDim.x) {
        Job job(args, index, shares);
        if (index + gridDim.x >= job_count)
            allow_next_kernel();
        if (job.first_page <= job.last_page)
            visit(job);
    }
}

/* A lane's share of a segment's result, or of several folded: the columns g, g + 8, g + 16, ... */
template <uint32_t Columns>
struct alignas(CHUNK_BYTES) Part {
    static constexpr uint32_t CHUNKS = part_chunks(Columns);

    float values[Columns / 8] = {};
    Softmax<QueryInColumn> softmax;

    /* `sums` are the tensor cores', in which a query has the even columns. */
    DEVICE Part close(Softmax<QueryInColumn> &open, const float (&sums)[Columns / MMA_DEPTH][4])
    {
        Part segment;
        segment.softmax = open.close_segment();
#pragma unroll
        for (uint32_t i = 0; i < Columns / 8; i++)
            segment.values[i] = sums[i / 2][i % 2 * 2];
        return segment;
    }

    METHOD void absorb(const Part &segment, float sharpness)
    {
        Fold fold = softmax.absorb(segment.softmax, sharpness);
#pragma unroll
        for (uint32_t i = 0; i < Columns / 8; i++)
            values[i] = fold(values[i], segment.values[i]);
    }

    /* In memory, a warp's parts are [chunk, lane]. */
    METHOD void store(float4 *target) const
    {
        static_assert(sizeof(Part) == CHUNKS * CHUNK_BYTES, "see part_chunks");
#pragma unroll
        for (uint32_t i = 0; i < CHUNKS; i++)
            target[i * WARP + lane_index()] = reinterpret_cast<const float4 *>(this)[i];
    }

    /* Reads past L1, which does not see other processors' writes. */
    METHOD void load(const float4 *source)
    {
#pragma unroll
        for (uint32_t i = 0; i < CHUNKS; i++)
            reinterpret_cast<float4 *>(this)[i] = __ldcg(source + i * WARP + lane_index());
    }
};

/* True for the last of `count` warps to arrive, which then sees what the others wrote before. */
DEVICE bool arrives_last(uint32_t *arrivals, uint32_t count)
{
    uint32_t earlier = 0;
    __syncwarp();
    if (lane_index() == 0) {
        __threadfence();
        earlier = atomicInc(arrivals, count - 1);
        __threadfence();
    }
    __syncwarp();
    return __shfl_sync(ALL_LANES, earlier, 0) == count - 1;
}

} // namespace decoding
