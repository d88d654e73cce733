#include "server/api/reply/answer.h"

#include "base/json.h"
#include "base/scoped.h"

enum {
    /* Anything shorter is cheaper to copy, since a part that is shared starts anew. */
    LEAST_SHARED_PART_BYTES = 4096
};

static void release_part(struct answer_part *part)
{
    rope_release(&part->spilled);
    rope_release(&part->recent);
    part->uncounted_bytes = 0;
}

void answer_clear_part(struct answer *answer, size_t part)
{
    struct answer_part *cleared = &answer->parts[part];
    if (cleared->recent.bytes.failed)
        return;
    if (answer->finish != FINISH_NONE || rope_length(&cleared->spilled) > 0) {
        release_part(cleared);
    } else {
        rope_truncate(&cleared->recent, 0);
        cleared->uncounted_bytes = 0;
    }
}

void answer_clear(struct answer *answer, size_t count)
{
    for (size_t i = 0; i < count; i++)
        answer_clear_part(answer, i);
    answer->written = true;
}

size_t answer_held_bytes(const struct answer *answer)
{
    size_t total = 0;
    for (size_t i = 0; i < ANSWER_MAX_PARTS; i++)
        total += answer_part_length(&answer->parts[i]);
    return total;
}

size_t answer_uncounted_bytes(const struct answer *answer)
{
    size_t total = 0;
    for (size_t i = 0; i < ANSWER_MAX_PARTS; i++)
        total += answer->parts[i].uncounted_bytes;
    return total;
}

bool answer_check(const struct answer *answer, struct error *err)
{
    for (size_t i = 0; i < ANSWER_MAX_PARTS; i++) {
        if (!buffer_check(&answer->parts[i].recent.bytes, err))
            return false;
    }
    return true;
}

void answer_release_but_experts(struct answer *answer)
{
    for (size_t i = 0; i < ANSWER_EXPERTS; i++)
        release_part(&answer->parts[i]);
    free(MOVE(answer->spans));
}

void answer_release(struct answer *answer)
{
    answer_release_but_experts(answer);
    release_part(&answer->parts[ANSWER_EXPERTS]);
}

bool answer_count_token(struct answer *answer, uint64_t weights, struct error *err)
{
    size_t count = answer->span_count;
    if (count == 0 || answer->spans[count - 1].weights != weights) {
        if (!ARRAY_RESERVE(answer->spans, answer->span_capacity, count + 1))
            return error_out_of_memory(err);
        uint32_t start = count == 0 ? 0 : answer->spans[count - 1].end;
        answer->spans[answer->span_count++] = (struct weights_span){weights, start};
    }
    answer->spans[answer->span_count - 1].end++;
    return true;
}

static void append_part(struct rope *out, const struct answer_part *part)
{
    rope_append_rope(out, &part->spilled);
    rope_append_rope(out, &part->recent);
}

void answer_write_part(struct answer *answer, size_t part, struct rope *out)
{
    struct answer_part *written = &answer->parts[part];
    if (rope_length(&written->recent) >= LEAST_SHARED_PART_BYTES)
        rope_share(&written->recent);
    append_part(out, written);
}

void answer_add_text(struct answer *answer, size_t part, const char *text, size_t length)
{
    struct buffer *escaped = &answer->parts[part].recent.bytes;
    size_t unescaped_end = escaped->length + length;
    json_write_escaped(escaped, text, length);
    if (!escaped->failed)
        answer->parts[part].uncounted_bytes += escaped->length - unescaped_end;
}

void answer_write_string(struct answer *answer, size_t part, struct rope *out)
{
    buffer_append_byte(&out->bytes, '"');
    answer_write_part(answer, part, out);
    buffer_append_byte(&out->bytes, '"');
}

struct buffer *answer_next_element(struct answer *answer, size_t part)
{
    struct answer_part *elements = &answer->parts[part];
    if (answer_part_length(elements) > 0)
        buffer_append_byte(&elements->recent.bytes, ',');
    return &elements->recent.bytes;
}

static void open_list(const char *name, struct rope *out)
{
    buffer_append_byte(&out->bytes, '"');
    buffer_append_string(&out->bytes, name);
    buffer_append_string(&out->bytes, "\":[");
}

static void append_opening(struct answer_part *opening, struct rope *out)
{
    rope_share(&opening->recent);
    append_part(out, opening);
}

void answer_write_joined(struct answer *answer, size_t part, struct rope *out)
{
    append_opening(&answer->openings[part], out);
    answer_write_part(answer, part, out);
}

void answer_write_opening(struct answer *answer, size_t part, const char *name, struct rope *out)
{
    open_list(name, out);
    append_opening(&answer->openings[part], out);
    buffer_append_byte(&out->bytes, ']');
}

void answer_write_list(struct answer *answer, size_t part, const char *name, struct rope *out)
{
    struct answer_part *opening = &answer->openings[part];
    open_list(name, out);
    if (!answer->written) {
        append_opening(opening, out);
        if (answer_part_length(opening) > 0 && answer_part_length(&answer->parts[part]) > 0)
            buffer_append_byte(&out->bytes, ',');
    }
    answer_write_part(answer, part, out);
    buffer_append_byte(&out->bytes, ']');
}
