/* Strings that know, for each byte, whether it came from the client.
 *
 * Every string operation is built from text_slice, text_append and text_append_derived, and these
 * three carry the origin along. That is why no template can launder a client's text. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/utf8.h"
#include "runtime/text/template/jinja/values/workspace.h"

/* A view of valid UTF-8 that is passed by value. Its bytes never change. */
struct text {
    const char *bytes;        /* Not followed by a NUL. */
    struct text_store *store; /* Holds the origins, if the text was put together. */
    uint32_t length;
    bool from_client; /* The origin of all bytes, if it was not. */
};

#define TEXT(literal) ((struct text){.bytes = "" literal, .length = sizeof(literal) - 1})
#define TEXT_NOT_FOUND SIZE_MAX
/* For "%.*s" in messages. */
#define TEXT_FORMAT(text) (int)(text).length, (text).bytes

/* These borrow the bytes. */
struct text text_of_string(const char *string);
struct text text_of_bytes(struct workspace *space, const char *bytes, size_t length,
                          bool from_client);

bool text_equal(struct text a, struct text b);
bool text_is(struct text text, const char *string);
bool text_starts_with(struct text text, struct text prefix);
bool text_ends_with(struct text text, struct text suffix);
bool text_is_from_client(struct text text, size_t offset);
/* Where the run of bytes ends that have the same origin as the one at `offset`. */
size_t text_origin_end(struct text text, size_t offset);

/* Offsets count bytes. */
struct text text_slice(struct text text, size_t start, size_t end);
struct text text_from(struct text text, size_t start);
size_t text_find(struct workspace *space, struct text text, struct text wanted);
size_t text_find_last(struct workspace *space, struct text text, struct text wanted);

/* Takes amortized time in the piece's length alone, so a template may grow a string in a loop. */
void text_append(struct workspace *space, struct text *text, struct text piece);
/* Copies bytes that stand for `source`, such as its escape. They are the client's if any of it
 * is. */
void text_append_derived(struct workspace *space, struct text *text, const char *bytes,
                         size_t length, struct text source);
/* For short, computed text such as a number. */
void text_printf(struct workspace *space, struct text *text, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
struct text text_repeat(struct workspace *space, struct text piece, int64_t count);

struct character {
    struct text text;
    uint32_t code_point;
};

/* Each takes one character off `rest`, for a step. False at the end, or after a failure. */
bool text_take_first(struct workspace *space, struct text *rest, struct character *character);
bool text_take_last(struct workspace *space, struct text *rest, struct character *character);
size_t text_count_characters(struct workspace *space, struct text text);
/* The offset at which a Python index lies, kept within the text. */
size_t text_offset(struct workspace *space, struct text text, int64_t index);
