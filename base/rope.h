/* A queue of bytes, in which long stretches are shared instead of copied. So it may be far longer
 * than the memory that it holds, and adding such a stretch takes no time. */
#pragma once

#include "base/shared_buffer.h"

struct rope_splice;

/* Starts as {0}. */
struct rope {
    /* Append to these as to any buffer. Their `failed` stands for the whole rope. */
    struct buffer bytes;
    size_t bytes_read;

    struct rope_splice *splices; /* The shared stretches, each with its place among the bytes. */
    size_t splice_count;
    size_t splice_capacity;
    size_t splices_read;
    size_t spliced_length; /* Unread. */
};

void rope_release(struct rope *rope); /* Leaves it as {0}. */
#define SCOPED_ROPE __attribute__((cleanup(rope_release))) struct rope
struct rope rope_move(struct rope *rope); /* So does this. */

void rope_append_shared(struct rope *rope, struct shared_buffer *shared); /* Accepts NULL. */
/* Takes the bytes if they are many, and otherwise copies them. */
void rope_take_or_copy(struct rope *rope, struct buffer *bytes);
/* Takes back what was appended since the rope had that length. Nothing may have been read since. */
void rope_truncate(struct rope *rope, size_t length);

size_t rope_length(const struct rope *rope); /* Unread. */
/* Its memory, in which a shared stretch is divided among its holders. */
size_t rope_held_bytes(const struct rope *rope);

/* Moves bytes from the front, up to the end of one stretch, and returns their number. If it was a
 * shared one, the caller must let go of `*spent`, which is otherwise NULL. */
size_t rope_read(struct rope *rope, char *bytes, size_t capacity, struct shared_buffer **spent);
