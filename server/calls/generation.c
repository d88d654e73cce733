/* The engine's events join the generation's backlog, and are written from there as fast as the loop
 * can spare the time and the client takes the bytes. A long backlog pauses the engine's requests.
 */
#include "server/calls/generation.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "runtime/engine/request/event_log.h"
#include "server/calls/ending.h"

enum {
    FULL_STREAM_BYTES = 256 << 10, /* With so much unsent, a stream is given no more. */
    /* The backlog that pauses a request: behind a full stream, and behind the loop alone. */
    SLOW_CLIENT_BACKLOG_BYTES = 128 << 10,
    BUSY_LOOP_BACKLOG_BYTES = 4 << 20,
    KEPT_BACKLOG_BYTES = 16 << 10,
};

/* One prompt, which is one request to the engine. */
struct submission {
    struct generation *generation;
    struct request *request; /* NULL unless the engine has it. */
    size_t prompt_length;
};

struct generation {
    struct job job;
    struct call *call;
    struct generation_request *request;
    struct api_error failure; /* Of reading, or the engine's, which waits behind the backlog. */
    bool is_read;
    bool is_aborted;

    struct reply *reply;
    struct buffer opening; /* Of a stream, until every prompt is submitted. */
    struct submission *submissions;
    size_t submission_count;
    size_t open_count;
    double *last_token_times; /* For each choice. */
    bool had_token;
    uint64_t token_count;

    struct event_log backlog;
    bool paused;
    struct turn turn;
    double worked_until;
    double seconds_worked; /* Since its last rest. */
};

/* Leaves the request and the reply. */
static void generation_free(struct generation *generation)
{
    struct call *call = generation->call;
    if (generation->reply) {
        call->usage = generation->reply->usage;
        call->usage.completion_tokens = generation->token_count; /* Also those never written. */
        if (generation->had_token)
            call->tenant->prompt_tokens += call->usage.prompt_tokens;
        call->tenant->completion_tokens += call->usage.completion_tokens;
    }
    turn_line_leave(&call->service->turns, &generation->turn);
    event_log_release(&generation->backlog);
    buffer_release(&generation->opening);
    free(generation->submissions);
    free(generation->last_token_times);
    free(generation);
}

static void ask_for_turn(struct generation *generation)
{
    turn_line_join(&generation->call->service->turns, &generation->turn);
}

static void cancel_prompts(const struct generation *generation)
{
    for (size_t i = 0; i < generation->submission_count; i++) {
        if (generation->submissions[i].request)
            engine_cancel(generation->call->service->engine, generation->submissions[i].request);
    }
}

static void abandon(void *task)
{
    struct generation *generation = task;
    generation->job.cancelled = true;
    cancel_prompts(generation);
    if (generation->is_read)
        ask_for_turn(generation);
}

static void read_request(struct job *job)
{
    struct generation *generation = (struct generation *)job;
    const struct call *call = generation->call;
    generation->request =
        generation_request_parse(call->service->model, call->format, call->body.data,
                                 call->body.length, &generation->failure);
}

static bool take_salt_from_header(const struct call *call, struct generation_request *request,
                                  struct api_error *failure)
{
    const char *name = call->format->salt_header;
    const char *salt = name ? http_header(call->exchange, name) : NULL;
    if (!salt || request->salt.length > 0)
        return true;
    return generation_request_set_salt(request, name, salt, strlen(salt), failure);
}

static bool complete_spec(const struct call *call, struct generation_request *request,
                          struct error *err)
{
    struct request_spec *spec = &request->spec;
    if (!request->has_seed) {
        uint64_t random;
        if (uv_random(NULL, NULL, &random, sizeof random, 0, NULL) != 0)
            return error_set(err, ERROR_SYSTEM, "cannot draw a seed");
        generation_request_draw_seed(request, random);
    }
    request->weights = call->service->weights;
    spec->client = call->tenant->number;
    size_t key_length = tenant_has_key(call->tenant) ? sizeof call->key.bytes : 0;
    return reuse_scope_choose(call->service->config, (const char *)call->key.bytes, key_length,
                              request->salt.data, request->salt.length, &spec->scope, err);
}

