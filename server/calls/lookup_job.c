#include "server/calls/lookup_job.h"

#include <stdlib.h>

struct lookup_job {
    struct job job;
    struct call *call;
    lookup_function *answer;
    struct lookup lookup;
    struct rope reply;
    struct api_error failure;
};

static void run_lookup(struct job *job)
{
    struct lookup_job *task = (struct lookup_job *)job;
    task->answer(&task->lookup, &task->reply.bytes, &task->failure);
}

static void finish_lookup(struct job *job)
{
    struct lookup_job *task = (struct lookup_job *)job;
    call_release_body(task->call);
    if (api_error_is_set(&task->failure))
        call_fail(task->call, &task->failure);
    else
        call_reply_json(task->call, &task->reply);
    call_end_task(task->call);
    rope_release(&task->reply);
    free(task);
}

static void abandon_lookup(void *task)
{
    ((struct job *)task)->cancelled = true;
}

void lookup_job_start(struct call *call, lookup_function *answer, const char *rest_of_path)
{
    struct lookup_job *task = calloc(1, sizeof *task);
    if (!task) {
        call_refuse(call, ERROR_MEMORY, "out of memory");
        return;
    }
    task->job = (struct job){.work = run_lookup, .finish = finish_lookup};
    task->call = call;
    task->answer = answer;
    task->lookup = (struct lookup){call->service->model, rest_of_path, &call->body};
    call->task = task;
    call->abandon = abandon_lookup;
    job_pool_add(&call->service->jobs, call->tenant, &task->job);
}
