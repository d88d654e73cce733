/* Fills prefill attention's ring with each page's keys and then its values. One warp copies 16-bit
 * pages, and on Hopper four widen FP8 pages. */
#pragma once

#include "kernels/cuda/attention/fp8_tile.cuh"
#include "kernels/cuda/attention/prefill_staging.cuh"

namespace prefilling
{

template <bool Hopper, bool Half, uint32_t Size>
struct Feeder {
    static constexpr uint32_t COLUMNS = block_columns(Size);
    static constexpr uint32_t UNROLLED = Hopper && Size > 128 ? 1 : 2; /* Or it would spill. */

    const attend_launch &args;
    Ring<Hopper> ring;
    Staging<Size> staging;
    uint32_t warp; /* Among those that feed. */
    JobSeries<Hopper, Size> jobs;

    template <uint32_t Columns>
    METHOD void fill(const JobTiles<Size, false> &tiles, uint32_t tile, uint32_t first_column,
                     uint32_t)
    {
        constexpr uint32_t COLUMN_BYTES = PAGE_TOKENS * VALUE_BYTES;
        const char *source = tiles.at(tile) + first_column * COLUMN_BYTES;
        ring.begin_filling(Columns * COLUMN_BYTES);
        ring.copy(ring.address(), source, Columns * COLUMN_BYTES, cache_policy(false));
        ring.end_filling();
    }

    template <uint32_t Columns>
    METHOD void fill(const JobTiles<Size, true> &tiles, uint32_t tile, uint32_t first_column,
                     uint32_t token_count)
    {
        auto widen = [&](const char *source) {
            ring.begin_storing();
#pragma unroll 1
            for (uint32_t token = 0; token < PAGE_TOKENS; token += feeding_warps(Hopper) * 16)
                Fp8Tile<Half>::template widen<Size, Columns, UNROLLED>(
                    ring.bytes(), source, token + warp * 16, first_column, token_count);
            ring.end_storing();
        };
        if constexpr (Hopper)
            staging.take(tiles, tile, warp, widen);
        else
            widen(tiles.at(tile));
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
            const Sight latest = job.latest(args);
            const JobTiles<Size, Fp8> tiles = {args, page_table(args, job.task.tables), job.kv_head,
                                               2 * job.earliest(args).first_page(),
                                               2 * (latest.last_page() + 1)};
            for (uint32_t tile = tiles.first; tile < tiles.end; tile += 2) {
                const uint32_t token_count = latest.last + 1 - tile / 2 * PAGE_TOKENS;
                fill<Size>(tiles, tile, 0, token_count);
                if (tile + 2 == tiles.end)
                    claim_next_job<Fp8>();
                fill<COLUMNS>(tiles, tile + 1, job.first_column, token_count);
            }
        } while (jobs.advance(args, Fp8));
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
