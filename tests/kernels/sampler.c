#include "tests/kernels/sampler.h"

struct rig *sampler_open(const struct variant *variant, uint32_t vocabulary, uint32_t slots)
{
    struct rig_config config = {
        .shape.vocabulary_starts = {0, vocabulary},
        .limits.max_rows = slots,
        .limits.max_sequences = slots,
        .limits.max_context = PAGE_TOKENS,
        .limits.max_history = slots * PAGE_TOKENS,
    };
    return rig_open(variant, config);
}

struct output_request plain_request(uint32_t slot)
{
    return (struct output_request){
        .params = {.top_p = 1, .repetition_penalty = 1, .top_logprobs = NO_LOGPROBS},
        .kind = OUTPUT_DRAW,
        .slot = slot,
        .mask = NO_MASK,
    };
}

const struct output_result *sample_logits(struct rig *rig, struct table logits,
                                          const struct sampling *sampling)
{
    uint32_t count = logits.rows;
    struct batch_sequence *sequences = RIG_ARRAY(rig, struct batch_sequence, count);
    for (uint32_t i = 0; i < count; i++)
        sequences[i] = (struct batch_sequence){sampling->outputs[i].slot, i, 1, 0, .first_page = i};
    struct batch batch = rig_lone_sequence(rig, 0, count, true);
    batch.sequence_count = batch.page_count = count;
    batch.sequences = sequences;
    batch.pages = (const int32_t *)batch.output_rows;

    struct output_result *results = RIG_ARRAY(rig, struct output_result, count);
    rig_write(rig, LOGITS, logits);
    rig_step(rig, &batch, empty_pass, sampling, results);
    for (uint32_t i = 0; i < count; i++) {
        if ((uint32_t)results[i].token >= rig->vocabulary) {
            report_failure(rig, "sample, output %u of %u: the token %d is no valid id", i, count,
                           results[i].token);
            results[i].token = 0;
        }
    }
    return results;
}

static int compare_tokens(const void *left, const void *right, void *context)
{
    const float *logits = context;
    uint32_t first = *(const uint32_t *)left;
    uint32_t second = *(const uint32_t *)right;
    if (logits[first] != logits[second])
        return logits[first] > logits[second] ? -1 : 1;
    return first < second ? -1 : 1;
}

const uint32_t *ranked_tokens(struct rig *rig, const float *logits)
{
    uint32_t *tokens = RIG_ARRAY(rig, uint32_t, rig->vocabulary);
    for (uint32_t token = 0; token < rig->vocabulary; token++)
        tokens[token] = token;
    qsort_r(tokens, rig->vocabulary, sizeof *tokens, compare_tokens, (void *)logits);
    return tokens;
}