static bool submit_prompt(struct generation *generation, size_t index, struct error *err)
{
    struct generation_request *request = generation->request;
    struct prompt *prompt = &request->prompts[index];
    struct submission *submission = &generation->submissions[index];
    *submission = (struct submission){generation, .prompt_length = prompt->tokens.count};

    struct request_spec spec = generation_request_spec(request, index);
    spec.owner = submission;
    submission->request = engine_submit(generation->call->service->engine, &spec, err);
    if (!submission->request)
        return false;
    if (generation->paused)
        engine_set_paused(generation->call->service->engine, submission->request, true);
    if (generation->is_aborted)
        engine_abort(generation->call->service->engine, submission->request);
    generation->submission_count++;
    generation->open_count++;
    if (!request->spec.score_prompt)
        token_list_release(&prompt->tokens);
    return true;
}

static bool prepare(struct generation *generation, struct error *err)
{
    struct call *call = generation->call;
    struct generation_request *request = generation->request;
    if (!complete_spec(call, request, err) ||
        !call_name_ignored_fields(call, request->ignores, err))
        return false;
    generation->submissions = calloc(request->prompt_count, sizeof *generation->submissions);
    generation->last_token_times =
        calloc(request->prompt_count * request->spec.choice_count, sizeof(double));
    generation->reply =
        reply_new(call->service->model, request, call->id, &generation->opening, err);
    if (!generation->submissions || !generation->last_token_times || !generation->reply)
        return error_out_of_memory(err);
    return true;
}

static bool is_submitted(const struct generation *generation)
{
    return generation->submission_count == generation->request->prompt_count;
}

/* A stream begins only after the last, so that a full queue is still a status. */
static void submit_next(struct generation *generation)
{
    struct call *call = generation->call;
    if (api_error_is_set(&generation->failure) ||
        !submit_prompt(generation, generation->submission_count, &generation->failure.error)) {
        call_fail(call, &generation->failure);
    } else if (is_submitted(generation) && generation->request->stream) {
        call_begin_stream(call, generation->reply, &generation->opening);
        buffer_release(&generation->opening);
    }
}

static bool hold_reply(const struct generation *generation, struct api_error *failure)
{
    struct call *call = generation->call;
    size_t unsent = call->stream ? http_stream_unsent(call->exchange) : 0;
    return reply_check_size(generation->reply, unsent, failure) &&
           call_hold_reply(call, reply_held_bytes(generation->reply) + unsent, failure);
}

static size_t prompt_of(const struct event *event)
{
    const struct submission *submission = event->owner;
    return (size_t)(submission - submission->generation->submissions);
}

static void pass_on(struct generation *generation, const struct event *event)
{
    struct call *call = generation->call;
    struct rope *out = call->stream ? http_stream_output(call->exchange) : NULL;
    struct api_error failure = {0};
    if (!reply_add(generation->reply, prompt_of(event), event, out, &failure.error) ||
        !hold_reply(generation, &failure))
        call_fail(call, &failure);
    else if (out)
        http_stream_flush(call->exchange);
}

static void spill_a_little(const struct generation *generation)
{
    struct error err;
    if (!reply_spill(generation->reply, &err))
        log_warning("the large reply to request %s stays in memory: %s", generation->call->id,
                    err.message);
}

static bool stream_is_full(const struct call *call)
{
    return call->stream && http_stream_unsent(call->exchange) >= FULL_STREAM_BYTES;
}

static void on_stream_emptied(void *owner)
{
    const struct call *call = owner;
    if (call->stream)
        ask_for_turn(call->task);
}

