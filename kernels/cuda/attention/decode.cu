/* Attention for the rows of runs. Each is a task of its own, and those of one sequence meet in L2.
 *
 *   query     [rows, heads, size]  16-bit
 *   attended  [rows, heads * size] tiled
 *
 * A block takes a task and up to eight query heads of one KV head, and then further tasks. One
 * warp copies pages into a ring, and each other walks them for four heads and some columns of the
 * values. A spread row's segments go to different blocks, and the last to finish folds them all.
 *
 * Keys and values are the tensor cores' tall operand, and the few queries their narrow one: query t
 * is column 2t, which lane 4g + t holds.
 *
 * Summation: softmax.cuh. */
#include "kernels/cuda/attention/decode_walks.cuh"
#include "kernels/cuda/device/store_if.cuh"

namespace decoding
{

constexpr uint32_t RING_BYTES = 200 << 10; /* Of all blocks on a processor. */
constexpr uint32_t MOST_PREFETCHED_BYTES = 16 << 20;
constexpr uint32_t FP8_WALKERS = 8; /* On a processor: two for each scheduler. */
constexpr uint32_t HEAD_SETS = DECODE_HEADS / DECODE_WARP_HEADS;
static_assert(DECODE_WARP_HEADS == 4, "a lane serves one query");
static_assert(MOST_DECODE_WARPS == HEAD_SETS * LARGEST_TEAM, "each has a counter of arrivals");

/* How a block is made up. */
struct Staffing {
    uint32_t size;
    bool fp8;
    bool in_teams;
    uint32_t head_sets = HEAD_SETS;

    constexpr HOST_AND_DEVICE uint32_t columns() const
    {
        return warp_columns(size, fp8, in_teams);
    }

    constexpr HOST_AND_DEVICE uint32_t walking_warps() const
    {
        return head_sets * (size / columns());
    }

    constexpr HOST_AND_DEVICE uint32_t threads() const
    {
        return (walking_warps() + 1) * WARP;
    }

    /* Of shared memory, beside the slots. */
    constexpr HOST_AND_DEVICE uint32_t fixed_bytes() const
    {
        return RING_HEADER_BYTES + (in_teams ? walking_warps() * sizeof(PageNote) : 0);
    }

    /* FP8 takes more arithmetic for each byte, and so more warps. */
    constexpr HOST_AND_DEVICE uint32_t blocks_per_processor() const
    {
        if (size > LONE_WARP_COLUMNS || (in_teams && size == LONE_WARP_COLUMNS))
            return 1;
        if (!fp8 || in_teams || size == LONE_WARP_COLUMNS)
            return 2;
        return FP8_WALKERS / head_sets;
    }

    /* One kernel serves any count of head sets, and its registers must suit the most threads. */
    constexpr HOST_AND_DEVICE uint32_t bounding_blocks() const
    {
        const Staffing narrow = {size, fp8, in_teams, 1};
        const uint32_t narrow_threads = narrow.threads() * narrow.blocks_per_processor();
        return in_teams ? 1 : MAX(blocks_per_processor(), narrow_threads / threads());
    }
};

template <bool Hopper, bool Half, uint32_t Size, bool Fp8, bool InTeams>
struct Decode {
    static constexpr uint32_t COLUMNS = warp_columns(Size, Fp8, InTeams);
    using Tiles = cuda::std::conditional_t<Fp8, Fp8Tiles<Hopper, Half, Size, COLUMNS>,
                                           WideTiles<Hopper, Half, Size, COLUMNS>>;
    using Walk = cuda::std::conditional_t<InTeams, TeamWalk<Hopper, Half, Tiles>,
                                          LoneWalk<Hopper, Half, Tiles>>;

    static const void *kernel();

    /* What has no room in the ring, or must wait for this pass's rows, can still come to L2. */
    DEVICE void prefetch(const attend_launch &args, const Job &job)
    {
        const int32_t *table = page_table(args, job.task.tables) + job.first_page;
        const uint32_t count = min(job.last_page + 1 - job.first_page, uint32_t(SEGMENT_PAGES));
        for (uint32_t i = 0; i < count; i++)
            prefetch_to_cache(cache_keys(args.cache, __ldg(table + i), job.kv_head),
                              2 * Tiles::BYTES);
    }

