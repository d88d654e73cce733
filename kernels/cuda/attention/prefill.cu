/* Attention for chunks of several rows.
 *
 *   query     [rows, heads, size]  16-bit
 *   attended  [rows, heads * size] tiled
 *
 * Some warps of a block fill a ring with the pages of its jobs. Each other warp keeps 16 queries in
 * registers and walks all their segments, with the running total in shared memory.
 *
 * Summation: softmax.cuh. */
#include "kernels/cuda/attention/prefill_feeder.cuh"
#include "kernels/cuda/attention/prefill_warp.cuh"

namespace prefilling
{

constexpr HOST_AND_DEVICE uint32_t thread_count(bool hopper)
{
    return (summing_warps(hopper) + feeding_warps(hopper)) * WARP;
}

/* Of shared memory, beside the ring's slots. */
static HOST_AND_DEVICE uint32_t fixed_bytes(bool hopper, layer_cache cache)
{
    return RING_HEADER_BYTES + staging_bytes(hopper, cache) +
           totals_bytes(hopper, cache.padded_head_size);
}

/* Two warpgroups take the tensor cores in turn, so that one weighs while the other multiplies. */
struct Turns {
    uint32_t own = warp_index() / (WARPGROUP / WARP);

    METHOD void wait() const
    {
        asm volatile("bar.sync %0, %1;" ::"r"(1 + own), "n"(2 * WARPGROUP) : "memory");
    }

    METHOD void pass() const
    {
        asm volatile("bar.arrive %0, %1;" ::"r"(2 - own), "n"(2 * WARPGROUP) : "memory");
    }
};

template <bool Hopper, bool Half, uint32_t Size>
struct Prefill {
    /* Other cards may have room for only one slot, and wide queries leave no registers. */
    static constexpr bool OVERLAPS = Hopper && Size < MAX_HEAD_SIZE;

    const attend_launch &args;
    Ring<Hopper> ring;
    uint32_t upper; /* The lane's first query in a job. */
    float sharpness = args.scale * LOG2_E;
    Turns turns;
    SummingWarp<Hopper, Half, Size> warp = {};
    /* The values of the page that was weighed last. */
    Ring<Hopper> tile = ring;
    bool begins_segment = true;

    static const void *kernel();

    METHOD void score_alone()
    {
        const Ring<Hopper> keys = ring.take();
        warp.begin_products();
        warp.score(keys.address());
        warp.template await_scores<0>();
        keys.release();
    }

    METHOD void add_values_alone()
    {
        warp.begin_products();
        warp.add_values(tile.address(), begins_segment);
        warp.await_values();
        tile.release();
    }

    /* The values are still being added when it returns. */
    METHOD void score_and_add_values()
    {
        const Ring<Hopper> keys = ring.take();
        turns.wait();
        warp.begin_products();
        warp.score(keys.address());
        warp.add_values(tile.address(), begins_segment);
        turns.pass();
        warp.template await_scores<1>();
        keys.release();
    }

    /* Adds the values of the page before, and weighs this one. */
    METHOD void take_page(const Sight (&sights)[2], uint32_t page, bool masked)
    {
        if constexpr (OVERLAPS) {
            score_and_add_values();
        } else {
            add_values_alone();
            score_alone();
        }
        begins_segment = page % SEGMENT_PAGES == 0;
        if (begins_segment)
            warp.close_segment(sharpness);
        const bool is_weighed =
            OVERLAPS && !begins_segment && !masked && warp.weigh_quickly(sharpness);
        if (!is_weighed)
            warp.weigh(sights, masked, page, sharpness);
        if constexpr (OVERLAPS) {
            /* The branches above keep ptxas from waiting before it weighs. */
            warp.await_values();
            tile.release();
        }
        if (begins_segment)
            warp.template fold_values<false>();
        else if (!is_weighed)
            warp.rescale_values();
        warp.round_weights();
        tile = ring.take();
    }

