#include "server/http/disposal.h"

#include <stdlib.h>

enum {
    LARGE_BYTES = 16 << 20
};

struct disposal {
    uv_work_t job;
    struct rope rope;
};

static void release_rope(uv_work_t *job)
{
    rope_release(&((struct disposal *)job)->rope);
}

static void free_job(uv_work_t *job, int status)
{
    (void)status;
    free(job);
}

void disposal_release(uv_loop_t *loop, struct rope *rope)
{
    bool is_slow = rope->file || rope_held_bytes(rope) >= LARGE_BYTES;
    struct disposal *later = is_slow ? malloc(sizeof *later) : NULL;
    if (later) {
        later->rope = rope_move(rope);
        /* This fails only without a function to run. */
        (void)uv_queue_work(loop, &later->job, release_rope, free_job);
    }
    rope_release(rope);
}

void disposal_let_go(uv_loop_t *loop, struct shared_buffer *shared)
{
    struct rope holder = {0};
    if (shared_buffer_length(shared) >= LARGE_BYTES)
        rope_append_shared(&holder, shared);
    shared_buffer_let_go(shared);
    disposal_release(loop, &holder);
}
