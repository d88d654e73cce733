#include "server/api/answer.h"

void answer_clear(struct answer *answer, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct buffer *part = &answer->parts[i];
        if (part->failed)
            continue;
        if (answer->finish == FINISH_NONE)
            buffer_truncate(part, 0);
        else
            buffer_release(part);
    }
    answer->written = true;
}

size_t answer_held_bytes(const struct answer *answer)
{
    size_t total = 0;
    for (size_t i = 0; i < ANSWER_MAX_PARTS; i++)
        total += answer->parts[i].length;
    return total;
}

bool answer_check(const struct answer *answer, struct error *err)
{
    for (size_t i = 0; i < ANSWER_MAX_PARTS; i++) {
        if (!buffer_check(&answer->parts[i], err))
            return false;
    }
    return true;
}

void answer_release(struct answer *answer)
{
    for (size_t i = 0; i < ANSWER_MAX_PARTS; i++)
        buffer_release(&answer->parts[i]);
}

struct buffer *answer_next_element(struct answer *answer, size_t part)
{
    struct buffer *elements = &answer->parts[part];
    if (elements->length > 0)
        buffer_append_byte(elements, ',');
    return elements;
}

static void open_list(const char *name, struct buffer *out)
{
    buffer_append_byte(out, '"');
    buffer_append_string(out, name);
    buffer_append_string(out, "\":[");
}

void answer_write_list(const struct answer *answer, size_t part, const char *name,
                       struct buffer *out)
{
    open_list(name, out);
    buffer_append(out, answer->parts[part].data, answer->parts[part].length);
    buffer_append_byte(out, ']');
}

void answer_give_list(struct answer *answer, size_t part, const char *name, struct rope *out)
{
    struct shared_buffer *opening = answer->written ? NULL : answer->openings[part];
    open_list(name, &out->bytes);
    rope_append_shared(out, opening);
    if (opening && answer->parts[part].length > 0)
        buffer_append_byte(&out->bytes, ',');
    rope_take_or_copy(out, &answer->parts[part]);
    buffer_append_byte(&out->bytes, ']');
}
