/* Chooses a token and reports log-probabilities. The blocks of an output adjust and survey a slice
 * each, and the last to finish does the rest.
 *
 *   logits, adjusted  [outputs, stride]  FP32
 *   counts            [slots, stride]    how often a token was generated, and IN_PROMPT
 *
 * Summation of the softmax's denominator: each thread adds its tokens in order, and the block
 * folds. The draw's sums are exact.
 *
 * A draw alone commits itself. The blocks of a chain only read their slot and its counts, and
 * `accept` then commits the draws that count. */
#include <float.h>

#include "kernels/chain.h"
#include "kernels/cuda/sampling/draw.cuh"
#include "kernels/cuda/sampling/slices.cuh"

static constexpr uint32_t IN_PROMPT = 1U << 31;

DEVICE float penalize(float logit, uint32_t count, const sampling_params &params)
{
    if (!count)
        return logit;
    logit = logit > 0 ? logit / params.repetition_penalty : logit * params.repetition_penalty;
    uint32_t generated = count & ~IN_PROMPT;
    if (generated)
        logit -= params.frequency_penalty * float(generated) + params.presence_penalty;
    return fminf(fmaxf(logit, -FLT_MAX), FLT_MAX);
}

struct sliced_sampling {
    sample_launch launch;
    Slicing slices;
};

DEVICE bool adjusts(const output_request &request)
{
    return request.kind == OUTPUT_DRAW &&
           (has_penalty(&request.params) || request.edit_count || request.mask != NO_MASK);
}

/* Applies penalties, edits and the mask to a copy, since raw scores need the original. */
DEVICE void adjust(const sample_launch &args, const output_request &request, const float *logits,
                   float *adjusted, uint32_t begin, uint32_t end)
{
    const uint32_t *counts = args.counts + size_t(request.slot) * args.stride;
    const uint32_t *mask = args.sampling.masks + size_t(request.mask) * mask_words(args.vocabulary);
    bool penalized = has_penalty(&request.params);
    bool masked = request.mask != NO_MASK;
    auto is_own = [&](uint32_t token) { return token >= begin && token < end; };
#pragma unroll 4
    for (uint32_t first = begin + threadIdx.x * 4; first < end; first += Logits::STRIDE) {
        float4 four = __ldg(reinterpret_cast<const float4 *>(logits + first));
        uint4 seen = penalized ? __ldg(reinterpret_cast<const uint4 *>(counts + first)) : uint4{};
        uint32_t allowed = masked ? __ldg(mask + first / 32) >> first % 32 : 0xF;
        as<float4>(adjusted + first) =
            make_float4(allowed & 1 ? penalize(four.x, seen.x, request.params) : -INFINITY,
                        allowed & 2 ? penalize(four.y, seen.y, request.params) : -INFINITY,
                        allowed & 4 ? penalize(four.z, seen.z, request.params) : -INFINITY,
                        allowed & 8 ? penalize(four.w, seen.w, request.params) : -INFINITY);
    }
    __syncthreads();
    if (penalized && threadIdx.x < request.draft_index) {
        /* Threads with the same draft write the same value. */
        const slot_state *slot = args.slots + request.slot;
        int32_t token = slot->drafts[threadIdx.x];
        uint32_t seen = counts[token] + times_drafted(slot, request.draft_index, token);
        if (is_own(token) && (!masked || mask[token / 32] >> token % 32 & 1))
            adjusted[token] = penalize(logits[token], seen, request.params);
    }
    __syncthreads();
    for (uint32_t i = threadIdx.x; i < request.edit_count; i += SAMPLING_THREADS) {
        logit_edit edit = args.sampling.edits[request.first_edit + i];
        if (is_own(edit.token))
            adjusted[edit.token] = fminf(adjusted[edit.token] + edit.bias, FLT_MAX);
    }
    __syncthreads();
}

/* A row with its best key. */
struct Ranked {
    Logits logits;
    Key best;
};

struct Survey {
    static constexpr Key NOT_FINITE = ~Key(0); /* As the raw row's best key. */

    Ranked raw;
    Ranked adjusted; /* The same, if the request changes no logit. */

    METHOD Survey(const sample_launch &args, uint32_t output)
        : raw{{args.logits + size_t(output) * args.stride, args.vocabulary}}, adjusted(raw)
    {
    }

    DEVICE Key best_of_slice(const Slicing &slices, Logits row, bool &finite)
    {
        const Key own = slices.own_part(row).own_best(finite);
        const Key in_row = key_of(logit_of(own), slices.first_token() + token_of(own));
        return fold_block(own ? in_row : 0, Maximum());
    }