/* Submits a prompt, spills a little or writes an event. False if there is nothing to do for now. */
static bool take_step(struct generation *generation)
{
    struct call *call = generation->call;
    struct event event;
    if (!call_awaits_reply(call))
        return false;
    if (!is_submitted(generation)) {
        submit_next(generation);
    } else if (event_log_is_empty(&generation->backlog)) {
        if (api_error_is_set(&generation->failure))
            call_fail(call, &generation->failure);
        return false;
    } else if (stream_is_full(call)) {
        http_stream_await_empty(call->exchange, on_stream_emptied);
        return false;
    } else if (reply_needs_spilling(generation->reply)) {
        spill_a_little(generation);
    } else if (event_log_take(&generation->backlog, &event)) {
        pass_on(generation, &event);
    }
    return true;
}

/* The time adds up over calls that follow closely on each other, as those for one step's events. */
static void work_for_a_turn(struct generation *generation)
{
    double now = clock_now();
    if (now - generation->worked_until > TURN_SECONDS)
        generation->seconds_worked = 0;
    generation->worked_until = now;
    while (!generation->turn.in_line && take_step(generation)) {
        now = clock_now();
        generation->seconds_worked += now - generation->worked_until;
        generation->worked_until = now;
        if (generation->seconds_worked >= TURN_SECONDS) {
            generation->seconds_worked = 0;
            ask_for_turn(generation);
        }
    }
}

/* Once paused, it stays so until the whole backlog is written. */
static void pace_engine(struct generation *generation)
{
    const struct call *call = generation->call;
    size_t limit = stream_is_full(call) ? SLOW_CLIENT_BACKLOG_BYTES : BUSY_LOOP_BACKLOG_BYTES;
    bool paused = generation->backlog.length > (generation->paused ? 0 : limit);
    if (paused == generation->paused)
        return;
    generation->paused = paused;
    for (size_t i = 0; i < generation->submission_count; i++) {
        if (generation->submissions[i].request)
            engine_set_paused(call->service->engine, generation->submissions[i].request, paused);
    }
}

static bool is_over(const struct generation *generation)
{
    if (generation->open_count > 0)
        return false;
    return !call_awaits_reply(generation->call) ||
           (is_submitted(generation) && event_log_is_empty(&generation->backlog) &&
            !api_error_is_set(&generation->failure));
}

/* It may free the generation. */
static void advance(void *task)
{
    struct generation *generation = task;
    struct call *call = generation->call;
    work_for_a_turn(generation);
    if (is_over(generation)) {
        struct generation_request *request = generation->request;
        struct reply *reply = generation->reply;
        generation_free(generation);
        ending_start(call, request, reply);
    } else if (call_awaits_reply(call)) {
        event_log_trim(&generation->backlog, KEPT_BACKLOG_BYTES);
        pace_engine(generation);
    }
}

static void on_request_read(struct job *job)
{
    struct generation *generation = (struct generation *)job;
    struct call *call = generation->call;
    generation->is_read = true;
    call_release_body(call);
    if (call_awaits_reply(call) &&
        (!generation->request ||
         !take_salt_from_header(call, generation->request, &generation->failure) ||
         !prepare(generation, &generation->failure.error)))
        call_fail(call, &generation->failure);
    advance(generation);
}

void generation_start(struct call *call)
{
    struct generation *generation = calloc(1, sizeof *generation);
    if (!generation) {
        call_refuse(call, ERROR_MEMORY, "out of memory");
        return;
    }
    generation->job = (struct job){.work = read_request, .finish = on_request_read};
    generation->turn = (struct turn){.take = advance, .task = generation};
    generation->call = call;
    call->task = generation;
    call->abandon = abandon;
    job_pool_add(&call->service->jobs, call->tenant, &generation->job);
}

static struct generation *generation_of(const struct call *call)
{
    return call->abandon == abandon ? call->task : NULL;
}

/* One that is partly submitted has a turn coming, which takes it on from here. */
void generation_complete_submissions(struct service *service)
{
    struct call *call;
    LIST_FOREACH (call, &service->calls, link) {
        struct generation *generation = generation_of(call);
        if (!generation || generation->submission_count == 0)
            continue;
        while (call_awaits_reply(call) && !is_submitted(generation))
            submit_next(generation);
    }
}

