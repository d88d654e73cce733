/* The arithmetic of attention, shared by decode and prefill so that both give the same bits.
 *
 * A query takes its keys a page at a time. Its scores sum over the head in order. Each page then
 * makes one step of an online softmax, and its values are added in order, 16 keys at a time.
 * Every SEGMENT_PAGES pages, counted from position 0, the softmax starts afresh, and finished
 * segments fold into the total in order. A page or segment that is wholly masked changes nothing.
 * A sink is one more segment, the last.
 *
 * Weights are relative to a segment's `peak`: its highest score so far, except that a page raises
 * it only if a weight would otherwise exceed the headroom. So most pages rescale nothing.
 *
 * The softmax's denominator has four parts. For each page, part t takes the sum of keys 8j + 2t in
 * order of j, plus the same of keys 8j + 2t + 1. At a segment's end, part t takes t + 2, and then
 * part 0 takes part 1. */
#pragma once

#include <math.h>

#include "kernels/cuda/attention/attention.h"
#include "kernels/cuda/device/mma.cuh"
#include "kernels/cuda/device/numbers.cuh"

constexpr uint32_t MMAS_PER_PAGE = PAGE_TOKENS / MMA_DEPTH;

/* The two ways in which a query's scores for a page can lie in a warp. */

/* In a row of the tensor cores' sums. Four neighbouring lanes share it, one for each part. */
struct QueryInRow {
    static constexpr uint32_t SCORES = PAGE_TOKENS / 4;

    DEVICE uint32_t key_of(uint32_t score)
    {
        return score / 2 * 8 + lane_index() % 4 * 2 + score % 2;
    }

    template <typename Combine>
    DEVICE float fold_parts(float part, Combine combine)
    {
        return fold_lanes<4>(part, combine);
    }

    template <typename Combine>
    DEVICE float fold_part(const float (&scores)[SCORES], Combine combine)
    {
        float even = scores[0];
        float odd = scores[1];
#pragma unroll
        for (uint32_t i = 2; i < SCORES; i += 2) {
            even = combine(even, scores[i]);
            odd = combine(odd, scores[i + 1]);
        }
        return combine(even, odd);
    }
};

/* In a column. Every fourth lane shares it, two for each part. */
struct QueryInColumn {
    static constexpr uint32_t SCORES = PAGE_TOKENS / 8;

    DEVICE uint32_t key_of(uint32_t score)
    {
        return score * 8 + lane_index() / 4;
    }

    template <typename Combine>
    DEVICE float fold_parts(float part, Combine combine)
    {
        part = combine(part, __shfl_xor_sync(ALL_LANES, part, 16));
        return combine(part, __shfl_xor_sync(ALL_LANES, part, 8));
    }