    /* Returns whether this block goes on, with the best keys of the whole row. */
    METHOD bool take(const sample_launch &args, const output_request &request,
                     const Slicing &slices)
    {
        bool finite;
        raw.best = best_of_slice(slices, raw.logits, finite);
        if (!__syncthreads_and(finite))
            raw.best = NOT_FINITE;
        adjusted.best = raw.best;
        if (adjusts(request)) {
            float *copy = args.adjusted + size_t(slices.row()) * args.stride;
            const uint32_t begin = slices.first_token();
            adjust(args, request, raw.logits.values, copy, begin,
                   begin + slices.own_part(raw.logits).count);
            adjusted.logits.values = copy;
            adjusted.best = best_of_slice(slices, adjusted.logits, finite);
        }

        __shared__ Key of_row[2];
        Key best[] = {raw.best, adjusted.best};
        const bool is_last = threadIdx.x == 0 && slices.meet(args.folds, best);
        if (is_last) {
            of_row[0] = best[0];
            of_row[1] = best[1];
        }
        if (!__syncthreads_or(is_last))
            return false;
        raw.best = of_row[0];
        adjusted.best = of_row[1];
        return true;
    }
};

/* On the softmax of the logits times `factor`, over the tokens that reach `bound`. */
DEVICE void report(Ranked row, float factor, Key bound, int32_t token, uint32_t alternatives,
                   output_result &result)
{
    float peak = logit_of(row.best);
    float own_logit = row.logits.values[token];
    Key own_key = key_of(own_logit, token);
    float sum = 0;
    uint32_t above = 0;
    Key own_best = 0;
    row.logits.each([&](float logit, uint32_t other) {
        Key key = key_of(logit, other);
        sum += key >= bound ? fast_exp2((logit - peak) * factor * LOG2_E) : 0;
        above += key > own_key;
        own_best = max(own_best, key);
    });
    float log_sum = logf(fold_block(sum, Sum()));
    above = fold_block(above, Sum());
    if (threadIdx.x == 0) {
        result.logprob = (own_logit - peak) * factor - log_sum;
        result.rank = above + 1;
    }

    for (uint32_t place = 0; place < alternatives; place++) {
        if (place) {
            if (own_best == row.best)
                own_best = row.logits.own_best_below(row.best);
            row.best = fold_block(own_best, Maximum());
        }
        if (!row.best || row.best < bound || logit_of(row.best) == -INFINITY)
            return;
        if (threadIdx.x == 0)
            result.top[result.top_count++] = {int32_t(token_of(row.best)),
                                              (logit_of(row.best) - peak) * factor - log_sum};
    }
}

DEVICE output_status answer(const sample_launch &args, const output_request &request,
                            const Survey &survey, int32_t &token, output_result &result)
{
    const sampling_params &params = request.params;
    Ranked row = survey.raw;
    if (row.best == Survey::NOT_FINITE)
        return OUTPUT_NOT_FINITE;

    bool reports = params.top_logprobs != NO_LOGPROBS;
    float factor = 1;
    Key bound = 0;
    if (request.kind == OUTPUT_DRAW) {
        const Ranked &adjusted = survey.adjusted;
        if (logit_of(adjusted.best) == -INFINITY)
            return OUTPUT_NONE_ALLOWED;
        if (params.processed_logprobs)
            row = adjusted;
        token = token_of(adjusted.best);
        if (params.temperature != 0) {
            Draw draw(adjusted.logits, adjusted.best, params);
            uint64_t key = draw_noise_key(&request, args.slots + request.slot);
            token = draw.token(params, adjusted.best, key);
            if (reports && params.processed_logprobs) {
                factor = fminf(1 / params.temperature, FLT_MAX);
                bound = draw.bound_of_kept(params);
            }
        }
    }
    if (reports)
        report(row, factor, bound, token, params.top_logprobs, result);
    return OUTPUT_OK;
}

DEVICE void count_token(const sample_launch &args, const output_request &request, int32_t token)
{
    if (has_penalty(&request.params))
        atomicAdd(args.counts + size_t(request.slot) * args.stride + token, 1);
}

DEVICE void evaluate(const sample_launch &args, const output_request &request, uint32_t output,
                     const Survey &survey, output_result &result)
{
    int32_t token = request.kind == OUTPUT_SCORE ? request.target : 0;
    output_status status = answer(args, request, survey, token, result);
    if (threadIdx.x != 0)
        return;
    result.status = status;
    result.token = token;
    if (request.kind != OUTPUT_DRAW)
        return;
    if (request.draft_count) {
        args.chain_draws[output] = {token, uint32_t(status)};
        return;
    }
    /* Every thread has read the slot: a draw that reads it ends with a fold. */
    slot_record_chain(args.slots + request.slot, &request, output, 0, token);
    count_token(args, request, token);
}

