/* The softmax's denominator is summed in FP32 over each 1,024 tokens, as simd/exponentials.h does
 * it, and those parts are added in order in FP64. */
#include "kernels/cpu/sampling/logprobs.h"

#include <math.h>

#include "base/arithmetic.h"

enum {
    RUNS_PER_PART = 1024 / TILE_COLUMNS
};

static double sum_exponentials(const struct routines *routines, struct runs runs, float shift)
{
    double sum = 0;
    for (size_t done = 0; done < runs.count; done += RUNS_PER_PART) {
        struct runs part = runs;
        part.values += done * runs.stride;
        part.count = MIN(runs.count - done, (size_t)RUNS_PER_PART);
        sum += routines->exponentiate(part, shift, 1);
    }
    return sum;
}

static void find_alternatives(const float *logits, uint32_t vocabulary, uint32_t count,
                              int32_t *best)
{
    for (uint32_t token = 0; token < vocabulary; token++) {
        if (token >= count && logits[token] <= logits[best[count - 1]])
            continue;
        uint32_t place = MIN(token, count - 1);
        for (; place > 0 && logits[best[place - 1]] < logits[token]; place--)
            best[place] = best[place - 1];
        best[place] = (int32_t)token;
    }
}

void logprobs_report(const struct routines *routines, const float *logits, uint32_t vocabulary,
                     struct runs copy, uint32_t alternatives, struct output_result *result)
{
    float highest = routines->highest(copy);
    double log_sum = log(sum_exponentials(routines, copy, highest));
    result->logprob = (float)((double)logits[result->token] - highest - log_sum);
    if (alternatives == 0)
        return;
    uint32_t count = MIN(alternatives, vocabulary);
    find_alternatives(logits, vocabulary, count, result->top_tokens);
    for (uint32_t i = 0; i < count; i++)
        result->top_logprobs[i] =
            (float)((double)logits[result->top_tokens[i]] - highest - log_sum);
}
