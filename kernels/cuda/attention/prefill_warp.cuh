/* The registers of one summing warp of prefill attention, and the steps that it takes with them.
 * It has 16 queries, of which a lane serves two: its upper (0) and its lower (1). */
#pragma once

#include "kernels/cuda/attention/prefill_job.cuh"
#include "kernels/cuda/device/store_if.cuh"
#include "kernels/cuda/device/wgmma.cuh"

namespace prefilling
{

constexpr HOST_AND_DEVICE uint32_t totals_bytes(bool hopper, uint32_t size)
{
    return summing_warps(hopper) * WARP_QUERIES * block_columns(size) * sizeof(float);
}

/* The lane's pair of the `index`th eight columns. */
DEVICE uint32_t &pair_at(Fragment *fragments, uint32_t index, uint32_t lower)
{
    return fragments[index / 2].at[index % 2 * 2 + lower];
}

/* Of four neighbouring lanes, lane t gives pair t of four octets, and gets all of octet t. */
DEVICE uint4 gather_octet(uint32_t (&pairs)[4])
{
#pragma unroll
    for (uint32_t distance = 1; distance <= 2; distance *= 2) {
        const bool is_later = lane_index() & distance;
#pragma unroll
        for (uint32_t i = 0; i < 4; i++) {
            if (i & distance)
                continue;
            const uint32_t given = is_later ? pairs[i] : pairs[i + distance];
            const uint32_t got = __shfl_xor_sync(ALL_LANES, given, distance);
            pairs[i] = is_later ? got : pairs[i];
            pairs[i + distance] = is_later ? pairs[i + distance] : got;
        }
    }
    return make_uint4(pairs[0], pairs[1], pairs[2], pairs[3]);
}

template <bool Hopper, bool Half, uint32_t Size>
struct SummingWarp {
    static constexpr uint32_t COLUMNS = block_columns(Size);
    static constexpr uint32_t LANE_SCORES = QueryInRow::SCORES;

    Fragment queries[Size / MMA_DEPTH];
    float scores[2 * LANE_SCORES];
    float unrounded[2][LANE_SCORES]; /* The next weights, while the tensor cores read the last. */
    Fragment weights[MMAS_PER_PAGE];
    float values[COLUMNS / 2];
    float factors[2]; /* For the values so far, from the page that was weighed last. */
    Fold folds[2];    /* For the segment that was closed last. */
    Softmax<QueryInRow> segment[2];
    Softmax<QueryInRow> total[2];

    METHOD void load_query(const attend_launch &args, const Query &query, uint32_t lower)
    {
        uint32_t pairs[Size / 8];
        query.load(args, pairs);
#pragma unroll
        for (uint32_t i = 0; i < Size / 8; i++)
            pair_at(queries, i, lower) = pairs[i];
    }

    METHOD void begin_products()
    {
        if constexpr (Hopper) {
            pin(values);
#pragma unroll
            for (Fragment &fragment : weights)
                pin(fragment.at);
            wgmma_begin();
        }
    }

    /* On Hopper, these two only start the work, after begin_products. */

    METHOD void score(uint32_t keys)
    {
#pragma unroll
        for (uint32_t i = 0; i < Size / MMA_DEPTH; i++) {
            if constexpr (Hopper) {
                uint32_t offset = tiled_offset(PAGE_TOKENS, 0, i * MMA_DEPTH_BYTES);
                wgmma<Half, false>(scores, queries[i], skip_bytes(describe_tiled(keys), offset), i);
            } else {
#pragma unroll
                for (float &sum : scores)
                    sum = i ? sum : 0;
#pragma unroll
                for (uint32_t key = 0; key < PAGE_TOKENS; key += 16)
                    mma<Half>(scores + key / 2, queries[i],
                              load_right(keys, PAGE_TOKENS, key, i * MMA_DEPTH_BYTES));
            }
        }
        if constexpr (Hopper)
            wgmma_end();
    }

    METHOD void add_values(uint32_t tile, bool from_zero)
    {
        if (!Hopper && from_zero) {
#pragma unroll
            for (float &value : values)
                value = 0;
        }
#pragma unroll
        for (uint32_t i = 0; i < MMAS_PER_PAGE; i++) {
            if constexpr (Hopper) {
                uint64_t right = describe_tiled(tile, PAGE_TOKENS * BLOCK_BYTES);
                wgmma<Half, true>(values, weights[i],
                                  skip_bytes(right, i * MMA_DEPTH * BLOCK_BYTES), i || !from_zero);
            } else {
#pragma unroll
                for (uint32_t column = 0; column < COLUMNS; column += 16)
                    mma<Half>(values + column / 2, weights[i],
                              load_right_transposed(tile, PAGE_TOKENS, i * MMA_DEPTH, column * 2));
            }
        }
        if constexpr (Hopper)
            wgmma_end();
    }

