/* One thread does a whole output.
 *
 *   LOGITS  [outputs, vocabulary]
 *
 * The sum behind a log-probability is taken in FP32 over each 1,024 tokens, as simd/exponentials.h
 * does it, and those parts are added in order in FP64. */
#include "kernels/cpu/sample.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "base/arithmetic.h"
#include "kernels/cpu/draw.h"

/* A penalty count is twice the number of times a token was generated, plus 1 if the prompt has it.
 */
enum {
    IN_PROMPT = 1,
    GENERATED_ONCE = 2
};

enum {
    SCRATCH_ARRAYS = 4,
    RUNS_PER_PART = 32
};

struct job {
    struct cpu *cpu;
    const struct sampling *sampling;
    struct output_result *results;
    uint32_t vocabulary;
};

size_t sample_scratch_bytes(const struct backend_config *config)
{
    size_t width = ROUND_UP((size_t)backend_vocabulary(config), TILE_COLUMNS);
    return SCRATCH_ARRAYS * width * sizeof(float);
}

static uint32_t *counts_of(const struct job *job, uint32_t slot)
{
    return (uint32_t *)job->cpu->penalty_counts.bytes + (size_t)slot * job->vocabulary;
}

static void reset_slot(const struct job *job, const struct slot_reset *reset)
{
    uint32_t *counts = counts_of(job, reset->slot);
    memset(counts, 0, job->vocabulary * sizeof *counts);
    const int32_t *history = job->sampling->history;
    uint32_t prompt_end = reset->first_token + reset->prompt_count;
    for (uint32_t i = reset->first_token; i < prompt_end; i++)
        counts[history[i]] |= IN_PROMPT;
    for (uint32_t i = prompt_end; i < prompt_end + reset->generated_count; i++)
        counts[history[i]] += GENERATED_ONCE;
}

/* An extreme penalty or bias must neither ban a token nor make an infinity. */
static float clamped(float logit)
{
    return fmaxf(fminf(logit, FLT_MAX), -FLT_MAX);
}

static void penalize(const struct job *job, const struct output_request *request, float *logits)
{
    const struct sampling_params *params = &request->params;
    const uint32_t *counts = counts_of(job, request->slot);
    for (uint32_t token = 0; token < job->vocabulary; token++) {
        if (counts[token] == 0)
            continue;
        float logit = logits[token];
        logit = logit > 0 ? logit / params->repetition_penalty : logit * params->repetition_penalty;
        uint32_t generated = counts[token] / GENERATED_ONCE;
        if (generated > 0) {
            logit -= params->frequency_penalty * (float)generated;
            logit -= params->presence_penalty;
        }
        logits[token] = clamped(logit);
    }
}

static void adjust(const struct job *job, const struct output_request *request, float *logits)
{
    if (has_penalty(&request->params))
        penalize(job, request, logits);
    for (uint32_t i = 0; i < request->edit_count; i++) {
        struct logit_edit edit = job->sampling->edits[request->first_edit + i];
        bool banned = edit.bias == -INFINITY;
        logits[edit.token] = banned ? -INFINITY : clamped(logits[edit.token] + edit.bias);
    }
    if (request->mask == NO_MASK)
        return;
    size_t words = mask_words(job->vocabulary);
    const uint32_t *mask = job->sampling->masks + (size_t)request->mask * words;
    for (uint32_t token = 0; token < job->vocabulary; token++)
        logits[token] = mask[token / 32] >> token % 32 & 1 ? logits[token] : -INFINITY;
}

static struct runs copy_logits(const struct job *job, const float *logits, float *copy)
{
    size_t count = DIVIDE_UP(job->vocabulary, TILE_COLUMNS);
    memcpy(copy, logits, job->vocabulary * sizeof(float));
    for (size_t token = job->vocabulary; token < count * TILE_COLUMNS; token++)
        copy[token] = -INFINITY;
    return (struct runs){.values = copy, .count = count, .stride = TILE_COLUMNS};
}

static void choose_token(const struct job *job, const struct output_request *request,
                         const float *logits, float *scratch, struct output_result *result)
{
    const struct routines *routines = job->cpu->routines;
    struct runs adjusted = copy_logits(job, logits, scratch);
    adjust(job, request, adjusted.values);
    float highest = routines->highest(adjusted);
    if (highest == -INFINITY) {
        result->status = OUTPUT_NONE_ALLOWED;
    } else if (request->params.temperature > 0) {
        size_t width = adjusted.count * TILE_COLUMNS;
        struct draw_scratch arrays = {
            .weights = scratch + width,
            .kept = (uint32_t *)(scratch + 2 * width),
            .undecided = (uint32_t *)(scratch + 3 * width),
        };
        result->token = (int32_t)draw_token(routines, request, adjusted, highest, &arrays);
    } else {
        while (adjusted.values[result->token] != highest)
            result->token++;
    }
}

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

static void report(const struct job *job, const struct output_request *request, const float *logits,
                   float *scratch, struct output_result *result)
{
    struct runs copy = copy_logits(job, logits, scratch);
    float highest = job->cpu->routines->highest(copy);
    double log_sum = log(sum_exponentials(job->cpu->routines, copy, highest));
    result->logprob = (float)((double)logits[result->token] - highest - log_sum);
    if (request->params.top_logprobs <= 0)
        return;
    uint32_t count = MIN((uint32_t)request->params.top_logprobs, job->vocabulary);
    find_alternatives(logits, job->vocabulary, count, result->top_tokens);
    for (uint32_t i = 0; i < count; i++)
        result->top_logprobs[i] =
            (float)((double)logits[result->top_tokens[i]] - highest - log_sum);
}

static void sample_output(void *context, uint32_t output, uint32_t thread)
{
    const struct job *job = context;
    struct cpu *cpu = job->cpu;
    const struct output_request *request = &job->sampling->outputs[output];
    const float *logits = row_of(&cpu->activations[ACTIVATION_LOGITS], output);
    float *scratch = scratch_of(cpu, thread);
    struct output_result *result = &job->results[output];
    *result = (struct output_result){0};
    if (request->kind == OUTPUT_SKIP)
        return;

    if (!cpu->routines->all_finite(logits, job->vocabulary))
        result->status = OUTPUT_NOT_FINITE;
    if (request->kind == OUTPUT_SCORE) {
        result->token = request->target;
    } else {
        if (result->status == OUTPUT_OK)
            choose_token(job, request, logits, scratch, result);
        cpu->slot_tokens[request->slot] = result->token;
        if (has_penalty(&request->params))
            counts_of(job, request->slot)[result->token] += GENERATED_ONCE;
    }
    if (result->status == OUTPUT_OK && request->params.top_logprobs != NO_LOGPROBS)
        report(job, request, logits, scratch, result);
}

void sample_outputs(struct cpu *cpu, const struct sampling *sampling, struct output_result *results)
{
    struct job job = {
        .cpu = cpu,
        .sampling = sampling,
        .results = results,
        .vocabulary = backend_vocabulary(&cpu->base.config),
    };
    for (uint32_t i = 0; i < sampling->reset_count; i++)
        reset_slot(&job, &sampling->resets[i]);
    thread_pool_run(cpu->pool, sampling->output_count, sample_output, &job);
}
