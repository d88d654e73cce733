#include "runtime/engine/batcher/output.h"

#include "runtime/engine/batcher/exports.h"
#include "runtime/engine/cache/prefix_reuse.h"
#include "runtime/engine/request/stop_matcher.h"
#include "runtime/engine/request/thinking_budget.h"
#include "runtime/engine/roster/recovery.h"

static struct event new_event(const struct output *output, enum event_kind kind,
                              const struct request *request, uint32_t position, int32_t token,
                              double now)
{
    return (struct event){
        .kind = kind,
        .owner = request->input.owner,
        .cached_tokens = request->roster.cached_tokens,
        .time = now,
        .weights = output->weights,
        .position = position,
        .token = token,
    };
}

static bool check_result(struct output *output, const struct request *request,
                         const struct output_result *result, uint32_t position, struct error *err)
{
    if (result->status == OUTPUT_OK)
        return true;
    if (result->status == OUTPUT_NONE_ALLOWED)
        return error_set(err, ERROR_INVALID,
                         "no token is allowed at position %u: min_tokens, allowed_token_ids, "
                         "bad_words or the grammar rules them all out",
                         position);
    prefix_reuse_withdraw(output->roster->pool, &output->roster->limits.groups, request);
    return error_set(err, ERROR_DEVICE,
                     "the model's logits for position %u are not finite; its weights may be "
                     "damaged, or it may need a wider --dtype",
                     position);
}

static bool apply_score(struct output *output, struct sequence *sequence, uint32_t position,
                        const struct output_result *result, double now, struct error *err)
{
    struct request *request = sequence->request;
    if (position <= request->output.scored)
        return true;
    struct event event =
        new_event(output, EVENT_SCORE, request, position, request->input.prompt[position], now);
    event.logprobs = result;
    if (!outbox_add(output->outbox, &event))
        return error_out_of_memory(err);
    request->output.scored = position;
    if (request->input.max_tokens == 0 && !request_is_scoring(request))
        roster_end_sequence(output->roster, sequence);
    return true;
}

static void detokenize_token(struct sequence *sequence, int32_t token)
{
    const struct request_input *input = &sequence->request->input;
    struct sequence_output *own = &sequence->output;
    for (uint32_t i = 0; i < input->kept_token_count; i++) {
        if (input->kept_tokens[i] == token) {
            detokenizer_push_shown(&own->detokenizer, token, &own->held_text);
            return;
        }
    }
    detokenizer_push(&own->detokenizer, token, &own->held_text);
}

/* Follows the held text from `start` on, and returns how many of its last bytes join the answer. */
static size_t follow_reasoning(struct sequence *sequence, size_t start, struct event *event)
{
    struct sequence_output *own = &sequence->output;
    const struct buffer *text = &own->held_text;
    uint32_t count = own->reasoning.token_count;
    thinking_budget_note_token(sequence, event->token);
    size_t answer_bytes =
        reasoning_tracker_feed(&own->reasoning, buffer_string(text) + start, text->length - start,
                               event->finish != FINISH_NONE);
    event->is_reasoning = own->reasoning.token_count > count;
    return answer_bytes;
}

/* Adds a token's text to what is held, and returns how much of that may leave. The event
 * finishes if the text completes a stop string. */
static size_t add_text(struct sequence *sequence, struct event *event)
{
    const struct request_input *input = &sequence->request->input;
    struct buffer *text = &sequence->output.held_text;
    size_t held = text->length;
    if (event->finish != FINISH_STOP || input->include_stop_text)
        detokenize_token(sequence, event->token);
    if (event->finish != FINISH_NONE)
        detokenizer_finish(&sequence->output.detokenizer, text);
    size_t answer_bytes = follow_reasoning(sequence, held, event);
    if (!input->stop_strings)
        return text->length;
    bool spares_reasoning = !input->reasoning.meets_stop_strings;
    if (spares_reasoning && sequence->output.reasoning.stage == REASONING_MAY_OPEN)
        return 0;
    size_t start = spares_reasoning ? text->length - answer_bytes : held;

    bool armed = sequence->output.generated.count >= input->min_tokens;
    struct stop_match match =
        stop_matcher_feed(input->stop_strings, sequence->output.stop_progress,
                          buffer_string(text) + start, text->length - start, armed);
    bool keeps_all = input->include_stop_text || (!match.found && event->finish != FINISH_NONE);
    if (match.found) {
        event->finish = FINISH_STOP;
        event->met_stop_string = true;
        event->stop_string = match.index;
    }
    return start + match.end - (keeps_all ? 0 : match.length);
}

/* Due once for each token. The reasons rank as in vLLM, and a stop string outranks them all. */
static enum finish_reason judge_token(struct sequence *sequence, int32_t token)
{
    const struct request_input *input = &sequence->request->input;
    struct sequence_output *own = &sequence->output;
    if (request_input_stops_at(input, token))
        return FINISH_STOP;
    if (own->generated.count == input->max_tokens)
        return FINISH_LENGTH;
    bool loops = repetition_follow(&input->repetition, own->repetition_runs, &own->generated);
    return loops && own->generated.count >= input->min_tokens ? FINISH_REPETITION : FINISH_NONE;
}

static bool apply_token(struct output *output, const struct step_part *part,
                        const struct output_result *result, struct part_exports exports, double now,
                        struct error *err)
{
    struct sequence *sequence = part->sequence;
    struct request *request = sequence->request;
    struct event event =
        new_event(output, EVENT_TOKEN, request, sequence_length(sequence), result->token, now);
    if (!token_list_append(&sequence->output.generated, result->token, err))
        return false;
    event.finish = judge_token(sequence, result->token);
    event.choice = sequence->choice;
    event.text_length = add_text(sequence, &event);
    event.text = buffer_string(&sequence->output.held_text);
    event.logprobs = request->input.sampling.top_logprobs == NO_LOGPROBS ? NULL : result;
    exports_take_token_experts(part, exports, &event);
    if (sequence->output.held_text.failed || !outbox_add(output->outbox, &event))
        return error_out_of_memory(err);
    buffer_drop_front(&sequence->output.held_text, event.text_length);