    DEVICE void feed(const attend_launch &args, const Job &job, Ring<Hopper> &ring)
    {
        const int32_t *table = page_table(args, job.task.tables);
        const uint64_t policy = cache_policy(true);
        /* Only the newest pages are written in this pass. */
        const uint32_t first_new = (job.task.position - job.task.earlier_rows) / PAGE_TOKENS;
        auto copy = [&](uint32_t page, uint32_t offset) {
            const char *keys = cache_keys(args.cache, __ldg(table + page), job.kv_head);
            if (page >= first_new)
                wait_for_earlier_kernels();
            Tiles::copy(ring, keys + offset, job.keys_in(page), policy);
        };
        for (uint32_t first = job.first_page; first <= job.last_page;) {
            const uint32_t count = InTeams ? job.pages_from(first, Walk::round_pages(ring)) : 1;
#pragma unroll 1
            for (uint32_t i = 0; i < count; i++)
                copy(first + i, 0);
#pragma unroll 1
            for (uint32_t i = 0; i < count; i++)
                copy(first + i, Tiles::BYTES);
            first += count;
        }
    }

    DEVICE Part<COLUMNS> walk(const attend_launch &args, const Job &job,
                              const uint32_t (&queries)[Size / 8], Ring<Hopper> &ring)
    {
        float sharpness = args.scale * LOG2_E;
        Part<COLUMNS> total;
        for (uint32_t page = job.first_page; page <= job.last_page;) {
            uint32_t end = page + job.pages_from(page, SEGMENT_PAGES);
            total.absorb(Walk::segment(job, page, end, queries, sharpness, ring), sharpness);
            page = end;
        }
        return total;
    }

    /* Leaves a segment's result in memory. If it was the last, makes `part` the fold of all. */
    DEVICE bool meet(const attend_launch &args, const Job &job, uint32_t shares, uint32_t warp,
                     Part<COLUMNS> &part)
    {
        constexpr uint32_t WARPS = HEAD_SETS * Tiles::COLUMN_PARTS;
        constexpr uint32_t WARP_CHUNKS = Part<COLUMNS>::CHUNKS * WARP;
        uint32_t first_segment = job.sight.first_page() / SEGMENT_PAGES;
        uint32_t last_segment = job.sight.last_page() / SEGMENT_PAGES;
        uint32_t place = (job.task.first_part * shares + job.share) * WARPS + warp;
        float4 *parts = reinterpret_cast<float4 *>(args.parts) + size_t(place) * WARP_CHUNKS;
        size_t stride = size_t(shares) * WARPS * WARP_CHUNKS;
        part.store(parts + job.task.segment * stride);
        if (!arrives_last(args.arrivals + place, last_segment - first_segment + 1))
            return false;

        constexpr bool HAS_FEW_REGISTERS = InTeams || (Fp8 && Size < LONE_WARP_COLUMNS);
        constexpr uint32_t HELD_CHUNKS = HAS_FEW_REGISTERS ? 16 : 40;
        constexpr uint32_t AT_ONCE = HELD_CHUNKS / Part<COLUMNS>::CHUNKS;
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
        uint32_t first_sharer = job.first_sharer + warp / Tiles::COLUMN_PARTS * DECODE_WARP_HEADS;
        Query query(args, job.task.row, job.kv_head, first_sharer + g / 2);
        float sink = Query(args, 0, job.kv_head, first_sharer + lane_index() % 4).sink(args);
        have_ready(query.head);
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
            uint32_t column = Tiles::first_column() + i * 16 + is_odd * 8 + lane_index() % 4 * 2;
            store_if(query.has_column(args, column), query.output_at(args, column),
                     transpose_pairs(pair));
        }
    }

    DEVICE void run(const attend_launch &args, uint32_t shares, uint32_t job_count)
    {
        const uint32_t walking_warps = blockDim.x / WARP - 1;
        const Staffing staffing = {Size, Fp8, InTeams, walking_warps / Tiles::COLUMN_PARTS};
        Ring<Hopper> ring{(shared_memory_bytes() - staffing.fixed_bytes()) / Tiles::BYTES,
                          Tiles::BYTES, 1};
        /* Warps go to the four schedulers by their places in the processor. If all blocks of two
         * walked with their first, two schedulers would get all the arithmetic. */
        volatile uint32_t &place = spare_word(0);
        if (threadIdx.x == 0)
            place = place_in_processor();
        ring.open(1, walking_warps);
        uint32_t warp = warp_index();
        if (walking_warps == 1)
            warp ^= __shfl_sync(ALL_LANES, place / 4 % 2, 0);
        if (warp < walking_warps) {
            for_each_job(args, shares, job_count,
                         [&](const Job &job) { attend(args, job, shares, ring, warp); });
        } else if (ring.lane_fills()) {
            const bool prefetches =
                InTeams && Hopper &&
                job_count * 2 * SEGMENT_PAGES <= MOST_PREFETCHED_BYTES / Tiles::BYTES;
            for_each_job(args, shares, job_count, [&](const Job &job) {
                if (prefetches)
                    prefetch(args, job);
                feed(args, job, ring);
            });
            ring.drain();
        }
    }
};