static bool is_computed(const struct generation *generation)
{
    return generation->submission_count > 0 && is_submitted(generation) &&
           generation->open_count == 0;
}

void generation_refuse_uncomputed(struct service *service, const char *message)
{
    struct call *call;
    LIST_FOREACH (call, &service->calls, link) {
        const struct generation *generation = generation_of(call);
        if (generation && !is_computed(generation))
            call_refuse(call, ERROR_UNAVAILABLE, message);
    }
}

static bool is_named(const struct generation *generation, const json_t *ids)
{
    const struct call *call = generation->call;
    const struct generation_request *request = generation->is_read ? generation->request : NULL;
    return json_object_get(ids, call->id) || json_object_get(ids, call_request_id(call)) ||
           (request && json_object_get(ids, request->own_id.data));
}

static void abort_one(struct generation *generation)
{
    struct call *call = generation->call;
    generation->is_aborted = true;
    if (!call->format->spells_abort) {
        call_refuse(call, ERROR_UNAVAILABLE, "an administrator aborted the request");
        return;
    }
    for (size_t i = 0; i < generation->submission_count; i++) {
        if (generation->submissions[i].request)
            engine_abort(call->service->engine, generation->submissions[i].request);
    }
}

size_t generation_abort(struct service *service, const json_t *ids)
{
    size_t count = 0;
    struct call *call;
    LIST_FOREACH (call, &service->calls, link) {
        struct generation *generation = generation_of(call);
        if (generation && !generation->is_aborted && call_awaits_reply(call) &&
            (!ids || is_named(generation, ids))) {
            abort_one(generation);
            count++;
        }
    }
    return count;
}

void generation_note_adapters(const struct service *service, struct adapter_use *use)
{
    const struct call *call;
    LIST_FOREACH (call, &service->calls, link) {
        const struct generation *generation = generation_of(call);
        if (generation && generation->open_count > 0 && generation->request->adapter)
            adapter_use_note(use, generation->request->adapter->name, generation->had_token);
    }
}

static void measure_token(struct generation *generation, const struct event *event)
{
    struct request_metrics *metrics = &generation->call->service->metrics;
    size_t choice = prompt_of(event) * generation->request->spec.choice_count + event->choice;
    double *last = &generation->last_token_times[choice];
    if (*last > 0)
        request_metrics_observe(metrics, METRIC_INTER_TOKEN_TIME, event->time - *last);
    *last = event->time;
    generation->had_token = true;
    generation->token_count += event->token != NO_TOKEN && call_awaits_reply(generation->call);
    if (event->finish != FINISH_NONE)
        metrics->finished[event->finish]++;
}

static void close_submission(struct submission *submission, const struct request_outcome *outcome)
{
    struct generation *generation = submission->generation;
    struct call *call = generation->call;
    submission->request = NULL;
    generation->open_count--;
    request_metrics_record(&call->service->metrics, outcome, call->started_at,
                           submission->prompt_length);
    if (outcome->error.code != ERROR_NONE && !api_error_is_set(&generation->failure)) {
        generation->failure.error = outcome->error;
        cancel_prompts(generation);
    }
}

void generation_take_event(const struct event *event)
{
    struct submission *submission = event->owner;
    struct generation *generation = submission->generation;
    struct call *call = generation->call;
    if (event->kind == EVENT_TOKEN || event->kind == EVENT_VECTOR)
        measure_token(generation, event);
    if (event->kind == EVENT_DONE)
        close_submission(submission, event->outcome);
    else if (call_awaits_reply(call) && !event_log_add(&generation->backlog, event))
        call_refuse(call, ERROR_MEMORY, "out of memory");
    advance(generation);
}

void generation_forget_all(struct service *service)
{
    while (!LIST_EMPTY(&service->calls)) {
        struct call *call = LIST_FIRST(&service->calls);
        struct generation *generation = call->task;
        struct generation_request *request = generation->request;
        struct reply *reply = generation->reply;
        generation_free(generation);
        reply_free(reply);
        generation_request_free(request);
        call_end_task(call);
    }
}