    if (request->output.generated_tokens++ == 0)
        request->output.first_token_at = now;
    output->generated_tokens++;
    sequence->output.finished = event.finish != FINISH_NONE;
    if (sequence->output.finished)
        roster_end_sequence(output->roster, sequence);
    return true;
}

/* `position` is that of the token which the result is about. */
static bool apply_result(struct output *output, const struct step_part *part, uint32_t position,
                         const struct output_result *result, struct part_exports exports,
                         double now, struct error *err)
{
    if (!check_result(output, part->sequence->request, result, position, err))
        return false;
    if (part->draws && position >= step_part_plain_end(part))
        return apply_token(output, part, result, exports, now, err);
    return apply_score(output, part->sequence, position, result, now, err);
}

static bool report_prompt_experts(struct output *output, const struct step_part *part,
                                  struct part_exports exports, double now, struct error *err)
{
    if (part->export_count == 0)
        return true;
    struct event event =
        new_event(output, EVENT_EXPERTS, part->sequence->request, 0, NO_TOKEN, now);
    return !exports_take_prompt_experts(part, exports, &event) ||
           outbox_add(output->outbox, &event) || error_out_of_memory(err);
}

static bool apply_results(struct output *output, struct step_part *part,
                          const struct output_result *results, struct part_exports exports,
                          double now, struct error *err)
{
    struct sequence *sequence = part->sequence;
    if (!report_prompt_experts(output, part, exports, now, err))
        return false;
    uint32_t count = part->output_count - part->draft_count - part->skipped;
    if (step_part_brings_token(part))
        count += MIN(results[step_part_first_draw(part)].accepted, part->draft_count);

    for (uint32_t i = 0; i < count && sequence->seat.state == SEQUENCE_RUNNING; i++) {
        uint32_t position = part->end - part->output_count + i + 1;
        if (!apply_result(output, part, position, &results[i], exports, now, err))
            return false;
        part->accepted += position > step_part_plain_end(part);
    }
    part->proven = count > 0;
    return true;
}

static bool apply_states(struct output *output, struct step_part *part, struct part_exports exports,
                         double now, struct error *err)
{
    struct request *request = part->sequence->request;
    struct event event = new_event(output, EVENT_VECTOR, request, part->end, NO_TOKEN, now);
    if (!exports_pool(part, exports, &event, err)) {
        if (err->code == ERROR_DEVICE)
            prefix_reuse_withdraw(output->roster->pool, &output->roster->limits.groups, request);
        return false;
    }
    if (event.export_count == 0)
        return true;
    event.finish = FINISH_STOP;
    if (!outbox_add(output->outbox, &event))
        return error_out_of_memory(err);
    request->output.first_token_at = now;
    part->sequence->output.finished = true;
    part->proven = true;
    roster_end_sequence(output->roster, part->sequence);
    return true;
}

void output_apply(struct output *output, struct step_part *part,
                  const struct output_result *results, const float *exports, double now)
{
    struct sequence *sequence = part->sequence;
    if (sequence->seat.state != SEQUENCE_RUNNING)
        return;
    struct part_exports own = {exports, output->roster->limits.export_width};
    struct error err;
    bool applied = sequence->request->input.pools
                       ? apply_states(output, part, own, now, &err)
                       : apply_results(output, part, results, own, now, &err);
    if (!applied)
        roster_fail_request(output->roster, sequence->request, &err);
    else if (part->proven)
        recovery_acquit(sequence);
}

static bool finish_empty(struct output *output, const struct request *request, double now)
{
    struct event event =
        new_event(output, EVENT_TOKEN, request, request->input.prompt_count, NO_TOKEN, now);
    event.finish = request_is_scoring(request) ? FINISH_ABORT : FINISH_LENGTH;
    bool added = true;
    for (; added && event.choice < request->input.choice_count; event.choice++)
        added = outbox_add(output->outbox, &event);
    return added;
}

static bool finish_aborted(struct output *output, struct sequence *sequence, double now)
{
    struct buffer *text = &sequence->output.held_text;
    detokenizer_finish(&sequence->output.detokenizer, text);
    struct event event =
        new_event(output, EVENT_TOKEN, sequence->request, sequence_length(sequence), NO_TOKEN, now);
    event.choice = sequence->choice;
    event.finish = FINISH_ABORT;
    event.text = buffer_string(text);
    event.text_length = text->length;
    return !text->failed && outbox_add(output->outbox, &event);
}

static bool finish_unfinished(struct output *output, struct request *request, double now)
{
    for (uint32_t choice = 0; choice < request->sequence_count; choice++) {
        struct sequence *sequence = &request->sequences[choice];
        if (!sequence->output.finished && !finish_aborted(output, sequence, now))
            return false;
    }
    return true;
}

void output_finish_rest(struct output *output, struct request *request, double now)
{
    if (request->input.pools) {
        if (!request->sequences[0].output.finished)
            error_write(&request->error, ERROR_UNAVAILABLE, "the request was aborted");
        return;
    }
    bool finished = request->input.max_tokens == 0 ? finish_empty(output, request, now)
                                                   : finish_unfinished(output, request, now);
    if (!finished)
        (void)error_out_of_memory(&request->error);
}
