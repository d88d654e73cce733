#include "server/calls/call_job.h"

#include <stdlib.h>
#include <string.h>

void call_job_end(struct call_job *job)
{
    call_release_body(job->call);
    if (api_error_is_set(&job->failure))
        call_fail(job->call, &job->failure);
    call_end_task(job->call);
    rope_release(&job->reply);
    free(job);
}

static void answer_in_json(struct job *done)
{
    struct call_job *job = (struct call_job *)done;
    if (!api_error_is_set(&job->failure))
        call_reply_json(job->call, &job->reply);
    call_job_end(job);
}

static void abandon(void *job)
{
    ((struct job *)job)->cancelled = true;
}

void call_job_start(struct call *call, const struct call_job *job, size_t size)
{
    struct call_job *own = malloc(size);
    if (!own) {
        call_refuse(call, ERROR_MEMORY, "out of memory");
        return;
    }
    memcpy(own, job, size);
    own->call = call;
    if (!own->job.finish)
        own->job.finish = answer_in_json;
    call->task = own;
    call->abandon = abandon;
    job_pool_add(&call->service->jobs, call->tenant, &own->job);
}
