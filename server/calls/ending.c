#include "server/calls/ending.h"

#include <stdlib.h>

#include "server/http/disposal.h"

enum {
    MOST_BYTES_ON_THE_LOOP = 1 << 20
};

struct ending {
    struct job job;
    struct call *call;
    struct generation_request *request;
    struct reply *reply;
    atomic_bool wants_body;
    struct rope body;
};

static void write_and_free(struct job *job)
{
    struct ending *ending = (struct ending *)job;
    if (ending->wants_body)
        reply_end(ending->reply, &ending->body);
    reply_free(ending->reply);
    generation_request_free(ending->request);
}

static void send_body(struct ending *ending)
{
    call_reply_json(ending->call, &ending->body);
    disposal_release(ending->call->service->jobs.loop, &ending->body); /* If it was not sent. */
    call_end_task(ending->call);
}

static void finish_job(struct job *job)
{
    send_body((struct ending *)job);
    free(job);
}

/* The job is not cancelled, since it has memory to free. */
static void abandon(void *task)
{
    ((struct ending *)task)->wants_body = false;
}

void ending_start(struct call *call, struct generation_request *request, struct reply *reply)
{
    if (call->exchange && call->stream) {
        reply_end(reply, http_stream_output(call->exchange));
        call_end_stream(call);
    }
    struct ending here = {
        .job = {.work = write_and_free, .finish = finish_job},
        .call = call,
        .request = request,
        .reply = reply,
        .wants_body = call_awaits_reply(call),
    };
    bool is_large = reply && reply_held_bytes(reply) > MOST_BYTES_ON_THE_LOOP;
    struct ending *later = is_large ? malloc(sizeof *later) : NULL;
    call->task = later ? later : &here;
    call->abandon = abandon;
    if (later) {
        *later = here;
        job_pool_add(&call->service->jobs, call->tenant, &later->job);
    } else {
        write_and_free(&here.job);
        send_body(&here);
    }
}
