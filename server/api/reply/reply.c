#include "server/api/reply/reply.h"

#include "runtime/text/reply/reply_parser.h"
#include "server/api/reply/divider.h"
#include "server/api/reply/routed_experts.h"

enum {
    MAX_HELD_MEBIBYTES = 256,    /* For one reply: what it has gathered or has not yet sent. */
    MAX_UNPARSED_MEBIBYTES = 16, /* Its parsers keep up to three copies of that. */
    SPILL_STEP_BYTES = 256 << 10,
};

struct prompt_progress {
    struct prompt *prompt;
    struct answer scores; /* Its parts are the openings of the prompt's answers. */
    uint32_t begun_answers;
    bool started;
};

struct reply_maker {
    struct reply reply; /* First, so that the one leads to the other. */
    struct prompt_progress *prompts;
    struct divider *dividers;
    size_t gathered_bytes;  /* Of answers and scores. */
    size_t uncounted_bytes; /* Among those. */
    size_t spelt_bytes;     /* Of the prompts' echoes and ids, which the body bounds. */
    size_t unparsed_bytes;
    uint64_t weights; /* The last that the fingerprint names. */
    bool has_used_weights;

    struct spill_file *file;
    size_t spill_at;      /* In gathered bytes. */
    size_t parts_spilled; /* In the round that is under way. */
};

static bool allocate_answers(struct reply_maker *maker, struct generation_request *request)
{
    struct reply *reply = &maker->reply;
    size_t count = request->prompt_count * request->spec.choice_count;
    maker->prompts = calloc(request->prompt_count, sizeof *maker->prompts);
    maker->dividers = calloc(count, sizeof *maker->dividers);
    reply->answers = calloc(count, sizeof *reply->answers);
    if (!maker->prompts || !maker->dividers || !reply->answers)
        return false;

    reply->answer_count = count;
    for (uint32_t i = 0; i < count; i++) {
        size_t prompt = i / request->spec.choice_count;
        reply->answers[i] = (struct answer){
            .prompt = prompt, .index = i, .openings = maker->prompts[prompt].scores.parts};
        maker->dividers[i] = (struct divider){.reply = reply, .answer = &reply->answers[i]};
    }
    for (size_t i = 0; i < request->prompt_count; i++) {
        maker->prompts[i].prompt = &request->prompts[i];
        maker->prompts[i].scores.prompt = i;
        maker->spelt_bytes += prompt_spelt_bytes(&request->prompts[i]);
        reply->usage.prompt_tokens +=
            request->prompts[i].tokens.count + request->prompts[i].unread_tokens;
    }
    return true;
}

const char *reply_model_name(const struct reply *reply)
{
    const struct adapter *adapter = reply->request->adapter;
    return adapter ? adapter->name : served_name(reply->model->config, 0);
}

struct fingerprint reply_fingerprint(const struct reply *reply, uint64_t weights)
{
    const struct adapter *adapter = reply->request->adapter;
    uint64_t adapted = weights ^ (adapter ? digest_beginning(&adapter->digest) : 0);
    return served_model_fingerprint(reply->model, adapted);
}

static bool name_weights(struct reply_maker *maker, uint64_t weights, struct error *err)
{
    struct buffer *fingerprint = &maker->reply.fingerprint;
    if (maker->has_used_weights)
        buffer_append_byte(fingerprint, '+');
    else
        buffer_truncate(fingerprint, 0);
    buffer_append_string(fingerprint, reply_fingerprint(&maker->reply, weights).text);
    maker->weights = weights;
    return buffer_check(fingerprint, err);
}

static bool follow_weights(struct reply_maker *maker, const struct event *event, struct error *err)
{
    if (event->token == NO_TOKEN && event->kind != EVENT_VECTOR)
        return true;
    if (event->weights != maker->weights) {
        if (maker->has_used_weights && maker->reply.request->format->compares_prompts)
            return error_set(err, ERROR_UNAVAILABLE,
                             "the weights were replaced while the texts were being compared; send "
                             "the request again");
        if (!name_weights(maker, event->weights, err))
            return false;
        maker->reply.fingerprint_changes++;
    }
    maker->has_used_weights = true;
    return true;
}

struct reply *reply_new(const struct served_model *model, struct generation_request *request,
                        const char *id, struct buffer *out, struct error *err)
{
    const struct wire_format *format = request->format;
    struct reply_maker *maker = calloc(1, sizeof *maker);
    if (maker) {
        maker->reply = (struct reply){.model = model, .request = request, .id = id};
        maker->spill_at = request->stream ? SIZE_MAX : REPLY_SPILL_BYTES;
        if (allocate_answers(maker, request) && name_weights(maker, request->weights, err) &&
            (!format->begin || format->begin(&maker->reply, out)) && !out->failed)
            return &maker->reply;
        reply_free(&maker->reply);
    }
    error_out_of_memory(err);
    return NULL;
}

