/* Attention for sequences that have one row in the step.
 *
 *   query     [rows, heads, size]  16-bit
 *   attended  [rows, heads * size] tiled
 *
 * A block takes a task and up to eight query heads of one KV head, and then further tasks. One
 * warp copies pages into a ring. Four warps each score 16 of a page's keys, swap scores, and each
 * sum a quarter of the values' columns. A spread sequence's segments go to different blocks, and
 * the last to finish folds them all.
 *
 * Summation: softmax.cuh. */
#include "kernels/cuda/attention/softmax.cuh"
#include "kernels/cuda/device/ring.cuh"

namespace decoding
{

constexpr uint32_t WARPS = WARPGROUP / WARP;
constexpr uint32_t BLOCKS_PER_PROCESSOR = 2;
constexpr uint32_t LARGEST_RING_BYTES = 96 << 10;

/* Follows the ring in shared memory. */
struct Exchange {
    float4 scores[2][WARPS][WARP]; /* Pages alternate, so one barrier for each is enough. */
    uint32_t earlier_arrivals;
};
constexpr uint32_t FIXED_BYTES = RING_HEADER_BYTES + sizeof(Exchange);

DEVICE Exchange &exchange()
{
    return as<Exchange>(shared_memory + shared_memory_bytes() - sizeof(Exchange));
}

DEVICE void sync_summing_warps()
{
    asm volatile("bar.sync 1, %0;" ::"n"(WARPGROUP) : "memory");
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
          share(index % shares), kv_head(share % args.cache.kv_heads),
          first_sharer(share / args.cache.kv_heads * DECODE_HEADS), first_page(sight.first_page()),
          last_page(sight.last_page())
    {
        if (task.first_part != WALKED) {
            first_page = max(first_page, task.segment * SEGMENT_PAGES);
            last_page = min(last_page, (task.segment + 1) * SEGMENT_PAGES - 1);
        }
    }

    /* The newest page is read only as far as the tensor cores need it. */
    METHOD uint32_t keys_in(uint32_t page) const
    {
        return min(uint32_t(PAGE_TOKENS), ROUND_UP(sight.last + 1 - page * PAGE_TOKENS, MMA_DEPTH));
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

template <bool Hopper, bool Half, uint32_t Size>
struct Decode {
    static constexpr uint32_t TILE_BYTES = PAGE_TOKENS * Size * 2;
    static constexpr uint32_t WARP_COLUMNS = Size / WARPS;
    static constexpr uint32_t LANE_VALUES = WARP_COLUMNS / 4;

    /* A thread's share of a segment's result, or of several folded. */
    struct alignas(16) Part {
        float values[LANE_VALUES] = {};
        Softmax softmax;

        METHOD void absorb(const Part &segment, float sharpness)
        {
            Fold fold = softmax.absorb(segment.softmax, sharpness);
#pragma unroll
            for (uint32_t i = 0; i < LANE_VALUES; i++)
                values[i] = fold(values[i], segment.values[i]);
        }
    };

    static const void *kernel();

    DEVICE void copy_tile(Ring<Hopper> &ring, const char *tile, uint32_t keys, uint64_t policy)
    {
        ring.begin_filling(keys * Size * 2);
        if (keys == PAGE_TOKENS)
            ring.copy(ring.address(), tile, TILE_BYTES, policy);
        else
            for (uint32_t block = 0; block < TILE_BYTES; block += PAGE_TOKENS * BLOCK_BYTES)
                ring.copy(ring.address() + block, tile + block, keys * BLOCK_BYTES, policy);
        ring.end_filling();
    }

    DEVICE void feed(const attend_launch &args, const Job &job, Ring<Hopper> &ring)
    {
        const int32_t *table = page_table(args, job.task.tables);
        uint64_t policy = cache_policy(true);
        for (uint32_t page = job.first_page; page <= job.last_page; page++) {
            const char *keys = cache_keys(args.cache, __ldg(table + page), job.kv_head);
            /* Only the newest page is written in this step. */
            if (page == job.sight.last_page())
                wait_for_earlier_kernels();
            copy_tile(ring, keys, job.keys_in(page), policy);
            copy_tile(ring, keys + TILE_BYTES, job.keys_in(page), policy);
        }
    }

    DEVICE void score_page(float (&scores)[LANE_SCORES], const Fragment (&query)[Size / MMA_DEPTH],
                           Ring<Hopper> &ring, uint32_t warp, uint32_t &side)
    {
        Ring<Hopper> keys = ring.take();
        float sums[8] = {};
#pragma unroll
        for (uint32_t i = 0; i < Size / MMA_DEPTH; i++)
            mma<Half>(sums, query[i],
                      load_right(keys.address(), PAGE_TOKENS, warp * 16, i * MMA_DEPTH_BYTES));

        auto &swapped = exchange().scores[side];
        side ^= 1;
        swapped[warp][lane_index()] = make_float4(sums[0], sums[1], sums[4], sums[5]);
        sync_summing_warps();
        keys.release(); /* Only the barrier proves that the loads above have ended. */
#pragma unroll
        for (uint32_t from = 0; from < WARPS; from++)
            as<float4>(scores + from * 4) = swapped[from][lane_index()];
    }

    DEVICE void add_values(Part &segment, const float (&weights)[LANE_SCORES], float factor,
                           uint32_t key_count, Ring<Hopper> &ring, uint32_t warp)
    {
        Fragment packed[MMAS_PER_PAGE] = {};
        pack_weights<Half>(weights, packed, 0);
        Ring<Hopper> values = ring.take();
#pragma unroll
        for (uint32_t group = 0; group < WARP_COLUMNS / 16; group++) {
            float *own = segment.values + group * 4;
            float sums[8] = {own[0] * factor, own[1] * factor, 0, 0,
                             own[2] * factor, own[3] * factor, 0, 0};
            uint32_t byte = (warp * WARP_COLUMNS + group * 16) * 2;
#pragma unroll
            for (uint32_t i = 0; i < MMAS_PER_PAGE; i++)
                if (i * MMA_DEPTH < key_count)
                    mma<Half>(
                        sums, packed[i],
                        load_right_transposed(values.address(), PAGE_TOKENS, i * MMA_DEPTH, byte));
            own[0] = sums[0];
            own[1] = sums[1];
            own[2] = sums[4];
            own[3] = sums[5];
        }
        values.release_after_loads();
    }

    DEVICE Part walk(const attend_launch &args, const Job &job, const Query &query,
                     Ring<Hopper> &ring, uint32_t warp, uint32_t &side)
    {
        float sharpness = args.scale * LOG2_E;
        Fragment fragments[Size / MMA_DEPTH] = {};
        query.load(args, fragments, 0);
        Part total;
        Part segment;
        for (uint32_t page = job.first_page; page <= job.last_page; page++) {
            alignas(16) float scores[LANE_SCORES];
            score_page(scores, fragments, ring, warp, side);
            if (!job.sight.covers(page))
                job.sight.mask(scores, page);
            float factor = segment.softmax.step(scores, sharpness);
            add_values(segment, scores, factor, job.keys_in(page), ring, warp);
            if (ends_segment(page, job.last_page)) {
                segment.softmax = segment.softmax.close_segment();
                total.absorb(segment, sharpness);
                segment = Part();
            }
        }
        return total;
    }

    /* Reads past L1, which does not see other processors' writes. */
    DEVICE Part load_part(const Part *source)
    {
        Part part;
#pragma unroll
        for (uint32_t i = 0; i < sizeof(Part) / sizeof(float4); i++)
            reinterpret_cast<float4 *>(&part)[i] =
                __ldcg(reinterpret_cast<const float4 *>(source) + i);
        return part;
    }

    /* Leaves a segment's result in memory. If it was the last, makes `part` the fold of all. */
    DEVICE bool meet(const attend_launch &args, const Job &job, uint32_t shares, bool present,
                     Part &part)
    {
        uint32_t first_segment = job.sight.first_page() / SEGMENT_PAGES;
        uint32_t last_segment = job.sight.last_page() / SEGMENT_PAGES;
        uint32_t place = job.task.first_part * shares + job.share;
        Part *parts =
            reinterpret_cast<Part *>(args.parts) + size_t(place) * WARPGROUP + threadIdx.x;
        size_t stride = size_t(shares) * WARPGROUP;
        if (present)
            parts[job.task.segment * stride] = part;

        sync_summing_warps();
        if (threadIdx.x == 0) {
            __threadfence();
            exchange().earlier_arrivals =
                atomicInc(args.arrivals + place, last_segment - first_segment);
            __threadfence();
        }
        sync_summing_warps();
        if (exchange().earlier_arrivals != last_segment - first_segment || !present)
            return false;

        constexpr uint32_t AT_ONCE = 1024 / Size;
        part = Part();
        for (uint32_t first = first_segment; first <= last_segment; first += AT_ONCE) {
            Part loaded[AT_ONCE];
#pragma unroll
            for (uint32_t i = 0; i < AT_ONCE; i++)
                loaded[i] = load_part(parts + min(first + i, last_segment) * stride);
#pragma unroll
            for (uint32_t i = 0; i < AT_ONCE; i++)
                if (first + i <= last_segment)
                    part.absorb(loaded[i], args.scale * LOG2_E);
        }
        return true;
    }

    DEVICE void attend(const attend_launch &args, const Job &job, uint32_t shares,
                       Ring<Hopper> &ring, uint32_t warp, uint32_t &side)
    {
        Query query(args, job.task.row, job.kv_head, job.first_sharer + lane_index() / 4);
        wait_for_earlier_kernels();
        Part total = walk(args, job, query, ring, warp, side);
        if (job.task.first_part != WALKED && !meet(args, job, shares, query.present, total))
            return;
        float reciprocal = 1 / total.softmax.mass;
#pragma unroll
        for (uint32_t i = 0; i < LANE_VALUES; i += 2)
            query.store(args, warp * WARP_COLUMNS + i * 4, total.values[i], total.values[i + 1],
                        reciprocal);
    }
};

template <bool Hopper, bool Half, uint32_t Size>
__global__ void __launch_bounds__(WARPGROUP + WARP, BLOCKS_PER_PROCESSOR)
    decode(const __grid_constant__ attend_launch args)
{
    using Self = Decode<Hopper, Half, Size>;
    if constexpr (COMPILING_FOR_HOPPER || !Hopper) {
        uint32_t shares = decode_blocks_per_task(args.cache.kv_heads, args.heads.per_kv);
        uint32_t job_count = *args.decode_task_count * shares;
        /* Idle blocks make room for the next kernel. One stays, to keep the kernels in order. */
        if (blockIdx.x >= job_count) {
            if (blockIdx.x == 0)
                wait_for_earlier_kernels();
            return;
        }
        Ring<Hopper> ring{(shared_memory_bytes() - FIXED_BYTES) / Self::TILE_BYTES,
                          Self::TILE_BYTES, 1};
        ring.open(1, WARPS);
        uint32_t warp = warp_index();
        uint32_t side = 0; /* Of the exchange. */
        if (warp < WARPS) {
            for_each_job(args, shares, job_count, [&](const Job &job) {
                Self::attend(args, job, shares, ring, warp, side);
            });
        } else if (ring.lane_fills()) {
            for_each_job(args, shares, job_count,
                         [&](const Job &job) { Self::feed(args, job, ring); });
            ring.drain();
        }
    }
}

template <bool Hopper, bool Half, uint32_t Size>
const void *Decode<Hopper, Half, Size>::kernel()
{
    static_assert(sizeof(Part) == (Size / 16 + 4) * sizeof(float), "see decode_part_bytes");
    return reinterpret_cast<const void *>(decode<Hopper, Half, Size>);
}

} // namespace decoding

using namespace decoding;

uint32_t decode_block_count(const card *card)
{
    bool roomy = card->shared_bytes >= BLOCKS_PER_PROCESSOR * (FIXED_BYTES + LARGEST_RING_BYTES);
    return card->processors * (roomy ? BLOCKS_PER_PROCESSOR : 1);
}

size_t decode_part_bytes(uint32_t padded_head_size)
{
    return WARPGROUP * (padded_head_size / 16 + 4) * sizeof(float);
}

void launch_decode(queue *queue, const attend_launch *args)
{
    uint32_t shared_bytes = MIN(queue->card.shared_bytes, FIXED_BYTES + LARGEST_RING_BYTES);
    launch decode = {"decode attention", attention_kernel<Decode>(queue->card, *args),
                     decode_block_count(&queue->card), WARPGROUP + WARP, shared_bytes};
    queue_launch(queue, &decode, args);
}
