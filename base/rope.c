#include "base/rope.h"

#include <stdlib.h>
#include <string.h>

#include "base/arithmetic.h"

enum {
    /* Anything shorter is cheaper to copy. Taking costs more, since its owner starts anew. */
    LEAST_SHARED_BYTES = 256,
    LEAST_TAKEN_BYTES = 4096,
};

struct rope_splice {
    size_t place; /* It comes before this one of the rope's own bytes. */
    struct shared_buffer *shared;
    size_t bytes_read;
};

void rope_release(struct rope *rope)
{
    for (size_t i = rope->splices_read; i < rope->splice_count; i++)
        shared_buffer_let_go(rope->splices[i].shared);
    free(rope->splices);
    buffer_release(&rope->bytes);
    *rope = (struct rope){0};
}

struct rope rope_move(struct rope *rope)
{
    struct rope moved = *rope;
    *rope = (struct rope){0};
    return moved;
}

void rope_append_shared(struct rope *rope, struct shared_buffer *shared)
{
    if (!shared)
        return;
    if (shared->bytes.length < LEAST_SHARED_BYTES) {
        buffer_append(&rope->bytes, shared->bytes.data, shared->bytes.length);
    } else if (ARRAY_RESERVE(rope->splices, rope->splice_capacity, rope->splice_count + 1)) {
        rope->splices[rope->splice_count++] =
            (struct rope_splice){.place = rope->bytes.length, .shared = shared_buffer_hold(shared)};
        rope->spliced_length += shared->bytes.length;
    } else {
        rope->bytes.failed = true;
    }
}

void rope_take_or_copy(struct rope *rope, struct buffer *bytes)
{
    struct shared_buffer *taken =
        bytes->length >= LEAST_TAKEN_BYTES ? shared_buffer_new(bytes) : NULL;
    if (taken)
        rope_append_shared(rope, taken);
    else
        buffer_append(&rope->bytes, bytes->data, bytes->length);
    shared_buffer_let_go(taken);
}

void rope_truncate(struct rope *rope, size_t length)
{
    while (rope->splice_count > rope->splices_read) {
        const struct rope_splice *last = &rope->splices[rope->splice_count - 1];
        size_t end_of_last = last->place - rope->bytes_read + rope->spliced_length;
        if (end_of_last <= length)
            break;
        rope->spliced_length -= last->shared->bytes.length;
        shared_buffer_let_go(last->shared);
        rope->splice_count--;
    }
    buffer_truncate(&rope->bytes, rope->bytes_read + length - rope->spliced_length);
}

size_t rope_length(const struct rope *rope)
{
    return rope->bytes.length - rope->bytes_read + rope->spliced_length;
}

size_t rope_held_bytes(const struct rope *rope)
{
    size_t total = rope->bytes.length;
    for (size_t i = rope->splices_read; i < rope->splice_count; i++) {
        const struct shared_buffer *shared = rope->splices[i].shared;
        total += shared->bytes.length / shared->holder_count;
    }
    return total;
}

/* Moves what is unread to the front, once that is no more than what has been read. */
static void reclaim(struct rope *rope)
{
    if (rope->bytes_read < rope->bytes.length / 2)
        return;
    rope->splice_count -= rope->splices_read;
    for (size_t i = 0; i < rope->splice_count; i++) {
        rope->splices[i] = rope->splices[rope->splices_read + i];
        rope->splices[i].place -= rope->bytes_read;
    }
    rope->splices_read = 0;
    buffer_drop_front(&rope->bytes, rope->bytes_read);
    rope->bytes_read = 0;
}

static size_t read_own(struct rope *rope, size_t end, char *bytes, size_t capacity)
{
    size_t length = MIN(capacity, end - rope->bytes_read);
    memcpy(bytes, buffer_string(&rope->bytes) + rope->bytes_read, length);
    rope->bytes_read += length;
    reclaim(rope);
    return length;
}

size_t rope_read(struct rope *rope, char *bytes, size_t capacity, struct shared_buffer **spent)
{
    *spent = NULL;
    if (rope->splices_read == rope->splice_count)
        return read_own(rope, rope->bytes.length, bytes, capacity);
    struct rope_splice *next = &rope->splices[rope->splices_read];
    if (next->place > rope->bytes_read)
        return read_own(rope, next->place, bytes, capacity);

    const struct buffer *source = &next->shared->bytes;
    size_t length = MIN(capacity, source->length - next->bytes_read);
    memcpy(bytes, source->data + next->bytes_read, length);
    next->bytes_read += length;
    rope->spliced_length -= length;
    if (next->bytes_read == source->length) {
        *spent = next->shared;
        rope->splices_read++;
    }
    return length;
}