/* These two go around each change to an answer. */
static void subtract_from_totals(struct reply_maker *maker, const struct answer *answer)
{
    maker->gathered_bytes -= answer_held_bytes(answer);
    maker->uncounted_bytes -= answer_uncounted_bytes(answer);
}

static void add_to_totals(struct reply_maker *maker, const struct answer *answer)
{
    maker->gathered_bytes += answer_held_bytes(answer);
    maker->uncounted_bytes += answer_uncounted_bytes(answer);
}

void reply_free(struct reply *reply)
{
    if (!reply)
        return;
    struct reply_maker *maker = (struct reply_maker *)reply;
    for (size_t i = 0; maker->prompts && i < reply->request->prompt_count; i++)
        answer_release(&maker->prompts[i].scores);
    for (size_t i = 0; i < reply->answer_count; i++) {
        answer_release(&reply->answers[i]);
        reply_parser_free(maker->dividers[i].parser);
    }
    spill_file_let_go(maker->file);
    buffer_release(&reply->fingerprint);
    free(maker->prompts);
    free(maker->dividers);
    free(reply->answers);
    free(maker);
}

static bool add_token(struct reply_maker *maker, struct divider *divider, const struct event *event,
                      struct error *err)
{
    struct answer *answer = divider->answer;
    subtract_from_totals(maker, answer);
    maker->unparsed_bytes -= reply_parser_held_bytes(divider->parser);
    bool has_span = event->token != NO_TOKEN && maker->reply.model->config->enable_admin_routes;
    if (!divider_feed(divider, event, err) ||
        (has_span && !answer_count_token(answer, event->weights, err)))
        return false;

    routed_experts_gather(answer, &maker->reply.model->description->experts, event);
    answer->finish = event->finish;
    answer->stop_token =
        event->finish == FINISH_STOP && !event->met_stop_string ? event->token : NO_TOKEN;
    if (event->met_stop_string)
        answer->stop_string = &maker->reply.request->stop_strings[event->stop_string];
    if (event->finish != FINISH_NONE)
        divider_close(divider);
    maker->unparsed_bytes += reply_parser_held_bytes(divider->parser);
    if (event->token != NO_TOKEN)
        maker->reply.usage.completion_tokens++;
    maker->reply.usage.reasoning_tokens += event->is_reasoning;
    bool is_hidden = event->is_reasoning && maker->reply.request->hides_reasoning;
    reply_emit(&maker->reply, &(struct reply_item){REPLY_TOKEN, answer,
                                                   .token = is_hidden ? NO_TOKEN : event->token,
                                                   .logprobs = is_hidden ? NULL : event->logprobs});
    add_to_totals(maker, answer);
    return answer_check(answer, err);
}

/* With its first token, a stream writes all that an answer repeats of its prompt but the experts.
 */
static bool add_first_token(struct reply_maker *maker, struct divider *divider,
                            const struct event *event, struct error *err)
{
    const struct generation_request *request = maker->reply.request;
    struct prompt_progress *progress = &maker->prompts[divider->answer->prompt];
    divider->started = true;
    divider->answer->experts = progress->scores.experts;
    divider->answer->experts.is_whole =
        event->token != NO_TOKEN || (event->finish == FINISH_LENGTH && request->spec.score_prompt);
    if (!add_token(maker, divider, event, err))
        return false;
    if (++progress->begun_answers == request->spec.choice_count && request->stream) {
        maker->spelt_bytes -= prompt_spelt_bytes(progress->prompt);
        prompt_release(progress->prompt);
        subtract_from_totals(maker, &progress->scores);
        answer_release_but_experts(&progress->scores);
        add_to_totals(maker, &progress->scores);
    }
    return true;
}

static bool add_score(struct reply_maker *maker, size_t prompt, uint32_t position,
                      const struct output_result *logprobs, struct error *err)
{
    struct answer *scores = &maker->prompts[prompt].scores;
    int32_t token = maker->reply.request->prompts[prompt].tokens.ids[position];
    subtract_from_totals(maker, scores);
    reply_emit(&maker->reply,
               &(struct reply_item){REPLY_SCORE, scores, .token = token, .logprobs = logprobs});
    add_to_totals(maker, scores);
    return answer_check(scores, err);
}

static bool add_prompt_experts(struct reply_maker *maker, size_t prompt, const struct event *event,
                               struct error *err)
{
    struct answer *scores = &maker->prompts[prompt].scores;
    subtract_from_totals(maker, scores);
    routed_experts_gather(scores, &maker->reply.model->description->experts, event);
    add_to_totals(maker, scores);
    return answer_check(scores, err);
}

