/* gpt-oss's template refuses an answer that quotes the header of one of its channels. A client's
 * text gives no control tokens anyway, so a space within the header is enough. */
#include "runtime/text/template/history/rewrites.h"
#include "runtime/text/template/jinja/values/string_operations.h"

static void part_header(struct workspace *space, struct value *said, struct text header)
{
    if (said->kind != VALUE_STRING || text_find(space, said->text, header) == TEXT_NOT_FOUND)
        return;
    size_t cut = text_find(space, header, TEXT("<|message|>"));
    header.from_client = true;
    struct text parted = text_slice(header, 0, cut);
    text_append(space, &parted, TEXT(" "));
    text_append(space, &parted, text_from(header, cut));
    said->text = text_replace(space, said->text, header, parted, TEXT_NO_LIMIT);
}

static void part_headers(struct workspace *space, struct value *said)
{
    part_header(space, said, TEXT("<|channel|>analysis<|message|>"));
    part_header(space, said, TEXT("<|channel|>final<|message|>"));
}

void part_quoted_headers(struct history *history)
{
    for (struct message *message = history->first; message; message = message->next) {
        if (message->role != ROLE_ASSISTANT)
            continue;
        part_headers(history->space, &message->reasoning);
        for (uint32_t i = 0; i < message->parts.count; i++)
            part_headers(history->space, &message->parts.items[i]);
    }
}
