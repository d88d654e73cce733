/* A call's task that does one piece of work on a helper thread, and then answers. */
#pragma once

#include "server/calls/call.h"

/* The first member of whatever the work needs. `job.work` leaves a reply or a failure. */
struct call_job {
    struct job job;
    struct call *call;
    struct rope reply;
    struct api_error failure;
};

/* Copies the `size` bytes that begin at `job`, and makes them the call's task. Unless `job.finish`
 * is set, the call then gets the failure, or the reply as JSON. */
void call_job_start(struct call *call, const struct call_job *job, size_t size);

/* For a `job.finish` that has answered any success: answers any failure, ends the task and frees
 * the job. */
void call_job_end(struct call_job *job);