static __global__ void __launch_bounds__(SAMPLING_THREADS)
    sample(const __grid_constant__ sliced_sampling sliced)
{
    const sample_launch &args = sliced.launch;
    const uint32_t output = sliced.slices.row();
    /* Results lie in the host's memory, so each is built here and crosses the link once. */
    constexpr uint32_t WORDS = sizeof(output_result) / sizeof(uint32_t);
    static_assert(WORDS <= SAMPLING_THREADS, "a thread moves one word");
    __shared__ uint32_t words[WORDS];
    if (threadIdx.x < WORDS)
        words[threadIdx.x] = 0;
    const output_request request = args.sampling.outputs[output];
    __syncthreads();
    wait_for_earlier_kernels();
    if (request.kind != OUTPUT_SKIP) {
        Survey survey(args, output);
        if (!survey.take(args, request, sliced.slices))
            return;
        evaluate(args, request, output, survey, as<output_result>(words));
    } else if (sliced.slices.first_token() > 0) {
        return;
    }
    __syncthreads();
    if (threadIdx.x * sizeof(uint32_t) < output_result_bytes(&as<output_result>(words)))
        reinterpret_cast<uint32_t *>(args.results + output)[threadIdx.x] = words[threadIdx.x];
}

/* A warp for each output. In one that begins a chain, lane i has the chain's output i. */
static __global__ void __launch_bounds__(WARP) accept(const __grid_constant__ sample_launch args)
{
    static_assert(MAX_DRAFTS < WARP, "a lane has one output");
    const output_request *requests = args.sampling.outputs + blockIdx.x;
    const output_request first = requests[0];
    bool has_work = begins_chain(&first) && first.draft_count;
    uint32_t lane = lane_index();
    bool is_drawn = has_work && lane <= first.draft_count && requests[lane].kind == OUTPUT_DRAW;
    bool next_is_drawn = __ballot_sync(ALL_LANES, is_drawn) >> lane & 2;
    wait_for_earlier_kernels();
    if (!has_work)
        return;

    slot_state *slot = args.slots + first.slot;
    chain_draw draw = is_drawn ? args.chain_draws[blockIdx.x + lane] : chain_draw{};
    bool goes_on =
        is_drawn && next_is_drawn && draw.status == OUTPUT_OK && draw.token == slot->drafts[lane];
    uint32_t accepted = __ffs(~__ballot_sync(ALL_LANES, goes_on)) - 1;
    if (lane <= accepted)
        count_token(args, first, draw.token);
    if (lane == accepted) {
        slot_record_chain(slot, &first, blockIdx.x, accepted, draw.token);
        args.results[blockIdx.x].accepted = accepted;
    }
}

static __global__ void __launch_bounds__(SAMPLING_THREADS) reset_slots(const sample_launch args)
{
    wait_for_earlier_kernels();
    const slot_reset reset = args.sampling.resets[blockIdx.x];
    const int32_t *history = args.sampling.history + reset.first_token;
    uint32_t *counts = args.counts + size_t(reset.slot) * args.stride;
    for (uint32_t token = threadIdx.x; token < args.stride; token += SAMPLING_THREADS)
        counts[token] = 0;
    __syncthreads();
    for (uint32_t i = threadIdx.x; i < reset.prompt_count + reset.generated_count;
         i += SAMPLING_THREADS) {
        if (i < reset.prompt_count)
            atomicOr(counts + history[i], IN_PROMPT);
        else
            atomicAdd(counts + history[i], 1);
    }
}

void launch_reset_slots(queue *queue, const sample_launch *args)
{
    launch reset = {"resetting slots", reinterpret_cast<const void *>(reset_slots),
                    args->sampling.reset_count, SAMPLING_THREADS};
    queue_launch(queue, &reset, args);
}

void launch_sample(queue *queue, const sample_launch *args)
{
    static_assert(MAX_VOCABULARY == SAMPLING_THREADS * SAMPLING_THREADS, "see Draw::find");
    const uint32_t rows = args->sampling.output_count;
    sliced_sampling sliced = {*args, Slicing(queue->card, rows, args->vocabulary)};
    launch draw = {"sampling", reinterpret_cast<const void *>(sample), rows * sliced.slices.count,
                   SAMPLING_THREADS};
    queue_launch(queue, &draw, &sliced);
}

void launch_accept(queue *queue, const sample_launch *args)
{
    launch commit = {"accepting drafts", reinterpret_cast<const void *>(accept),
                     args->sampling.output_count, WARP};
    queue_launch(queue, &commit, args);
}