    /* `Running` products that were started later may go on. */
    template <uint32_t Running>
    METHOD void await_scores()
    {
        if constexpr (Hopper) {
            wgmma_wait<Running>();
            pin(scores);
        }
    }

    METHOD void await_values()
    {
        if constexpr (Hopper) {
            wgmma_wait();
            pin(values);
        }
    }

    METHOD void take_scores()
    {
#pragma unroll
        for (uint32_t i = 0; i < 2 * LANE_SCORES; i++)
            unrounded[i / 2 % 2][i / 4 * 2 + i % 2] = scores[i];
    }

    METHOD void weigh(const Sight (&sights)[2], bool masked, uint32_t page, float sharpness)
    {
        take_scores();
        if (masked) {
            sights[0].mask<QueryInRow>(unrounded[0], page);
            sights[1].mask<QueryInRow>(unrounded[1], page);
        }
#pragma unroll
        for (uint32_t lower = 0; lower < 2; lower++)
            factors[lower] = segment[lower].step(unrounded[lower], sharpness, Half);
    }

    /* For a page without a mask. Returns false, and changes no sum, if a peak may have to rise. */
    METHOD bool weigh_quickly(float sharpness)
    {
        take_scores();
        const float upper = segment[0].guess_step(unrounded[0], sharpness);
        const float lower = segment[1].guess_step(unrounded[1], sharpness);
        if (!__all_sync(ALL_LANES, Softmax<QueryInRow>::proves_guess(upper + lower, Half)))
            return false;
        segment[0].mass += upper;
        segment[1].mass += lower;
        return true;
    }

    METHOD void round_weights()
    {
#pragma unroll
        for (uint32_t i = 0; i < LANE_SCORES; i++) {
            const float *pair = &unrounded[i % 2][i / 2 * 2];
            pair_at(weights, i / 2, i % 2) = pack_pair(pair[0], pair[1], Half);
        }
    }

    METHOD void rescale_values()
    {
#pragma unroll
        for (uint32_t i = 0; i < COLUMNS / 2; i++)
            values[i] *= factors[i / 2 % 2];
    }

    /* The total of four values over the closed segments. It lies at the end of shared memory. */
    DEVICE float4 &total_of(uint32_t value)
    {
        float4 *kept = reinterpret_cast<float4 *>(shared_memory + shared_memory_bytes() -
                                                  totals_bytes(Hopper, Size));
        return kept[value / 4 * summing_warps(Hopper) * WARP + threadIdx.x];
    }

    METHOD void clear_totals()
    {
        total[0] = total[1] = Softmax<QueryInRow>();
#pragma unroll
        for (uint32_t i = 0; i < COLUMNS / 2; i += 4)
            total_of(i) = float4{};
    }

    METHOD void close_segment(float sharpness)
    {
#pragma unroll
        for (uint32_t lower = 0; lower < 2; lower++)
            folds[lower] = total[lower].absorb(segment[lower].close_segment(), sharpness);
    }

    /* After the last segment, `values` is the total. */
    template <bool Last>
    METHOD void fold_values()
    {
#pragma unroll
        for (uint32_t i = 0; i < COLUMNS / 2; i += 4) {
            float4 sum = total_of(i);
            sum = make_float4(folds[0](sum.x, values[i]), folds[0](sum.y, values[i + 1]),
                              folds[1](sum.z, values[i + 2]), folds[1](sum.w, values[i + 3]));
            if constexpr (Last) {
                values[i] = sum.x;
                values[i + 1] = sum.y;
                values[i + 2] = sum.z;
                values[i + 3] = sum.w;
            } else {
                total_of(i) = sum;
            }
        }
    }

    METHOD void store(const attend_launch &args, const Query &query, uint32_t first_column,
                      uint32_t lower)
    {
        const float reciprocal = total[lower].finish(args, query.sink(args));
#pragma unroll
        for (uint32_t first = 0; first < COLUMNS; first += 4 * OCTET) {
            uint32_t pairs[4];
#pragma unroll
            for (uint32_t i = 0; i < 4; i++) {
                const float *pair = &values[first / 2 + i * 4 + lower * 2];
                pairs[i] = pack_pair(pair[0] * reciprocal, pair[1] * reciprocal, Half);
            }
            const uint32_t column = first_column + first + lane_index() % 4 * OCTET;
            store_if(query.has_column(args, column), query.output_at(args, column),
                     gather_octet(pairs));
        }
    }
};

} // namespace prefilling