    /* All but the last page's values. */
    METHOD void walk(const Job<Hopper, Size> &job)
    {
        const Sight sights[] = {job.sight_of(args, upper), job.sight_of(args, upper + 8)};
        const Sight earliest = job.earliest(args);
        const Sight latest = job.latest(args);
        /* All queries see these pages whole. */
        const uint32_t first_whole = DIVIDE_UP(latest.first, PAGE_TOKENS);
        const uint32_t whole_end = (earliest.last + 1) / PAGE_TOKENS;

        warp.clear_totals();
        score_alone();
        warp.weigh(sights, true, earliest.first_page(), sharpness);
        warp.round_weights();
        begins_segment = true;
        tile = ring.take();
#pragma unroll 1
        for (uint32_t page = earliest.first_page() + 1; page <= latest.last_page(); page++)
            take_page(sights, page, page < first_whole || page >= whole_end);
    }

    METHOD void load_queries(const Job<Hopper, Size> &job)
    {
        warp.load_query(args, job.query_of(args, upper), 0);
        warp.load_query(args, job.query_of(args, upper + 8), 1);
    }

    METHOD void finish(const Job<Hopper, Size> &job)
    {
        add_values_alone();
        warp.close_segment(sharpness);
        warp.template fold_values<true>();
        warp.store(args, job.query_of(args, upper), job.first_column, 0);
        warp.store(args, job.query_of(args, upper + 8), job.first_column, 1);
    }

    METHOD void run()
    {
        JobSeries<Hopper, Size> jobs;
        if (OVERLAPS && turns.own == 1)
            turns.pass();
        load_queries({args, jobs.index});
#pragma unroll 1
        for (bool goes_on = true; goes_on;) {
            const uint32_t index = jobs.index;
            walk({args, index});
            goes_on = jobs.advance(args);
            if (goes_on)
                load_queries({args, jobs.index});
            finish({args, index});
        }
        if (OVERLAPS && turns.own == 0)
            turns.wait();
    }
};

/* Without Hopper's wide blocks, two share a processor that has the memory. */
template <bool Hopper, bool Half, uint32_t Size>
__global__ void __launch_bounds__(thread_count(Hopper), !Hopper && Size <= 128 ? 2 : 1)
    prefill(const __grid_constant__ attend_launch args)
{
    if constexpr (COMPILING_FOR_HOPPER || !Hopper) {
        constexpr uint32_t WARPS = summing_warps(Hopper);
        constexpr uint32_t TILE_BYTES = PAGE_TOKENS * Size * VALUE_BYTES;
        const uint32_t ring_bytes = shared_memory_bytes() - fixed_bytes(Hopper, args.cache);
        const Ring<Hopper> ring{ring_bytes / TILE_BYTES, TILE_BYTES, 1};
        const Staging<Size> staging(ring.end_offset());
        allow_next_kernel();
        if (Hopper && args.cache.fp8)
            staging.ring.open(1, feeding_warps(Hopper));
        ring.open(args.cache.fp8 ? feeding_warps(Hopper) : 1, WARPS);
        wait_for_earlier_kernels();
        uint32_t warp = warp_index();
        if (warp >= WARPS) {
            if constexpr (Hopper)
                lend_registers();
            Feeder<Hopper, Half, Size>{args, ring, staging, warp - WARPS}.run();
        } else {
            if constexpr (Hopper)
                borrow_registers();
            Prefill<Hopper, Half, Size>{args, ring, warp * WARP_QUERIES + lane_index() / 4}.run();
        }
    }
}

template <bool Hopper, bool Half, uint32_t Size>
const void *Prefill<Hopper, Half, Size>::kernel()
{
    return reinterpret_cast<const void *>(prefill<Hopper, Half, Size>);
}

} // namespace prefilling

using namespace prefilling;

uint32_t prefill_task_queries(const card *card)
{
    return summing_warps(card->hopper) * WARP_QUERIES;
}

void launch_prefill(queue *queue, const attend_launch *args)
{
    const card &card = queue->card;
    uint32_t size = args->cache.padded_head_size;
    uint32_t fixed = fixed_bytes(card.hopper, args->cache);
    uint32_t slots = MIN(card.hopper ? MOST_SLOTS : 3,
                         (card.shared_bytes - fixed) / cache_tile_bytes(size, false));
    uint32_t jobs = job_count(*args, size);
    launch prefill = {
        "prefill attention",
        attention_kernel<Prefill>(card, *args),
        card.hopper ? MIN(jobs, card.processors) : jobs,
        thread_count(card.hopper),
        fixed + slots * cache_tile_bytes(size, false),
    };
    queue_launch(queue, &prefill, args);
}
