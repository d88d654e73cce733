#include "server/formats/choice.h"

#include <float.h>
#include <math.h>

#include "base/utf8.h"

bool choice_add(struct choice *choice, const struct event *event, struct error *err)
{
    if (event->kind == EVENT_TOKEN) {
        choice->finish = event->finish;
        if (choice->request->return_token_ids && event->token != NO_TOKEN)
            json_write_integer(choice_next_item(choice, CHOICE_TOKEN_IDS), event->token);
    }
    if (!choice->request->shape->add(choice, event, err))
        return false;
    choice->started = true;
    for (size_t i = 0; i < CHOICE_COLUMN_COUNT; i++) {
        if (!buffer_check(&choice->columns[i], err))
            return false;
    }
    return true;
}

void choice_inherit(struct choice *choice, const struct choice *scores)
{
    for (size_t i = 0; i < CHOICE_COLUMN_COUNT; i++)
        buffer_append(&choice->columns[i], scores->columns[i].data, scores->columns[i].length);
    choice->characters = scores->characters;
    choice->started = true;
}

size_t choice_gathered_bytes(const struct choice *choice)
{
    size_t total = 0;
    for (size_t i = 0; i < CHOICE_COLUMN_COUNT; i++)
        total += choice->columns[i].length;
    return total;
}

static void write_token_ids(const struct choice *choice, struct buffer *out)
{
    if (!choice->written) {
        buffer_append_string(out, ",\"prompt_token_ids\":");
        token_ids_write(&choice->prompt->tokens, out);
    }
    buffer_append_byte(out, ',');
    choice_write_list(choice, CHOICE_TOKEN_IDS, "token_ids", out);
}

void choice_write(struct choice *choice, struct buffer *out)
{
    buffer_append_string(out, "{\"index\":");
    json_write_integer(out, choice->index);
    const char *reason = choice->request->shape->write(choice, out);
    if (reason)
        buffer_printf(out, ",\"finish_reason\":\"%s\"", reason);
    else
        buffer_append_string(out, ",\"finish_reason\":null");
    if (choice->request->return_token_ids)
        write_token_ids(choice, out);
    buffer_append_byte(out, '}');

    for (size_t i = 0; i < CHOICE_COLUMN_COUNT; i++) {
        /* The first part may be as long as the prompt; the later ones are short and alike. */
        if (choice->written)
            buffer_truncate(&choice->columns[i], 0);
        else
            buffer_release(&choice->columns[i]);
    }
    choice->written = true;
}

void choice_release(struct choice *choice)
{
    reply_parser_free(choice->parser);
    for (size_t i = 0; i < CHOICE_COLUMN_COUNT; i++)
        buffer_release(&choice->columns[i]);
}

struct buffer *choice_next_item(struct choice *choice, enum choice_column column)
{
    struct buffer *items = &choice->columns[column];
    if (items->length > 0)
        buffer_append_byte(items, ',');
    return items;
}

void choice_write_list(const struct choice *choice, enum choice_column column, const char *name,
                       struct buffer *out)
{
    buffer_append_byte(out, '"');
    buffer_append_string(out, name);
    buffer_append_string(out, "\":[");
    buffer_append(out, choice->columns[column].data, choice->columns[column].length);
    buffer_append_byte(out, ']');
}

/* A part of a character is spelt as OpenAI does, so that different tokens stay different. */
void choice_write_token(const struct choice *choice, int32_t token, struct buffer *out)
{
    struct token_bytes bytes = tokenizer_token_bytes(choice->model->tokenizer, token);
    if (choice->request->tokens_as_ids || bytes.length == 0) {
        buffer_printf(out, "\"token_id:%d\"", token);
    } else if (utf8_is_valid(bytes.data, bytes.length)) {
        json_write_string(out, bytes.data, bytes.length);
    } else {
        buffer_append_string(out, "\"bytes:");
        for (size_t i = 0; i < bytes.length; i++)
            buffer_printf(out, "\\\\x%02x", (uint8_t)bytes.data[i]);
        buffer_append_byte(out, '"');
    }
}

/* Nine digits give back any float. */
void choice_write_logprob(float logprob, struct buffer *out)
{
    if (logprob == 0)
        buffer_append_string(out, "0.0");
    else
        buffer_printf(out, "%.9g", fmaxf(logprob, -FLT_MAX));
}

const char *finish_reason_name(enum finish_reason reason)
{
    static const char *const names[] = {[FINISH_STOP] = "stop", [FINISH_LENGTH] = "length"};
    return names[reason];
}
