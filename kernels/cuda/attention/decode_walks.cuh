/* The two ways in which decode attention walks a segment for four query heads. Both give the same
 * bits. The ring brings the keys of a round of pages, and then their values. */
#pragma once

#include "kernels/cuda/attention/decode_job.cuh"
#include "kernels/cuda/attention/decode_tiles.cuh"

namespace decoding
{

constexpr uint32_t LONE_WARP_COLUMNS = 256;
constexpr uint32_t LARGEST_TEAM = 4; /* A processor has four schedulers. */

/* Those of the values that one warp sums. FP8 tiles are read 32 at a time. */
constexpr HOST_AND_DEVICE uint32_t warp_columns(uint32_t size, bool fp8, bool in_team)
{
    return in_team ? MAX(size / LARGEST_TEAM, fp8 ? 32 : 16) : MIN(size, LONE_WARP_COLUMNS);
}

template <typename Tiles, typename Place>
DEVICE void score_page(PageScores &scores, const uint32_t (&queries)[Tiles::SIZE / 8],
                       const Job &job, uint32_t page, const Place &keys, uint32_t readers = 1)
{
    float sums[MMAS_PER_PAGE][4] = {};
    Tiles::score(sums, queries, keys);
    keys.release_after_loads(readers);
#pragma unroll
    for (uint32_t i = 0; i < QueryInColumn::SCORES; i++)
        scores[i] = sums[i / 2][i % 2 * 2];
    if (!job.sight.covers(page))
        job.sight.mask<QueryInColumn>(scores, page);
}

template <typename Tiles, typename Sums, typename Place>
DEVICE void add_page(Sums &sums, float factor, const PageWeights &weights, uint32_t key_count,
                     Place &ring)
{
#pragma unroll
    for (float(&four)[4] : sums) {
        four[0] *= factor;
        four[2] *= factor;
    }
    const Place values = ring.take();
    Tiles::add_values(sums, weights, key_count, values);
    values.release_after_loads();
}

/* For a large batch, which runs at the card's power limit: the least arithmetic. A round is one
 * page, and each warp does all of it for its columns. */
template <bool Hopper, bool Half, typename Tiles>
struct LoneWalk {
    DEVICE uint32_t round_pages(const Ring<Hopper> &)
    {
        return 1;
    }

    DEVICE Part<Tiles::COLUMNS> segment(const Job &job, uint32_t page, uint32_t end,
                                        const uint32_t (&queries)[Tiles::SIZE / 8], float sharpness,
                                        Ring<Hopper> &ring)
    {
        Softmax<QueryInColumn> softmax;
        float sums[Tiles::COLUMNS / MMA_DEPTH][4] = {};
        for (; page < end; page++) {
            PageScores scores;
            score_page<Tiles>(scores, queries, job, page, ring.take());
            const float factor = softmax.step(scores, sharpness, Half);
            add_page<Tiles>(sums, factor, round_weights(scores, Half), job.keys_in(page), ring);
        }
        return Part<Tiles::COLUMNS>::close(softmax, sums);
    }
};

/* What a member of a team tells the others about its page. These lie behind the ring. */
struct PageNote {
    uint4 weights[MMAS_PER_PAGE / 2][WARP];
    float masses[WARP];
    float peaks[DECODE_WARP_HEADS];
};

/* For a few rows, which wait for one long chain of instructions: the shortest chain. Each warp of
 * a team weighs one page of a round, and then adds all of its pages for some of the columns. */
template <bool Hopper, bool Half, typename Tiles>
struct TeamWalk {
    static constexpr uint32_t TEAM = Tiles::COLUMN_PARTS;
    using Sums = float[Tiles::COLUMNS / MMA_DEPTH][4];

    const Job &job;
    const uint32_t (&queries)[Tiles::SIZE / 8];
    float sharpness;
    Ring<Hopper> &ring;
    uint32_t member = warp_index() % TEAM;
    PageNote *notes = reinterpret_cast<PageNote *>(shared_memory + ring.end_offset()) +
                      warp_index() / TEAM * TEAM;
    Softmax<QueryInColumn> softmax = {};
    Sums sums = {};

    /* Two warps that waited for the same slot could not tell its laps apart. */
    DEVICE uint32_t round_pages(const Ring<Hopper> &ring)
    {
        return min(TEAM, ring.slot_count);
    }

    /* All warps but the one that copies. */
    DEVICE void sync_teams()
    {
        asm volatile("bar.sync 1, %0;" ::"r"(blockDim.x - WARP) : "memory");
    }

    METHOD void score_own_page(PageScores &scores, uint32_t page) const
    {
        Ring<Hopper> own = ring;
        own.skip(member);
        score_page<Tiles>(scores, queries, job, page, own.take(), TEAM);
        const float peak = Softmax<QueryInColumn>::peak_of(scores);
        if (lane_index() < DECODE_WARP_HEADS)
            notes[member].peaks[lane_index()] = peak;
    }

    METHOD void weigh_own_page(PageScores &scores, const Softmax<QueryInColumn> &at_page) const
    {
        notes[member].masses[lane_index()] = at_page.weigh(scores, sharpness);
        const PageWeights weights = round_weights(scores, Half);
#pragma unroll
        for (uint32_t i = 0; i < MMAS_PER_PAGE; i += 2)
            notes[member].weights[i / 2][lane_index()] = make_uint4(
                weights.of[i].x, weights.of[i].y, weights.of[i + 1].x, weights.of[i + 1].y);
    }

    METHOD void add_noted_page(const PageNote &note, float factor, uint32_t page)
    {
        PageWeights weights;
#pragma unroll
        for (uint32_t i = 0; i < MMAS_PER_PAGE; i += 2) {
            const uint4 two = note.weights[i / 2][lane_index()];
            weights.of[i] = make_uint2(two.x, two.y);
            weights.of[i + 1] = make_uint2(two.z, two.w);
        }
        softmax.add_mass(factor, note.masses[lane_index()]);
        add_page<Tiles>(sums, factor, weights, job.keys_in(page), ring);
    }

    METHOD void take_round(uint32_t first_page, uint32_t count)
    {
        PageScores scores = {};
        if (member < count)
            score_own_page(scores, first_page + member);
        ring.skip(count);
        sync_teams();

        float own_factor = 1;
        Softmax<QueryInColumn> at_own_page;
#pragma unroll
        for (uint32_t i = 0; i < TEAM; i++) {
            const float peak = i < count ? notes[i].peaks[lane_index() % 4] : -INFINITY;
            const float factor = softmax.raise(peak, sharpness, Half);
            if (i == member)
                at_own_page = softmax;
            if (i == lane_index() / 4)
                own_factor = factor;
        }
        if (member < count)
            weigh_own_page(scores, at_own_page);
        sync_teams();

#pragma unroll 1
        for (uint32_t i = 0; i < count; i++) {
            const float factor = __shfl_sync(ALL_LANES, own_factor, i * 4 + lane_index() % 4);
            add_noted_page(notes[i], factor, first_page + i);
        }
    }

    DEVICE Part<Tiles::COLUMNS> segment(const Job &job, uint32_t page, uint32_t end,
                                        const uint32_t (&queries)[Tiles::SIZE / 8], float sharpness,
                                        Ring<Hopper> &ring)
    {
        TeamWalk walk = {job, queries, sharpness, ring};
#pragma unroll 1
        for (; page < end; page += round_pages(ring))
            walk.take_round(page, min(round_pages(ring), end - page));
        return Part<Tiles::COLUMNS>::close(walk.softmax, walk.sums);
    }
};

} // namespace decoding
