/* The arithmetic of attention, shared by decode and prefill so that both give the same bits.
 *
 * A query takes its keys a page at a time. Its scores sum over the head in order. Each page then
 * makes one step of an online softmax, and its values are added in order, 16 keys at a time.
 * Every SEGMENT_PAGES pages, counted from position 0, the softmax starts afresh, and finished
 * segments fold into the total in order. A page or segment that is wholly masked changes nothing.
 *
 * Four lanes share a query. Lane t holds the scores of keys 8j + 2t and 8j + 2t + 1. */
#pragma once

#include <math.h>

#include "kernels/cuda/attention/attention.h"
#include "kernels/cuda/device/mma.cuh"
#include "kernels/cuda/device/numbers.cuh"

constexpr uint32_t LANE_SCORES = PAGE_TOKENS / 4;
constexpr uint32_t MMAS_PER_PAGE = PAGE_TOKENS / MMA_DEPTH;

/* The keys that a query sees. */
struct Sight {
    uint32_t first;
    uint32_t last;

    METHOD Sight(uint32_t position, uint32_t window)
        : first(window && position >= window ? position + 1 - window : 0), last(position)
    {
    }

    METHOD uint32_t first_page() const
    {
        return first / PAGE_TOKENS;
    }

    METHOD uint32_t last_page() const
    {
        return last / PAGE_TOKENS;
    }

    METHOD bool covers(uint32_t page) const
    {
        return first <= page * PAGE_TOKENS && (page + 1) * PAGE_TOKENS - 1 <= last;
    }

    METHOD void mask(float (&scores)[LANE_SCORES], uint32_t page) const
    {
        uint32_t offset = page * PAGE_TOKENS + lane_index() % 4 * 2 - first;
#pragma unroll
        for (uint32_t i = 0; i < LANE_SCORES; i++)
            if (offset + i / 2 * 8 + i % 2 > last - first)
                scores[i] = -INFINITY;
    }
};

/* What to multiply sums by when their peak rises. `sharpness` is the scale in powers of two. */
DEVICE float decay(float old_peak, float new_peak, float sharpness)
{
    return old_peak == new_peak ? 1 : fast_exp2((old_peak - new_peak) * sharpness);
}

/* Adds a segment's sum to the total's. */
struct Fold {
    float total_decay;
    float segment_decay;

    METHOD float operator()(float total, float segment) const
    {
        return fmaf(segment, segment_decay, total * total_decay);
    }
};

struct Softmax {
    float peak = -INFINITY;
    float mass = 0; /* Of this lane's keys, until the segment is closed. */

    /* Turns a page's scores into weights. Returns the factor for the values summed so far. */
    METHOD float step(float (&scores)[LANE_SCORES], float sharpness)
    {
        float halves[2] = {peak, peak};
#pragma unroll
        for (uint32_t i = 0; i < LANE_SCORES; i++)
            halves[i % 2] = fmaxf(halves[i % 2], scores[i]);
        float new_peak = fold_lanes<4>(fmaxf(halves[0], halves[1]), Maximum());
        float factor = decay(peak, new_peak, sharpness);
        float offset = new_peak == -INFINITY ? 0 : -new_peak * sharpness;

        float sums[2] = {0, 0};
#pragma unroll
        for (uint32_t i = 0; i < LANE_SCORES; i++) {
            scores[i] = fast_exp2(fmaf(scores[i], sharpness, offset));
            sums[i % 2] = i < 2 ? scores[i] : sums[i % 2] + scores[i];
        }
        peak = new_peak;
        mass = fmaf(mass, factor, sums[0] + sums[1]);
        return factor;
    }

    /* Returns the finished segment, and starts the next. */
    METHOD Softmax close_segment()
    {
        Softmax closed = {peak, fold_lanes<4>(mass, Sum())};
        *this = Softmax();
        return closed;
    }

    METHOD Fold absorb(Softmax segment, float sharpness)
    {
        float new_peak = fmaxf(peak, segment.peak);
        Fold fold = {decay(peak, new_peak, sharpness), decay(segment.peak, new_peak, sharpness)};
        peak = new_peak;
        mass = fold(mass, segment.mass);
        return fold;
    }
};

DEVICE bool ends_segment(uint32_t page, uint32_t last_page)
{
    return page == last_page || (page + 1) % SEGMENT_PAGES == 0;
}

/* One query. An absent one fills a row of the tensor cores' tile, and is not stored. */
struct Query {
    uint32_t row;
    uint32_t head;
    bool present;

    METHOD Query(const attend_launch &args, uint32_t at_row, uint32_t kv_head, uint32_t sharer)
        : row(at_row), head(kv_head * args.heads.per_kv + sharer - args.heads.offset),
          present(sharer < args.heads.per_kv && head < args.heads.query_count)
    {
    }

    /* Fills this query's half of each fragment: the upper rows (0) or the lower (1). */
    template <uint32_t Count>
    METHOD void load(const attend_launch &args, Fragment (&fragments)[Count], uint32_t lower) const
    {
        size_t first = (size_t(row) * args.heads.query_count + head) * args.heads.size;
#pragma unroll
        for (uint32_t i = 0; i < Count * 2; i++) {
            uint32_t column = i * 8 + lane_index() % 4 * 2;
            bool real = present && column < args.heads.size;
            fragments[i / 2].at[i % 2 * 2 + lower] =
                real ? as<uint32_t>(args.query + (first + column) * 2) : 0;
        }
    }

    /* Stores the lane's two values of the eight columns from `first_column`. */
    METHOD void store(const attend_launch &args, uint32_t first_column, float first, float second,
                      float reciprocal_mass) const
    {
        uint32_t column = first_column + lane_index() % 4 * 2;
        if (present && column < args.heads.size)
            as<uint32_t>(tiled_at(args.attended, row, (head * args.heads.size + column) * 2)) =
                pack_pair(first * reciprocal_mass, second * reciprocal_mass, args.half);
    }
};

/* Rounds a query's weights into its half of the fragments that multiply the values. */
template <bool Half>
DEVICE void pack_weights(const float (&weights)[LANE_SCORES], Fragment (&fragments)[MMAS_PER_PAGE],
                         uint32_t lower)
{
#pragma unroll
    for (uint32_t i = 0; i < LANE_SCORES / 2; i++)
        fragments[i / 2].at[i % 2 * 2 + lower] =
            pack_pair(weights[2 * i], weights[2 * i + 1], Half);
}

DEVICE const int32_t *page_table(const attend_launch &args, page_tables tables)
{
    return args.words + tables.first + args.cache.group * tables.length;
}

/* Picks Family<hopper, half, padded head size>::kernel(). */
template <template <bool, bool, uint32_t> class Family, bool Hopper, bool Half>
static const void *attention_kernel(uint32_t padded_head_size)
{
    if (padded_head_size == 64)
        return Family<Hopper, Half, 64>::kernel();
    if (padded_head_size == 128)
        return Family<Hopper, Half, 128>::kernel();
    return Family<Hopper, Half, 256>::kernel();
}

template <template <bool, bool, uint32_t> class Family>
static const void *attention_kernel(const card &card, const attend_launch &args)
{
    uint32_t size = args.cache.padded_head_size;
    if (card.hopper)
        return args.half ? attention_kernel<Family, true, true>(size)
                         : attention_kernel<Family, true, false>(size);
    return args.half ? attention_kernel<Family, false, true>(size)
                     : attention_kernel<Family, false, false>(size);
}
