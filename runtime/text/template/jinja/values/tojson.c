/* Python's json.dumps, which transformers puts in the place of Jinja's tojson. */
#include <math.h>

#include "runtime/text/template/jinja/values/print.h"

struct json_writer {
    struct workspace *space;
    const struct json_style *style;
    struct text out;
    uint32_t level;
};

static void write_value(struct json_writer *writer, struct value value);

static void write_text(struct json_writer *writer, struct text text)
{
    text_append(writer->space, &writer->out, text);
}

static void write_escape(struct json_writer *writer, struct character character)
{
    static const char letters[0x80] = {
        ['"'] = '"',  ['\\'] = '\\', ['\b'] = 'b', ['\f'] = 'f',
        ['\n'] = 'n', ['\r'] = 'r',  ['\t'] = 't',
    };
    struct workspace *space = writer->space;
    uint32_t code_point = character.code_point;
    if (code_point < 0x80 && letters[code_point]) {
        text_append_escape(space, &writer->out, letters[code_point], 0, 0, character.text);
        return;
    }
    if (code_point > 0xFFFF) {
        uint32_t high_surrogate = 0xD800 + ((code_point - 0x10000) >> 10);
        text_append_escape(space, &writer->out, 'u', 4, high_surrogate, character.text);
        code_point = 0xDC00 + (code_point & 0x3FF);
    }
    text_append_escape(space, &writer->out, 'u', 4, code_point, character.text);
}

static size_t plain_length(struct text text, bool ensure_ascii)
{
    for (size_t i = 0; i < text.length; i++) {
        uint8_t byte = (uint8_t)text.bytes[i];
        if (byte < ' ' || byte == '"' || byte == '\\' || (ensure_ascii && byte > '~'))
            return i;
    }
    return text.length;
}

static void write_string(struct json_writer *writer, struct text text)
{
    write_text(writer, TEXT("\""));
    for (;;) {
        size_t length = plain_length(text, writer->style->ensure_ascii);
        write_text(writer, text_slice(text, 0, length));
        text = text_from(text, length);
        struct character next;
        if (!text_take_first(writer->space, &text, &next))
            break;
        write_escape(writer, next);
    }
    write_text(writer, TEXT("\""));
}

static struct text spell_scalar(struct workspace *space, struct value value)
{
    if (value.kind == VALUE_NONE)
        return TEXT("null");
    if (value.kind == VALUE_BOOLEAN)
        return value.integer ? TEXT("true") : TEXT("false");
    if (value.kind == VALUE_REAL && isnan(value.real))
        return TEXT("NaN");
    if (value.kind == VALUE_REAL && isinf(value.real))
        return value.real > 0 ? TEXT("Infinity") : TEXT("-Infinity");
    if (!value_is_number(value))
        value_reject(space, value, "something that JSON can hold");
    return value_print(space, value);
}

static void break_line(struct json_writer *writer)
{
    if (!writer->style->is_indented)
        return;
    write_text(writer, TEXT("\n"));
    for (uint32_t i = 0; i < writer->level && workspace_spend(writer->space, 1); i++)
        write_text(writer, writer->style->indent);
}

static void write_member(struct json_writer *writer, struct value pair)
{
    struct value key = pair.list.items[0];
    write_string(writer, key.kind == VALUE_STRING ? key.text : spell_scalar(writer->space, key));
    write_text(writer, writer->style->key_separator);
    write_value(writer, pair.list.items[1]);
}

static void write_items(struct json_writer *writer, struct list items,
                        void (*write_item)(struct json_writer *, struct value))
{
    if (items.count == 0)
        return;
    writer->level++;
    for (uint32_t i = 0; i < items.count && !writer->space->failed; i++) {
        if (i > 0)
            write_text(writer, writer->style->item_separator);
        break_line(writer);
        write_item(writer, items.items[i]);
    }
    writer->level--;
    break_line(writer);
}

static void write_value(struct json_writer *writer, struct value value)
{
    struct workspace *space = writer->space;
    if (!workspace_enter(space))
        return;
    if (value.kind == VALUE_STRING) {
        write_string(writer, value.text);
    } else if (value_has_list(value)) {
        write_text(writer, TEXT("["));
        write_items(writer, value.list, write_value);
        write_text(writer, TEXT("]"));
    } else if (value.kind == VALUE_DICT) {
        struct list pairs = dict_pairs(space, value.dict);
        if (writer->style->sort_keys)
            pairs = list_sort(space, pairs, value.dict->keys, false);
        write_text(writer, TEXT("{"));
        write_items(writer, pairs, write_member);
        write_text(writer, TEXT("}"));
    } else {
        write_text(writer, spell_scalar(space, value));
    }
    workspace_leave(space);
}

struct text value_to_json(struct workspace *space, struct value value,
                          const struct json_style *style)
{
    struct json_writer writer = {.space = space, .style = style, .out = TEXT("")};
    write_value(&writer, value);
    return writer.out;
}
