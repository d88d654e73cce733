/* Fills prefill attention's ring with each page's keys and then its values. One warp copies 16-bit
 * pages, and on Hopper four widen FP8 pages. */
#pragma once

#include "kernels/cuda/attention/fp8_tile.cuh"
#include "kernels/cuda/attention/prefill_job.cuh"

namespace prefilling
{

constexpr HOST_AND_DEVICE uint32_t feeding_warps(bool hopper)
{
    return hopper ? WARPGROUP / WARP : 1;
}

template <bool Hopper, bool Half, uint32_t Size>
struct Feeder {
    static constexpr uint32_t COLUMNS = block_columns(Size);

    const attend_launch &args;
    Ring<Hopper> ring;
    uint32_t warp; /* Among those that feed. */
    JobSeries<Hopper, Size> jobs;

    template <bool Fp8, uint32_t Columns>
    METHOD void fill(const char *tile, uint32_t first_column, uint32_t token_count)
    {
        if constexpr (Fp8) {
            ring.begin_storing();
#pragma unroll 1
            for (uint32_t token = warp * 16; token < PAGE_TOKENS;
                 token += feeding_warps(Hopper) * 16)
                Fp8Tile<Half>::template widen<Size, Columns>(ring.bytes(), tile, token,
                                                             first_column, token_count);
            ring.end_storing();
        } else {
            constexpr uint32_t COLUMN_BYTES = PAGE_TOKENS * VALUE_BYTES;
            ring.begin_filling(Columns * COLUMN_BYTES);
            ring.copy(ring.address(), tile + first_column * COLUMN_BYTES, Columns * COLUMN_BYTES,
                      cache_policy(false));
            ring.end_filling();
        }
    }

    template <bool Fp8>
    METHOD void claim_next_job() const
    {
        if (!Fp8 || threadIdx.x % WARPGROUP == 0)
            jobs.claim_next(args);
        if constexpr (Hopper && Fp8) {
            __syncwarp();
            asm volatile("bar.sync 3, %0;" ::"n"(WARPGROUP) : "memory");
        }
    }

    template <bool Fp8>
    METHOD void feed_jobs()
    {
        do {
            const Job<Hopper, Size> job(args, jobs.index);
            const int32_t *table = page_table(args, job.task.tables);
            const Sight latest = job.latest(args);
            for (uint32_t page = job.earliest(args).first_page(); page <= latest.last_page();
                 page++) {
                const char *keys = cache_keys(args.cache, __ldg(table + page), job.kv_head);
                const uint32_t token_count = latest.last + 1 - page * PAGE_TOKENS;
                fill<Fp8, Size>(keys, 0, token_count);
                if (page == latest.last_page())
                    claim_next_job<Fp8>();
                fill<Fp8, COLUMNS>(keys + cache_tile_bytes(Size, Fp8), job.first_column,
                                   token_count);
            }
        } while (jobs.advance(args));
        ring.drain();
    }

    METHOD void run()
    {
        if (args.cache.fp8)
            feed_jobs<true>();
        else if (warp == 0 && ring.lane_fills())
            feed_jobs<false>();
    }
};

} // namespace prefilling