static bool add_vector(struct reply_maker *maker, size_t prompt, const struct event *event,
                       struct error *err)
{
    struct answer *answer = &maker->reply.answers[prompt];
    reply_emit(&maker->reply, &(struct reply_item){REPLY_VECTOR, answer, .vector = event->exports});
    add_to_totals(maker, answer);
    return answer_check(answer, err);
}

static bool add_event(struct reply_maker *maker, size_t prompt, const struct event *event,
                      struct error *err)
{
    const struct request_spec *spec = &maker->reply.request->spec;
    if (!follow_weights(maker, event, err))
        return false;
    if (!maker->prompts[prompt].started) {
        maker->prompts[prompt].started = true;
        maker->reply.usage.cached_tokens += event->cached_tokens;
        if (spec->score_prompt && !add_score(maker, prompt, 0, NULL, err))
            return false;
    }
    if (event->kind == EVENT_SCORE)
        return add_score(maker, prompt, event->position, event->logprobs, err);
    if (event->kind == EVENT_EXPERTS)
        return add_prompt_experts(maker, prompt, event, err);
    if (event->kind == EVENT_VECTOR)
        return add_vector(maker, prompt, event, err);
    struct divider *divider = &maker->dividers[prompt * spec->choice_count + event->choice];
    return divider->started ? add_token(maker, divider, event, err)
                            : add_first_token(maker, divider, event, err);
}

bool reply_add(struct reply *reply, size_t prompt, const struct event *event, struct rope *out,
               struct error *err)
{
    struct reply_maker *maker = (struct reply_maker *)reply;
    size_t length_before = out ? rope_length(out) : 0;
    reply->output = out;
    if (add_event(maker, prompt, event, err))
        return true;
    if (out)
        rope_truncate(out, length_before);
    return false;
}

void reply_end(struct reply *reply, struct rope *out)
{
    reply->output = out;
    reply->request->format->end(reply, &out->bytes);
}

bool reply_needs_spilling(const struct reply *reply)
{
    const struct reply_maker *maker = (const struct reply_maker *)reply;
    return maker->gathered_bytes > maker->spill_at;
}

/* Those of the answers, and then those of the prompts' scores. NULL after the last. */
static struct answer_part *next_part_to_spill(const struct reply_maker *maker)
{
    const struct reply *reply = &maker->reply;
    size_t answer = maker->parts_spilled / ANSWER_MAX_PARTS;
    size_t part = maker->parts_spilled % ANSWER_MAX_PARTS;
    if (answer < reply->answer_count)
        return &reply->answers[answer].parts[part];
    size_t prompt = answer - reply->answer_count;
    return prompt < reply->request->prompt_count ? &maker->prompts[prompt].scores.parts[part]
                                                 : NULL;
}

bool reply_spill(struct reply *reply, struct error *err)
{
    struct reply_maker *maker = (struct reply_maker *)reply;
    struct answer_part *part = next_part_to_spill(maker);
    if (!part) {
        maker->parts_spilled = 0;
        maker->spill_at = maker->gathered_bytes + REPLY_SPILL_BYTES;
        return true;
    }
    if (!maker->file)
        maker->file = spill_file_new(err);
    if (!maker->file ||
        !rope_spill(&part->recent, SPILL_STEP_BYTES, maker->file, &part->spilled, err)) {
        maker->spill_at = SIZE_MAX;
        return false;
    }
    if (rope_length(&part->recent) == 0) {
        rope_release(&part->recent);
        maker->parts_spilled++;
    }
    return true;
}

size_t reply_held_bytes(const struct reply *reply)
{
    const struct reply_maker *maker = (const struct reply_maker *)reply;
    return maker->gathered_bytes + maker->spelt_bytes;
}

bool reply_check_size(const struct reply *reply, size_t unsent_bytes, struct api_error *failure)
{
    const struct reply_maker *maker = (const struct reply_maker *)reply;
    size_t counted_bytes = maker->gathered_bytes - maker->uncounted_bytes + unsent_bytes;
    if (counted_bytes > (size_t)MAX_HELD_MEBIBYTES << 20 && reply->request->format->pools)
        return api_error_invalid(failure, NULL,
                                 "the reply would take more than %d MiB; send fewer texts at once, "
                                 "or ask for base64",
                                 MAX_HELD_MEBIBYTES);
    if (counted_bytes > (size_t)MAX_HELD_MEBIBYTES << 20)
        return api_error_invalid(failure, NULL,
                                 "more than %d MiB of the reply would wait to be sent; stream it "
                                 "and read it as it comes, or ask for fewer choices or "
                                 "log-probabilities",
                                 MAX_HELD_MEBIBYTES);
    if (maker->unparsed_bytes > (size_t)MAX_UNPARSED_MEBIBYTES << 20)
        return api_error_invalid(failure, NULL,
                                 "the reply's unfinished tool calls take more than %d MiB; ask for "
                                 "fewer choices or tokens",
                                 MAX_UNPARSED_MEBIBYTES);
    return true;
}
