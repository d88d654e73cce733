/* Bytes that no longer change, and last until their last holder lets go, on whatever thread. */
#pragma once

#include <stdatomic.h>

#include "base/buffer.h"

struct shared_buffer {
    atomic_size_t holder_count;
    struct buffer bytes;
};

/* Takes the bytes. If memory runs out, now or did so before, returns NULL and leaves them. */
struct shared_buffer *shared_buffer_new(struct buffer *bytes);
struct shared_buffer *shared_buffer_hold(struct shared_buffer *shared);
void shared_buffer_let_go(struct shared_buffer *shared); /* Accepts NULL. */

static inline size_t shared_buffer_length(const struct shared_buffer *shared)
{
    return shared ? shared->bytes.length : 0;
}
