#include "server/http/disposal.h"

#include <stdlib.h>

enum {
    LARGE_BYTES = 16 << 20
};

static void free_bytes(uv_work_t *job)
{
    free(job->data);
}

static void free_job(uv_work_t *job, int status)
{
    (void)status;
    free(job);
}

void disposal_release(uv_loop_t *loop, struct buffer *buffer)
{
    uv_work_t *job = buffer->length >= LARGE_BYTES ? malloc(sizeof *job) : NULL;
    if (job) {
        job->data = buffer->data;
        buffer->data = NULL;
        /* This fails only without a function to run. */
        (void)uv_queue_work(loop, job, free_bytes, free_job);
    }
    buffer_release(buffer);
}
