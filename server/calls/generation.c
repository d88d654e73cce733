#include "server/calls/generation.h"

#include <stdlib.h>
#include <string.h>

#include "server/api/reply.h"

/* Drawn seeds stay below 2^53, so that JavaScript keeps them. */
#define DRAWN_SEED_MASK ((UINT64_C(1) << 53) - 1)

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
    struct api_error failure; /* Of reading. */

    struct reply *reply;
    struct submission *submissions;
    size_t submission_count;
    size_t open_count;
    double *last_token_times; /* For each choice. */
    bool had_token;
};

static void generation_free(struct generation *generation)
{
    struct call *call = generation->call;
    if (generation->reply) {
        call->usage = generation->reply->usage;
        if (generation->had_token)
            call->tenant->prompt_tokens += call->usage.prompt_tokens;
        call->tenant->completion_tokens += call->usage.completion_tokens;
    }
    reply_free(generation->reply);
    generation_request_free(generation->request);
    free(generation->submissions);
    free(generation->last_token_times);
    free(generation);
    call_end_task(call);
}

static void abandon(void *task)
{
    struct generation *generation = task;
    generation->job.cancelled = true;
    for (size_t i = 0; i < generation->submission_count; i++) {
        if (generation->submissions[i].request)
            engine_cancel(generation->call->service->engine, generation->submissions[i].request);
    }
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
        if (uv_random(NULL, NULL, &spec->sampling.seed, sizeof spec->sampling.seed, 0, NULL) != 0)
            return error_set(err, ERROR_SYSTEM, "cannot draw a seed");
        spec->sampling.seed &= DRAWN_SEED_MASK;
    }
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
    generation->submission_count++;
    generation->open_count++;
    if (!generation_request_repeats_tokens(request))
        token_list_release(&prompt->tokens);
    return true;
}

static bool submit(struct generation *generation, struct buffer *opening, struct error *err)
{
    struct call *call = generation->call;
    struct generation_request *request = generation->request;
    if (!complete_spec(call, request, err))
        return false;
    generation->submissions = calloc(request->prompt_count, sizeof *generation->submissions);
    generation->last_token_times =
        calloc(request->prompt_count * request->spec.choice_count, sizeof(double));
    generation->reply = reply_new(call->service->model, request, call->id, opening, err);
    if (!generation->submissions || !generation->last_token_times || !generation->reply)
        return error_out_of_memory(err);
    for (size_t i = 0; i < request->prompt_count; i++) {
        if (!submit_prompt(generation, i, err))
            return false;
    }
    return true;
}

static void on_request_read(struct job *job)
{
    struct generation *generation = (struct generation *)job;
    struct call *call = generation->call;
    call_release_body(call);
    if (call_awaits_reply(call)) {
        SCOPED_BUFFER opening = {0};
        if (!generation->request ||
            !take_salt_from_header(call, generation->request, &generation->failure) ||
            !submit(generation, &opening, &generation->failure.error))
            call_fail(call, &generation->failure);
        else if (generation->request->stream)
            call_begin_stream(call, generation->reply, &opening);
    }
    if (generation->open_count == 0)
        generation_free(generation);
}

void generation_start(struct call *call)
{
    struct generation *generation = calloc(1, sizeof *generation);
    if (!generation) {
        call_refuse(call, ERROR_MEMORY, "out of memory");
        return;
    }
    generation->job = (struct job){.work = read_request, .finish = on_request_read};
    generation->call = call;
    call->task = generation;
    call->abandon = abandon;
    job_pool_add(&call->service->jobs, call->tenant, &generation->job);
}

static void measure_token(struct generation *generation, size_t prompt, const struct event *event)
{
    struct request_metrics *metrics = &generation->call->service->metrics;
    size_t choice = prompt * generation->request->spec.choice_count + event->choice;
    double *last = &generation->last_token_times[choice];
    if (*last > 0)
        request_metrics_observe(metrics, METRIC_INTER_TOKEN_TIME, event->time - *last);
    *last = event->time;
    generation->had_token = true;
    if (event->finish != FINISH_NONE)
        metrics->finished[event->finish]++;
}

/* The engine waits for no client, so even a stream that is being read can fall far behind. */
static bool hold_reply(const struct generation *generation, struct api_error *failure)
{
    struct call *call = generation->call;
    size_t length = reply_held_bytes(generation->reply);
    if (call->stream)
        length += http_stream_unsent(call->exchange);
    return reply_check_size(length, failure) && call_hold_reply(call, length, failure);
}

static void pass_on(struct generation *generation, size_t prompt, const struct event *event)
{
    struct call *call = generation->call;
    struct buffer *out = call->stream ? http_stream_buffer(call->exchange) : NULL;
    struct api_error failure = {0};
    if (!reply_add(generation->reply, prompt, event, out, &failure.error) ||
        !hold_reply(generation, &failure))
        call_fail(call, &failure);
    else if (out)
        http_stream_flush(call->exchange);
}

static void finish_reply(struct generation *generation)
{
    struct call *call = generation->call;
    if (call->stream) {
        reply_end(generation->reply, http_stream_buffer(call->exchange));
        call_end_stream(call);
    } else {
        SCOPED_BUFFER body = {0};
        reply_end(generation->reply, &body);
        call_reply_json(call, &body);
    }
}

static void close_submission(struct generation *generation, size_t prompt,
                             const struct request_outcome *outcome)
{
    struct call *call = generation->call;
    generation->submissions[prompt].request = NULL;
    request_metrics_record(&call->service->metrics, outcome, call->started_at,
                           generation->submissions[prompt].prompt_length);
    if (outcome->error.code != ERROR_NONE)
        call_fail(call, &(struct api_error){.error = outcome->error});
    if (--generation->open_count > 0)
        return;
    if (call_awaits_reply(call))
        finish_reply(generation);
    generation_free(generation);
}

void generation_take_event(const struct event *event)
{
    struct submission *submission = event->owner;
    struct generation *generation = submission->generation;
    size_t prompt = (size_t)(submission - generation->submissions);
    if (event->kind == EVENT_TOKEN)
        measure_token(generation, prompt, event);
    if (event->kind == EVENT_DONE)
        close_submission(generation, prompt, event->outcome);
    else if (call_awaits_reply(generation->call))
        pass_on(generation, prompt, event);
}

void generation_forget_all(struct service *service)
{
    while (!LIST_EMPTY(&service->calls))
        generation_free(LIST_FIRST(&service->calls)->task);
}
