#include "runtime/text/template/jinja/values/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/arithmetic.h"

enum {
    SMALLEST_STORE_BYTES = 32,
    STEPS_PER_PRINTF = 4,
};

/* Texts share a store. Only one that ends where the used bytes end may grow in place, and only in
 * the store's own workspace: a template's literals are shared between threads. */
struct text_store {
    const struct workspace *owner;
    size_t used;
    size_t capacity;
    char bytes[]; /* `capacity` bytes, then as many flags: 1 for the client's. */
};

static const char *origins_of(struct text text)
{
    return text.bytes + text.store->capacity;
}

static bool fits(struct workspace *space, size_t length)
{
    if (length > JINJA_MAX_TEXT_BYTES)
        workspace_fail(space, "a text is longer than %d MiB", JINJA_MAX_TEXT_BYTES >> 20);
    return !space->failed;
}

struct text text_of_string(const char *string)
{
    return (struct text){.bytes = string, .length = (uint32_t)strlen(string)};
}

struct text text_of_bytes(struct workspace *space, const char *bytes, size_t length,
                          bool from_client)
{
    if (!fits(space, length))
        return TEXT("");
    return (struct text){.bytes = bytes, .length = (uint32_t)length, .from_client = from_client};
}

bool text_equal(struct text a, struct text b)
{
    return a.length == b.length && memcmp(a.bytes, b.bytes, a.length) == 0;
}

bool text_is(struct text text, const char *string)
{
    return text_equal(text, text_of_string(string));
}

bool text_starts_with(struct text text, struct text prefix)
{
    return text.length >= prefix.length && memcmp(text.bytes, prefix.bytes, prefix.length) == 0;
}

bool text_ends_with(struct text text, struct text suffix)
{
    return text.length >= suffix.length &&
           text_equal(text_from(text, text.length - suffix.length), suffix);
}

bool text_is_from_client(struct text text, size_t offset)
{
    return text.store ? origins_of(text)[offset] : text.from_client;
}

size_t text_origin_end(struct text text, size_t offset)
{
    if (!text.store)
        return text.length;
    const char *origins = origins_of(text);
    const char *other = memchr(origins + offset, !origins[offset], text.length - offset);
    return other ? (size_t)(other - origins) : text.length;
}

struct text text_slice(struct text text, size_t start, size_t end)
{
    end = MIN(end, text.length);
    start = MIN(start, end);
    text.bytes += start;
    text.length = (uint32_t)(end - start);
    return text;
}

struct text text_from(struct text text, size_t start)
{
    return text_slice(text, start, text.length);
}

size_t text_find(struct workspace *space, struct text text, struct text wanted)
{
    if (space->failed)
        return TEXT_NOT_FOUND;
    const char *found = memmem(text.bytes, text.length, wanted.bytes, wanted.length);
    size_t offset = found ? (size_t)(found - text.bytes) : TEXT_NOT_FOUND;
    workspace_spend_bytes(space, MIN(offset, text.length) + wanted.length);
    return offset;
}

size_t text_find_last(struct workspace *space, struct text text, struct text wanted)
{
    if (wanted.length == 0)
        return text.length;
    size_t starts = text.length < wanted.length ? 0 : text.length - wanted.length + 1;
    while (starts > 0) {
        const char *first = memrchr(text.bytes, wanted.bytes[0], starts);
        size_t offset = first ? (size_t)(first - text.bytes) : 0;
        if (!workspace_spend_bytes(space, starts - offset + wanted.length) || !first)
            break;
        if (text_starts_with(text_from(text, offset), wanted))
            return offset;
        starts = offset;
    }
    return TEXT_NOT_FOUND;
}

static void store_piece(struct text_store *store, struct text piece)
{
    char *bytes = store->bytes + store->used;
    memcpy(bytes, piece.bytes, piece.length);
    if (piece.store)
        memcpy(bytes + store->capacity, origins_of(piece), piece.length);
    else
        memset(bytes + store->capacity, piece.from_client, piece.length);
    store->used += piece.length;
}

static bool make_room(struct workspace *space, struct text *text, size_t added)
{
    struct text_store *store = text->store;
    if (store && store->owner == space &&
        text->bytes + text->length == store->bytes + store->used &&
        added <= store->capacity - store->used)
        return true;

    size_t needed = text->length + added;
    size_t capacity = needed + needed / 2 + SMALLEST_STORE_BYTES;
    store = workspace_allocate(space, sizeof *store + 2 * capacity);
    if (!store)
        return false;
    *store = (struct text_store){.owner = space, .capacity = capacity};
    store_piece(store, *text);
    *text = (struct text){.bytes = store->bytes, .store = store, .length = text->length};
    return true;
}

static void append_copy(struct workspace *space, struct text *text, struct text piece)
{
    if (piece.length == 0 || !fits(space, (size_t)text->length + piece.length) ||
        !workspace_spend_bytes(space, piece.length) || !make_room(space, text, piece.length))
        return;
    store_piece(text->store, piece);
    text->length += piece.length;
}

void text_append(struct workspace *space, struct text *text, struct text piece)
{
    if (text->length == 0)
        *text = piece;
    else
        append_copy(space, text, piece);
}

void text_append_derived(struct workspace *space, struct text *text, const char *bytes,
                         size_t length, struct text source)
{
    bool from_client =
        source.store ? memchr(origins_of(source), 1, source.length) != NULL : source.from_client;
    append_copy(space, text, text_of_bytes(space, bytes, length, from_client));
}

void text_printf(struct workspace *space, struct text *text, const char *format, ...)
{
    char bytes[512];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(bytes, sizeof bytes, format, arguments);
    va_end(arguments);
    if (length < 0 || (size_t)length >= sizeof bytes)
        workspace_fail(space, "a number is too long to print");
    else if (workspace_spend(space, STEPS_PER_PRINTF + (size_t)length))
        append_copy(space, text, text_of_string(bytes));
}

struct text text_repeat(struct workspace *space, struct text piece, int64_t count)
{
    struct text repeated = TEXT("");
    if (count <= 0 || piece.length == 0 ||
        !fits(space, (size_t)MIN(count, (int64_t)UINT32_MAX) * piece.length))
        return repeated;
    for (int64_t i = 0; i < count && !space->failed; i++)
        text_append(space, &repeated, piece);
    return repeated;
}

bool text_take_first(struct workspace *space, struct text *rest, struct character *character)
{
    if (rest->length == 0 || !workspace_spend(space, 1))
        return false;
    struct utf8_character decoded = utf8_decode(rest->bytes, rest->length);
    *character = (struct character){text_slice(*rest, 0, decoded.length), decoded.code_point};
    *rest = text_from(*rest, decoded.length);
    return true;
}

bool text_take_last(struct workspace *space, struct text *rest, struct character *character)
{
    size_t start = rest->length;
    while (start > 0 && (rest->bytes[--start] & 0xC0) == 0x80)
        continue;
    struct text last = text_from(*rest, start);
    if (!text_take_first(space, &last, character))
        return false;
    *rest = text_slice(*rest, 0, start);
    return true;
}

size_t text_count_characters(struct workspace *space, struct text text)
{
    return workspace_spend_bytes(space, text.length) ? utf8_count(text.bytes, text.length) : 0;
}

size_t text_offset(struct workspace *space, struct text text, int64_t index)
{
    struct text rest = text;
    struct character character;
    if (index < 0) {
        while (index < 0 && text_take_last(space, &rest, &character))
            index++;
        return rest.length;
    }
    while (index > 0 && text_take_first(space, &rest, &character))
        index--;
    return text.length - rest.length;
}
