#include "runtime/engine/request/request.h"

#include <string.h>

#include "base/arithmetic.h"
#include "base/invariant.h"
#include "runtime/engine/request/stop_matcher.h"

/* Scoring takes one sequence however many choices there are, and an empty reply takes none. */
static uint32_t count_sequences(const struct request_spec *spec)
{
    if (spec->max_tokens > 0)
        return spec->choice_count;
    return spec->score_prompt && spec->prompt_count > 1 ? 1 : 0;
}

size_t request_spec_bytes(const struct request_spec *spec)
{
    size_t tokens = spec->prompt_count + spec->stop_token_count + spec->expected_token_count;
    size_t edits = spec->logit_bias_count;
    if (spec->min_tokens > 0)
        edits += spec->logit_bias_count + spec->stop_token_count;
    size_t sequence_bytes = sizeof(struct sequence) + spec->stop_string_count * sizeof(uint16_t) +
                            repetition_size_count(&spec->repetition) * sizeof(uint32_t);
    size_t sequence_count = MAX(count_sequences(spec), spec->wants_exports);
    return sizeof(struct request) + sequence_count * sequence_bytes + tokens * sizeof(int32_t) +
           edits * sizeof(struct logit_edit) +
           stop_matcher_bytes(spec->stop_strings, spec->stop_string_count) + spec->caller_bytes;
}

/* Here and below, memcpy is what gives const members their values. */
static struct request *allocate(const struct request_spec *spec, const struct request_rules *rules,
                                double now)
{
    uint32_t sequence_count = exports_states(rules->export_kind) ? 1 : count_sequences(spec);
    struct request_input input;
    struct request *request = NULL;
    if (request_input_copy(&input, spec, rules))
        request = malloc(sizeof *request + sequence_count * sizeof(struct sequence));
    if (!request) {
        request_input_release(&input);
        return NULL;
    }
    input.submitted_at = now;
    input.bytes = request_spec_bytes(spec);
    struct request fresh = {.input = input, .sequence_count = sequence_count};
    return memcpy(request, &fresh, sizeof fresh);
}

static void start_sequences(struct request *request, struct detokenizer detokenizer)
{
    for (uint32_t choice = 0; choice < request->sequence_count; choice++) {
        struct sequence fresh = {
            .request = request,
            .choice = choice,
            .output.detokenizer = detokenizer,
            .output.reasoning = request->input.reasoning.start,
        };
        memcpy(&request->sequences[choice], &fresh, sizeof fresh);
    }
}

static bool start_stop_progress(struct request *request, size_t string_count)
{
    if (!request->input.stop_strings)
        return true;
    uint16_t *progress = calloc(request->sequence_count * string_count, sizeof *progress);
    if (!progress)
        return false;
    request->output.stop_progress = progress;
    for (uint32_t choice = 0; choice < request->sequence_count; choice++)
        request->sequences[choice].output.stop_progress = &progress[choice * string_count];
    return true;
}

static bool start_repetition_runs(struct request *request)
{
    size_t size_count = repetition_size_count(&request->input.repetition);
    if (size_count == 0 || request->input.max_tokens == 0)
        return true;
    uint32_t *runs = calloc(request->sequence_count * size_count, sizeof *runs);
    if (!runs)
        return false;
    request->output.repetition_runs = runs;
    for (uint32_t choice = 0; choice < request->sequence_count; choice++)
        request->sequences[choice].output.repetition_runs = &runs[choice * size_count];
    return true;
}

struct request *request_new(const struct request_spec *spec, const struct request_rules *rules,
                            double now, struct error *err)
{
    if (!request_spec_check(spec, rules, err))
        return NULL;
    SCOPED(request) *request = allocate(spec, rules, now);
    if (request)
        start_sequences(request, detokenizer_start(rules->tokenizer, spec->prompt,
                                                   spec->prompt_count, spec->skip_special_tokens));
    if (!request || !start_stop_progress(request, spec->stop_string_count) ||
        !start_repetition_runs(request)) {
        (void)error_out_of_memory(err);
        return NULL;
    }
    return MOVE(request);
}

void request_free(struct request *request)
{
    if (!request)
        return;
    for (uint32_t choice = 0; choice < request->sequence_count; choice++) {
        token_list_release(&request->sequences[choice].output.generated);
        buffer_release(&request->sequences[choice].output.held_text);
    }
    free(request->output.stop_progress);
    free(request->output.repetition_runs);
    free(request->exports.sums);
    request_input_release(&request->input);
    free(request);
}

struct request_outcome request_outcome_of(const struct request *request)
{
    size_t longest = 0;
    for (uint32_t choice = 0; choice < request->sequence_count; choice++)
        longest = MAX(longest, request->sequences[choice].output.generated.count);
    return (struct request_outcome){
        .error = request->error,
        .generated_tokens = request->output.generated_tokens,
        .longest_choice = (uint32_t)longest,
        .submitted_at = request->input.submitted_at,
        .scheduled_at = request->batcher.scheduled_at,
        .first_token_at = request->output.first_token_at,
        .ended_at = request->batcher.ended_at,
    };
}

uint32_t request_first_needed_export(const struct request *request)
{
    const struct request_input *input = &request->input;
    /* A mean begins again with each seat, since the weights may have changed in between. */
    if (input->pools)
        return input->first_exported;
    uint32_t next = MAX(request->exports.routed, input->first_exported);
    return input->reports_experts && next < request_shared_tokens(request) ? next : UINT32_MAX;
}

void sequence_copy_tokens(const struct sequence *sequence, uint32_t first, uint32_t count,
                          int32_t *tokens)
{
    assert(first + count <= sequence_length(sequence));
    for (uint32_t i = 0; i < count; i++)
        tokens[i] = sequence_token(sequence, first + i);
}