    template <typename Combine>
    DEVICE float fold_part(const float (&scores)[SCORES], Combine combine)
    {
        float own = scores[0];
#pragma unroll
        for (uint32_t i = 1; i < SCORES; i++)
            own = combine(own, scores[i]);
        return combine(own, __shfl_xor_sync(ALL_LANES, own, 4));
    }
};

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

    template <typename Layout>
    METHOD void mask(float (&scores)[Layout::SCORES], uint32_t page) const
    {
        uint32_t offset = page * PAGE_TOKENS - first;
#pragma unroll
        for (uint32_t i = 0; i < Layout::SCORES; i++)
            if (offset + Layout::key_of(i) > last - first)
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

template <typename Layout>
struct Softmax {
    float peak = -INFINITY;
    float mass = 0; /* This lane's part, until the segment is closed. */

    /* A weight may reach 2 to this power before the peak is raised. */
    DEVICE float headroom(bool half)
    {
        return half ? 14 : 24;
    }

    DEVICE float peak_of(const float (&scores)[Layout::SCORES])
    {
        return Layout::fold_parts(Layout::fold_part(scores, Maximum()), Maximum());
    }

    /* Returns the factor for what has been summed so far. */
    METHOD float raise(float page_peak, float sharpness, bool half)
    {
        float new_peak = fmaxf(peak, page_peak);
        if (fmaf(new_peak, sharpness, -peak * sharpness) <= headroom(half))
            new_peak = peak;
        float factor = decay(peak, new_peak, sharpness);
        peak = new_peak;
        return factor;
    }

    /* Turns a page's scores into weights, and returns this lane's part of their sum. */
    DEVICE float exponentiate(float (&scores)[Layout::SCORES], float sharpness, float offset)
    {
#pragma unroll
        for (float &score : scores)
            score = fast_exp2(fmaf(score, sharpness, offset));
        return Layout::fold_part(scores, Sum());
    }

    METHOD float weigh(float (&scores)[Layout::SCORES], float sharpness) const
    {
        return exponentiate(scores, sharpness, peak == -INFINITY ? 0 : -peak * sharpness);
    }

    METHOD void add_mass(float factor, float page_mass)
    {
        mass = fmaf(mass, factor, page_mass);
    }

    /* All of those, for one page. */
    METHOD float step(float (&scores)[Layout::SCORES], float sharpness, bool half)
    {
        float factor = raise(peak_of(scores), sharpness, half);
        add_mass(factor, weigh(scores, sharpness));
        return factor;
    }

    /* The weights that `step` gives if the peak stays, which saves looking for it. */
    METHOD float guess_step(float (&scores)[Layout::SCORES], float sharpness) const
    {
        return exponentiate(scores, sharpness, -peak * sharpness);
    }

    /* If this holds in all lanes, the guess was right, and the step ends by adding to `mass`. */
    DEVICE bool proves_guess(float sum, bool half)
    {
        return sum <= exp2f(headroom(half) - 1);
    }

    /* Returns the finished segment, and starts the next. */
    METHOD Softmax close_segment()
    {
        Softmax closed = {peak, Layout::fold_parts(mass, Sum())};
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

    /* For a total: what to multiply its sums by. */
    METHOD float finish(const attend_launch &args, float sink)
    {
        if (!args.sinks)
            return 1 / mass;
        Fold fold = absorb({sink / args.scale, 1}, args.scale * LOG2_E);
        return fold.total_decay / mass;
    }
};

/* One query. An absent one fills its place in the tensor cores' tile, and is not stored. */
struct Query {
    uint32_t row;
    uint32_t head;
    bool present;

    METHOD Query(const attend_launch &args, uint32_t at_row, uint32_t kv_head, uint32_t sharer)
        : row(at_row), head(kv_head * args.heads.per_kv + sharer - args.heads.offset),
          present(sharer < args.heads.per_kv && head < args.heads.query_count)
    {
    }

    METHOD float sink(const attend_launch &args) const
    {
        return args.sinks && present ? __ldg(args.sinks + head) : 0;
    }

    /* Of every eight columns, a lane takes two. */
    template <uint32_t Count>
    METHOD void load(const attend_launch &args, uint32_t (&pairs)[Count]) const
    {
        size_t first = (size_t(row) * args.heads.query_count + head) * args.heads.size;
        const uint32_t *own = &as<uint32_t>(args.query + first * 2) + lane_index() % 4;
#pragma unroll
        for (uint32_t i = 0; i < Count; i++)
            pairs[i] = present && i * 8 < args.heads.size ? own[i * 4] : 0;
    }

    METHOD bool has_column(const attend_launch &args, uint32_t column) const
    {
        return present && column < args.heads.size;
    }

    METHOD char *output_at(const attend_launch &args, uint32_t column) const
    {
        return tiled_at(args.attended, row, (head * args.heads.size + column) * VALUE_BYTES);
    }
};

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
    if (padded_head_size == 256)
        return Family<Hopper, Half, 256>::kernel();
    return Family<Hopper, Half, 512>::kernel();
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
