/* A queue of bytes, in which long stretches are shared instead of copied, or lie in a file. So it
 * may be far longer than the memory that it holds, and adding such a stretch takes no time. */
#pragma once

#include "base/shared_buffer.h"
#include "base/spill_file.h"

struct rope_splice;

/* Starts as {0}. */
struct rope {
    /* Append to these as to any buffer. Their `failed` stands for the whole rope. */
    struct buffer bytes;
    size_t bytes_read;

    struct rope_splice *splices; /* The other stretches, each with its place among the bytes. */
    size_t splice_count;
    size_t splice_capacity;
    size_t splices_read;
    size_t spliced_length;   /* Unread. */
    struct spill_file *file; /* Or NULL. Ropes that exchange stretches have the same one. */
};

void rope_release(struct rope *rope); /* Leaves it as {0}. */
#define SCOPED_ROPE __attribute__((cleanup(rope_release))) struct rope
struct rope rope_move(struct rope *rope); /* So does this. */

void rope_append_shared(struct rope *rope, struct shared_buffer *shared); /* Accepts NULL. */
/* Appends all that is unread of `source`, and copies only its own bytes. A failure carries over. */
void rope_append_rope(struct rope *rope, const struct rope *source);
/* If it consists of its own bytes alone, makes them a shared stretch, unless they are very few. */
void rope_share(struct rope *rope);
/* Takes back what was appended since the rope had that length. Nothing may have been read since. */
void rope_truncate(struct rope *rope, size_t length);

static inline size_t rope_length(const struct rope *rope) /* Unread. */
{
    return rope->bytes.length - rope->bytes_read + rope->spliced_length;
}

/* Its file, and its memory, in which a shared stretch is divided among its holders. */
size_t rope_held_bytes(const struct rope *rope);

/* Moves bytes from the front, up to the end of one stretch, and lowers `*length` to their number.
 * If it was a shared one, the caller must let go of `*spent`, which is otherwise NULL. Only reading
 * the file can fail. */
bool rope_read(struct rope *rope, char *bytes, size_t *length, struct shared_buffer **spent,
               struct error *err);
/* Moves at most `limit` bytes, up to the end of one stretch, from the front of `rope` to the end of
 * `spilled`, where they lie in `file`. A failure moves nothing. */
bool rope_spill(struct rope *rope, size_t limit, struct spill_file *file, struct rope *spilled,
                struct error *err);
