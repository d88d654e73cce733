#include "base/rope.h"

#include <stdlib.h>
#include <string.h>

#include "base/arithmetic.h"
#include "base/invariant.h"

enum {
    LEAST_SHARED_BYTES = 256 /* Anything shorter is cheaper to copy. */
};

struct rope_splice {
    size_t place;                 /* It comes before this one of the rope's own bytes. */
    struct shared_buffer *shared; /* NULL if it lies in the file. */
    size_t start;                 /* Of what is unread. */
    size_t length;
};

void rope_release(struct rope *rope)
{
    for (size_t i = rope->splices_read; i < rope->splice_count; i++)
        shared_buffer_let_go(rope->splices[i].shared);
    free(rope->splices);
    spill_file_let_go(rope->file);
    buffer_release(&rope->bytes);
    *rope = (struct rope){0};
}

struct rope rope_move(struct rope *rope)
{
    struct rope moved = *rope;
    *rope = (struct rope){0};
    return moved;
}

static bool reserve_splice(struct rope *rope)
{
    return ARRAY_RESERVE(rope->splices, rope->splice_capacity, rope->splice_count + 1);
}

static void append_splice(struct rope *rope, struct shared_buffer *shared, size_t start,
                          size_t length)
{
    if (!reserve_splice(rope)) {
        rope->bytes.failed = true;
        return;
    }
    rope->splices[rope->splice_count++] = (struct rope_splice){
        .place = rope->bytes.length,
        .shared = shared ? shared_buffer_hold(shared) : NULL,
        .start = start,
        .length = length,
    };
    rope->spliced_length += length;
}

static void use_file(struct rope *rope, struct spill_file *file)
{
    if (!rope->file)
        rope->file = spill_file_hold(file);
    assert(rope->file == file);
}

void rope_append_shared(struct rope *rope, struct shared_buffer *shared)
{
    if (!shared)
        return;
    if (shared->bytes.length < LEAST_SHARED_BYTES)
        buffer_append(&rope->bytes, shared->bytes.data, shared->bytes.length);
    else
        append_splice(rope, shared, 0, shared->bytes.length);
}

static void copy_own(struct rope *rope, const struct rope *source, size_t start, size_t end)
{
    if (start < end)
        buffer_append(&rope->bytes, source->bytes.data + start, end - start);
}

void rope_append_rope(struct rope *rope, const struct rope *source)
{
    size_t copied = source->bytes_read;
    if (source->file)
        use_file(rope, source->file);
    for (size_t i = source->splices_read; i < source->splice_count; i++) {
        const struct rope_splice *splice = &source->splices[i];
        copy_own(rope, source, copied, splice->place);
        copied = splice->place;
        append_splice(rope, splice->shared, splice->start, splice->length);
    }
    copy_own(rope, source, copied, source->bytes.length);
    rope->bytes.failed |= source->bytes.failed;
}

void rope_share(struct rope *rope)
{
    size_t start = rope->bytes_read;
    size_t length = rope_length(rope);
    if (rope->spliced_length > 0 || length < LEAST_SHARED_BYTES)
        return;
    struct shared_buffer *shared = shared_buffer_new(&rope->bytes);
    if (!shared) {
        rope->bytes.failed = true;
        return;
    }
    rope->bytes_read = 0;
    append_splice(rope, shared, start, length);
    shared_buffer_let_go(shared);
}

void rope_truncate(struct rope *rope, size_t length)
{
    while (rope->splice_count > rope->splices_read) {
        const struct rope_splice *last = &rope->splices[rope->splice_count - 1];
        size_t end_of_last = last->place - rope->bytes_read + rope->spliced_length;
        if (end_of_last <= length)
            break;
        rope->spliced_length -= last->length;
        shared_buffer_let_go(last->shared);
        rope->splice_count--;
    }
    buffer_truncate(&rope->bytes, rope->bytes_read + length - rope->spliced_length);
}

size_t rope_held_bytes(const struct rope *rope)
{
    size_t total = rope->bytes.length + (rope->file ? spill_file_length(rope->file) : 0);
    for (size_t i = rope->splices_read; i < rope->splice_count; i++) {
        const struct shared_buffer *shared = rope->splices[i].shared;
        if (shared)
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

/* The beginning of a rope's first stretch. */
struct front {
    struct rope_splice *splice; /* NULL for its own bytes. */
    const char *bytes;          /* NULL if they lie in the file. */
    size_t offset;              /* In the file. */
    size_t length;
};

static struct front front_of(const struct rope *rope, size_t limit)
{
    size_t own_end = rope->bytes.length;
    if (rope->splices_read < rope->splice_count) {
        struct rope_splice *next = &rope->splices[rope->splices_read];
        if (next->place == rope->bytes_read)
            return (struct front){
                .splice = next,
                .bytes = next->shared ? next->shared->bytes.data + next->start : NULL,
                .offset = next->start,
                .length = MIN(limit, next->length),
            };
        own_end = next->place;
    }
    return (struct front){.bytes = buffer_string(&rope->bytes) + rope->bytes_read,
                          .length = MIN(limit, own_end - rope->bytes_read)};
}

/* Returns the shared stretch that this ends, or NULL. */
static struct shared_buffer *drop_front(struct rope *rope, const struct front *front)
{
    struct rope_splice *splice = front->splice;
    if (!splice) {
        rope->bytes_read += front->length;
        reclaim(rope);
        return NULL;
    }
    splice->start += front->length;
    splice->length -= front->length;
    rope->spliced_length -= front->length;
    if (splice->length > 0)
        return NULL;
    rope->splices_read++;
    return splice->shared;
}

bool rope_read(struct rope *rope, char *bytes, size_t *length, struct shared_buffer **spent,
               struct error *err)
{
    struct front front = front_of(rope, *length);
    *spent = NULL;
    if (front.bytes)
        memcpy(bytes, front.bytes, front.length);
    else if (!spill_file_read(rope->file, front.offset, bytes, front.length, err))
        return false;
    *length = front.length;
    *spent = drop_front(rope, &front);
    return true;
}

/* What is spilled step by step becomes one stretch. */
static void append_from_file(struct rope *rope, size_t offset, size_t length)
{
    if (rope->splice_count > rope->splices_read) {
        struct rope_splice *last = &rope->splices[rope->splice_count - 1];
        if (!last->shared && last->place == rope->bytes.length &&
            last->start + last->length == offset) {
            last->length += length;
            rope->spliced_length += length;
            return;
        }
    }
    append_splice(rope, NULL, offset, length);
}

bool rope_spill(struct rope *rope, size_t limit, struct spill_file *file, struct rope *spilled,
                struct error *err)
{
    struct front front = front_of(rope, limit);
    if (front.length == 0)
        return true;
    if (!reserve_splice(spilled))
        return error_out_of_memory(err);
    if (front.bytes) {
        front.offset = spill_file_length(file);
        if (!spill_file_append(file, front.bytes, front.length, err))
            return false;
    }
    use_file(spilled, file);
    append_from_file(spilled, front.offset, front.length);
    shared_buffer_let_go(drop_front(rope, &front));
    return true;
}