template <bool Hopper, bool Half, uint32_t Size, bool Fp8, bool InTeams>
__global__ void __launch_bounds__((Staffing{Size, Fp8, InTeams}.threads()),
                                  (Staffing{Size, Fp8, InTeams}.bounding_blocks()))
    decode(const __grid_constant__ attend_launch args)
{
    if constexpr (COMPILING_FOR_HOPPER || !Hopper) {
        uint32_t shares = decode_blocks_per_task(args.heads);
        uint32_t job_count = *args.decode_task_count * shares;
        /* Idle blocks make room for the next kernel. One stays, to keep the kernels in order. */
        if (blockIdx.x < job_count)
            Decode<Hopper, Half, Size, Fp8, InTeams>::run(args, shares, job_count);
        else if (blockIdx.x == 0)
            wait_for_earlier_kernels();
    }
}

template <bool Hopper, bool Half, uint32_t Size, bool Fp8, bool InTeams>
const void *Decode<Hopper, Half, Size, Fp8, InTeams>::kernel()
{
    return reinterpret_cast<const void *>(decode<Hopper, Half, Size, Fp8, InTeams>);
}

template <bool Fp8, bool InTeams>
struct Kind {
    template <bool Hopper, bool Half, uint32_t Size>
    using Family = Decode<Hopper, Half, Size, Fp8, InTeams>;
};

template <bool InTeams>
static const void *kernel_for(const card &card, const attend_launch &args)
{
    return args.cache.fp8 ? attention_kernel<Kind<true, InTeams>::template Family>(card, args)
                          : attention_kernel<Kind<false, InTeams>::template Family>(card, args);
}

static Staffing staffing_for(struct heads heads, uint32_t size, bool fp8, bool in_teams)
{
    return {size, fp8, in_teams, DIVIDE_UP(MIN(heads.per_kv, DECODE_HEADS), DECODE_WARP_HEADS)};
}

static uint32_t block_shared_bytes(const card *card, Staffing staffing)
{
    const uint32_t tile_bytes = cache_tile_bytes(staffing.size, staffing.fp8);
    for (uint32_t blocks = staffing.blocks_per_processor();; blocks--) {
        uint32_t share = processor_shared_bytes(card) / blocks - RESERVED_SHARED_BYTES;
        uint32_t slots = MIN(share - staffing.fixed_bytes(), RING_BYTES / blocks) / tile_bytes;
        /* With one slot, copying and summing would take turns. */
        if (slots > 1 || blocks == 1)
            return staffing.fixed_bytes() + slots * tile_bytes;
    }
}

static uint32_t block_count(const card *card, Staffing staffing)
{
    uint32_t block_bytes = block_shared_bytes(card, staffing) + RESERVED_SHARED_BYTES;
    return card->processors * (processor_shared_bytes(card) / block_bytes);
}

} // namespace decoding

using namespace decoding;

uint32_t decode_block_count(const card *card, struct heads heads, uint32_t padded_head_size,
                            bool fp8)
{
    return block_count(card, staffing_for(heads, padded_head_size, fp8, false));
}

/* Teams leave the most. */
size_t decode_part_bytes(uint32_t padded_head_size)
{
    const Staffing staffing = {padded_head_size, false, true};
    return staffing.walking_warps() * WARP * part_chunks(staffing.columns()) * CHUNK_BYTES;
}

void launch_decode(queue *queue, const attend_launch *args)
{
    const card *card = &queue->card;
    const bool in_teams = args->row_count * decode_blocks_per_task(args->heads) <= card->processors;
    const Staffing staffing =
        staffing_for(args->heads, args->cache.padded_head_size, args->cache.fp8, in_teams);
    const void *kernels[] = {kernel_for<false>(*card, *args), kernel_for<true>(*card, *args)};
    launch decode = {"decode attention", kernels[!in_teams]};
    queue_launch(queue, &decode, args); /* Only loads it, so that no step has to. */
    decode.kernel = kernels[in_teams];
    decode.blocks = block_count(card, staffing);
    decode.threads = staffing.threads();
    decode.shared_bytes = block_shared_bytes(card, staffing);
    queue_launch(queue, &decode, args);
}
