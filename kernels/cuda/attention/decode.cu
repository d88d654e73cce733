/* Attention for the rows of runs. Each is a task of its own, and those of one sequence meet in L2.
 *
 *   query     [rows, heads, size]  16-bit
 *   attended  [rows, heads * size] tiled
 *
 * A block takes a task and up to eight query heads of one KV head, and then further tasks. One
 * warp copies pages into a ring, and one for every four heads and 256 columns of the values walks
 * them. A spread row's segments go to different blocks, and the last to finish folds them all.
 *
 * A large batch runs at the card's power limit, so idle arithmetic costs time. Keys and values are
 * therefore the tensor cores' tall operand, and the few queries their narrow one: query t is column
 * 2t, which lane 4g + t holds.
 *
 * Summation: softmax.cuh. */
#include "kernels/cuda/attention/decode_tiles.cuh"
#include "kernels/cuda/attention/softmax.cuh"
#include "kernels/cuda/device/ring.cuh"
#include "kernels/cuda/device/store_if.cuh"

namespace decoding
{

constexpr uint32_t RING_BYTES = 200 << 10; /* Of all blocks on a processor. */
constexpr uint32_t LANE_SCORES = QueryInColumn::SCORES;
static_assert(DECODE_WARP_HEADS == 4, "a lane serves one query");

/* FP8 takes more arithmetic for each byte, and so more warps. */
constexpr HOST_AND_DEVICE uint32_t blocks_per_processor(uint32_t size, bool fp8,
                                                        uint32_t walking_warps)
{
    if (size > DECODE_WARP_COLUMNS)
        return 1;
    if (!fp8 || size == DECODE_WARP_COLUMNS)
        return 2;
    return walking_warps == 1 ? 5 : 4;
}

constexpr HOST_AND_DEVICE uint32_t part_chunks(uint32_t size)
{
    return MIN(size, DECODE_WARP_COLUMNS) / 8 * sizeof(float) / CHUNK_BYTES + 1;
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
template <uint32_t Size>
struct alignas(CHUNK_BYTES) Part {
    static constexpr uint32_t CHUNKS = part_chunks(Size);

    float values[Size / 8] = {};
    Softmax<QueryInColumn> softmax;

    METHOD void absorb(const Part &segment, float sharpness)
    {
        Fold fold = softmax.absorb(segment.softmax, sharpness);
#pragma unroll
        for (uint32_t i = 0; i < Size / 8; i++)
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

template <bool Hopper, bool Half, uint32_t Size, bool Fp8>
struct Decode {
    using Tiles =
        cuda::std::conditional_t<Fp8, Fp8Tiles<Hopper, Half, Size>, WideTiles<Hopper, Half, Size>>;
    static constexpr uint32_t COLUMNS = Tiles::COLUMNS;
    static constexpr uint32_t COLUMN_PARTS = Size / COLUMNS;

    static const void *kernel();

    DEVICE void feed(const attend_launch &args, const Job &job, Ring<Hopper> &ring)
    {
        const int32_t *table = page_table(args, job.task.tables);
        uint64_t policy = cache_policy(true);
        for (uint32_t page = job.first_page; page <= job.last_page; page++) {
            const char *keys = cache_keys(args.cache, __ldg(table + page), job.kv_head);
            /* Only the newest pages are written in this pass. */
            if (page >= (job.task.position - job.task.earlier_rows) / PAGE_TOKENS)
                wait_for_earlier_kernels();
            Tiles::copy(ring, keys, job.keys_in(page), policy);
            Tiles::copy(ring, keys + Tiles::BYTES, job.keys_in(page), policy);
        }
    }

    DEVICE uint32_t first_column()
    {
        return COLUMN_PARTS > 1 ? warp_index() % COLUMN_PARTS * COLUMNS : 0;
    }

    DEVICE void score_page(float (&scores)[LANE_SCORES], const uint32_t (&queries)[Size / 8],
                           Ring<Hopper> &ring)
    {
        Ring<Hopper> keys = ring.take();
        float sums[MMAS_PER_PAGE][4] = {};
        Tiles::score(sums, queries, keys);
        keys.release_after_loads();
#pragma unroll
        for (uint32_t i = 0; i < LANE_SCORES; i++)
            scores[i] = sums[i / 2][i % 2 * 2];
    }

    DEVICE Part<COLUMNS> walk_segment(const Job &job, uint32_t first_page, uint32_t last_page,
                                      const uint32_t (&queries)[Size / 8], float sharpness,
                                      Ring<Hopper> &ring)
    {
        Softmax<QueryInColumn> softmax;
        float sums[COLUMNS / MMA_DEPTH][4] = {};
        for (uint32_t page = first_page; page <= last_page; page++) {
            float scores[LANE_SCORES];
            score_page(scores, queries, ring);
            if (!job.sight.covers(page))
                job.sight.mask<QueryInColumn>(scores, page);
            float factor = softmax.step(scores, sharpness, Half);
#pragma unroll
            for (float(&four)[4] : sums) {
                four[0] *= factor;
                four[2] *= factor;
            }
            Ring<Hopper> values = ring.take();
            Tiles::add_values(sums, scores, first_column(), job.keys_in(page), values);
            values.release_after_loads();
        }
        Part<COLUMNS> segment;
        segment.softmax = softmax.close_segment();
#pragma unroll
        for (uint32_t i = 0; i < COLUMNS / 8; i++)
            segment.values[i] = sums[i / 2][i % 2 * 2];
        return segment;
    }

    DEVICE Part<COLUMNS> walk(const attend_launch &args, const Job &job,
                              const uint32_t (&queries)[Size / 8], Ring<Hopper> &ring)
    {
        float sharpness = args.scale * LOG2_E;
        Part<COLUMNS> total;
        for (uint32_t page = job.first_page; page <= job.last_page;) {
            uint32_t last_page = min(ROUND_UP(page + 1, SEGMENT_PAGES) - 1, job.last_page);
            total.absorb(walk_segment(job, page, last_page, queries, sharpness, ring), sharpness);
            page = last_page + 1;
        }
        return total;
    }

    /* Leaves a segment's result in memory. If it was the last, makes `part` the fold of all. */
    DEVICE bool meet(const attend_launch &args, const Job &job, uint32_t shares, uint32_t warp,
                     Part<COLUMNS> &part)
    {
        constexpr uint32_t WARP_CHUNKS = Part<COLUMNS>::CHUNKS * WARP;
        uint32_t first_segment = job.sight.first_page() / SEGMENT_PAGES;
        uint32_t last_segment = job.sight.last_page() / SEGMENT_PAGES;
        uint32_t place = (job.task.first_part * shares + job.share) * decode_warps(Size) + warp;
        float4 *parts = reinterpret_cast<float4 *>(args.parts) + size_t(place) * WARP_CHUNKS;
        size_t stride = size_t(shares) * decode_warps(Size) * WARP_CHUNKS;
        part.store(parts + job.task.segment * stride);
        if (!arrives_last(args.arrivals + place, last_segment - first_segment + 1))
            return false;

        constexpr uint32_t AT_ONCE = 40 / Part<COLUMNS>::CHUNKS; /* What the registers hold. */
        part = Part<COLUMNS>();
        for (uint32_t first = first_segment; first <= last_segment; first += AT_ONCE) {
            Part<COLUMNS> loaded[AT_ONCE];
#pragma unroll
            for (uint32_t i = 0; i < AT_ONCE; i++)
                loaded[i].load(parts + min(first + i, last_segment) * stride);
#pragma unroll
            for (uint32_t i = 0; i < AT_ONCE; i++)
                if (first + i <= last_segment)
                    part.absorb(loaded[i], args.scale * LOG2_E);
        }
        return true;
    }

    DEVICE void attend(const attend_launch &args, const Job &job, uint32_t shares,
                       Ring<Hopper> &ring, uint32_t warp)
    {
        /* On the way in and out, lanes 4g to 4g + 3 hold column g of the tensor cores' tile. */
        uint32_t g = lane_index() / 4;
        bool is_odd = g % 2;
        uint32_t first_sharer = job.first_sharer + warp / COLUMN_PARTS * DECODE_WARP_HEADS;
        Query query(args, job.task.row, job.kv_head, first_sharer + g / 2);
        float sink = Query(args, 0, job.kv_head, first_sharer + lane_index() % 4).sink(args);
        wait_for_earlier_kernels();
        uint32_t queries[Size / 8] = {};
        if (!is_odd)
            query.load(args, queries);

        Part<COLUMNS> total = walk(args, job, queries, ring);
        if (job.task.first_part != WALKED && !meet(args, job, shares, warp, total))
            return;
        float reciprocal = total.softmax.finish(args, sink);
#pragma unroll
        for (uint32_t i = 0; i < COLUMNS / MMA_DEPTH; i++) {
            uint32_t pair = pack_pair(total.values[2 * i] * reciprocal,
                                      total.values[2 * i + 1] * reciprocal, Half);
            uint32_t column = first_column() + i * 16 + is_odd * 8 + lane_index() % 4 * 2;
            store_if(query.has_column(args, column), query.output_at(args, column),
                     transpose_pairs(pair));
        }
    }
};

template <bool Hopper, bool Half, uint32_t Size, bool Fp8>
__global__ void __launch_bounds__((Size > DECODE_WARP_COLUMNS ? 5 : 3) * WARP,
                                  blocks_per_processor(Size, Fp8, 2))
    decode(const __grid_constant__ attend_launch args)
{
    using Self = Decode<Hopper, Half, Size, Fp8>;
    if constexpr (COMPILING_FOR_HOPPER || !Hopper) {
        uint32_t shares = decode_blocks_per_task(args.heads);
        uint32_t job_count = *args.decode_task_count * shares;
        /* Idle blocks make room for the next kernel. One stays, to keep the kernels in order. */
        if (blockIdx.x >= job_count) {
            if (blockIdx.x == 0)
                wait_for_earlier_kernels();
            return;
        }
        Ring<Hopper> ring{(shared_memory_bytes() - RING_HEADER_BYTES) / Self::Tiles::BYTES,
                          Self::Tiles::BYTES, 1};
        uint32_t walking_warps = blockDim.x / WARP - 1;
        /* Warps go to the four schedulers by their places in the processor. If all blocks of two
         * walked with their first, two schedulers would get all the arithmetic. */
        volatile uint32_t &place = as<uint32_t>(shared_memory + RING_HEADER_BYTES / 2);
        if (threadIdx.x == 0)
            place = place_in_processor();
        ring.open(1, walking_warps);
        uint32_t warp = warp_index();
        if (walking_warps == 1)
            warp ^= __shfl_sync(ALL_LANES, place / 4 % 2, 0);
        if (warp < walking_warps) {
            for_each_job(args, shares, job_count,
                         [&](const Job &job) { Self::attend(args, job, shares, ring, warp); });
        } else if (ring.lane_fills()) {
            for_each_job(args, shares, job_count,
                         [&](const Job &job) { Self::feed(args, job, ring); });
            ring.drain();
        }
    }
}

template <bool Hopper, bool Half, uint32_t Size, bool Fp8>
const void *Decode<Hopper, Half, Size, Fp8>::kernel()
{
    return reinterpret_cast<const void *>(decode<Hopper, Half, Size, Fp8>);
}

template <bool Hopper, bool Half, uint32_t Size>
using DecodeWide = Decode<Hopper, Half, Size, false>;

template <bool Hopper, bool Half, uint32_t Size>
using DecodeFp8 = Decode<Hopper, Half, Size, true>;

static uint32_t count_walking_warps(struct heads heads, uint32_t size)
{
    return DIVIDE_UP(MIN(heads.per_kv, DECODE_HEADS), DECODE_WARP_HEADS) *
           DIVIDE_UP(size, DECODE_WARP_COLUMNS);
}

static uint32_t block_shared_bytes(const card *card, struct heads heads, uint32_t size, bool fp8)
{
    const uint32_t tile_bytes = cache_tile_bytes(size, fp8);
    for (uint32_t blocks = blocks_per_processor(size, fp8, count_walking_warps(heads, size));;
         blocks--) {
        uint32_t share = processor_shared_bytes(card) / blocks - RESERVED_SHARED_BYTES;
        uint32_t slots = MIN(share - RING_HEADER_BYTES, RING_BYTES / blocks) / tile_bytes;
        /* With one slot, copying and summing would take turns. */
        if (slots > 1 || blocks == 1)
            return RING_HEADER_BYTES + slots * tile_bytes;
    }
}

} // namespace decoding

using namespace decoding;

uint32_t decode_block_count(const card *card, struct heads heads, uint32_t padded_head_size,
                            bool fp8)
{
    uint32_t block_bytes =
        block_shared_bytes(card, heads, padded_head_size, fp8) + RESERVED_SHARED_BYTES;
    return card->processors * (processor_shared_bytes(card) / block_bytes);
}

size_t decode_part_bytes(uint32_t padded_head_size)
{
    return decode_warps(padded_head_size) * WARP * part_chunks(padded_head_size) * CHUNK_BYTES;
}

void launch_decode(queue *queue, const attend_launch *args)
{
    const card *card = &queue->card;
    const layer_cache &cache = args->cache;
    launch decode = {
        "decode attention",
        cache.fp8 ? attention_kernel<DecodeFp8>(*card, *args)
                  : attention_kernel<DecodeWide>(*card, *args),
        decode_block_count(card, args->heads, cache.padded_head_size, cache.fp8),
        (count_walking_warps(args->heads, cache.padded_head_size) + 1) * WARP,
        block_shared_bytes(card, args->heads, cache.padded_head_size, cache.fp8),
    };
    queue_launch(queue, &decode, args);
}
