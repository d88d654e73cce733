/* How prefill attention is cut into jobs, and how a block gets its next one. A job is a run of one
 * KV head's queries (128 on Hopper, else 64) and up to 128 columns of the values. */
#pragma once

#include "kernels/cuda/attention/softmax.cuh"
#include "kernels/cuda/device/ring.cuh"

namespace prefilling
{

constexpr uint32_t WARP_QUERIES = 16;
constexpr uint32_t MOST_SLOTS = 8;

constexpr HOST_AND_DEVICE uint32_t summing_warps(bool hopper)
{
    return hopper ? 8 : 4;
}

constexpr HOST_AND_DEVICE uint32_t feeding_warps(bool hopper)
{
    return hopper ? WARPGROUP / WARP : 1;
}

/* The widest queries leave registers for only a few. */
constexpr HOST_AND_DEVICE uint32_t block_columns(uint32_t size)
{
    return size == 64 || size == MAX_HEAD_SIZE ? 64 : 128;
}

static HOST_AND_DEVICE uint32_t job_count(const attend_launch &args, uint32_t size)
{
    return args.prefill_task_count * args.heads.kv_count * (size / block_columns(size));
}

template <bool Hopper, uint32_t Size>
struct Job {
    static constexpr uint32_t COLUMN_PARTS = Size / block_columns(Size);

    prefill_task task;
    uint32_t kv_head;
    uint32_t first_column;

    /* Where one head's jobs fill the card, the heads come one after another, so that L2 holds the
     * pages in use. Otherwise all the longest jobs come first. */
    METHOD Job(const attend_launch &args, uint32_t index)
        : first_column(index % COLUMN_PARTS * block_columns(Size))
    {
        index /= COLUMN_PARTS;
        const bool by_head = args.prefill_task_count * COLUMN_PARTS >= gridDim.x;
        const uint32_t period = by_head ? args.prefill_task_count : args.heads.kv_count;
        task = args.prefill_tasks[by_head ? index % period : index / period];
        kv_head = by_head ? index / period : index % period;
    }

    METHOD uint32_t token_of(const attend_launch &args, uint32_t query) const
    {
        return (task.first_query + query) / args.heads.per_kv;
    }

    METHOD Sight sight_of(const attend_launch &args, uint32_t query) const
    {
        uint32_t token = min(token_of(args, query), task.row_count - 1);
        return Sight(task.first_position + token, args.window);
    }

    METHOD Sight earliest(const attend_launch &args) const
    {
        return sight_of(args, 0);
    }

    METHOD Sight latest(const attend_launch &args) const
    {
        return sight_of(args, summing_warps(Hopper) * WARP_QUERIES - 1);
    }

    METHOD Query query_of(const attend_launch &args, uint32_t query) const
    {
        uint32_t token = token_of(args, query);
        Query found(args, task.first_row + token, kv_head,
                    (task.first_query + query) % args.heads.per_kv);
        found.present = found.present && token < task.row_count;
        return found;
    }
};

/* The tiles that a job reads. Those of page p have the numbers 2p and 2p + 1. */
template <uint32_t Size, bool Fp8>
struct JobTiles {
    const attend_launch &args;
    const int32_t *table;
    uint32_t kv_head;
    uint32_t first;
    uint32_t end;

    METHOD const char *at(uint32_t tile) const
    {
        return cache_keys(args.cache, __ldg(table + tile / 2), kv_head) +
               tile % 2 * cache_tile_bytes(Size, Fp8);
    }
};

/* On Hopper a block takes job after job, since starting one costs as much as a dozen pages. A
 * feeding thread claims the next before it fills the last slot of this one, and whoever takes that
 * slot can read the claim. Elsewhere a block has one job. */
template <bool Hopper, uint32_t Size>
struct JobSeries {
    uint32_t index = blockIdx.x;
    uint32_t ordinal = 0;

    /* Each job ends with one claim, so the last leaves the counter at zero. */
    METHOD void claim_next(const attend_launch &args) const
    {
        if constexpr (Hopper)
            claim() = gridDim.x + atomicInc(args.arrivals, job_count(args, Size) - 1);
    }

    /* Returns whether there is a next job. A whole warp that says so saves the registers for all
     * that follows from the job. */
    METHOD bool advance(const attend_launch &args, bool as_warp = false)
    {
        if constexpr (!Hopper)
            return false;
        index = as_warp ? __shfl_sync(ALL_LANES, claim(), 0) : claim();
        ordinal++;
        return index < job_count(args, Size);
    }

  private:
    /* A job takes two slots, so none is reused too soon. */
    METHOD volatile uint32_t &claim() const
    {
        return spare_word(ordinal % MOST_SLOTS);
    }
};

} // namespace prefilling
