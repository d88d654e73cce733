#include "base/shared_buffer.h"

#include <stdlib.h>

struct shared_buffer *shared_buffer_new(struct buffer *bytes)
{
    struct shared_buffer *shared = bytes->failed ? NULL : malloc(sizeof *shared);
    if (!shared)
        return NULL;
    atomic_init(&shared->holder_count, 1);
    shared->bytes = *bytes;
    *bytes = (struct buffer){0};
    return shared;
}

struct shared_buffer *shared_buffer_hold(struct shared_buffer *shared)
{
    shared->holder_count++;
    return shared;
}

void shared_buffer_let_go(struct shared_buffer *shared)
{
    if (!shared || --shared->holder_count > 0)
        return;
    buffer_release(&shared->bytes);
    free(shared);
}
