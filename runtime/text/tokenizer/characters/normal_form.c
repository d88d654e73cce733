#include "runtime/text/tokenizer/characters/normal_form.h"

#include <utf8proc.h>

#include "base/allowance.h"
#include "base/scoped.h"
#include "base/utf8.h"
#include "runtime/text/tokenizer/characters/unicode.h"

enum {
    LONGEST_DECOMPOSITION = 18,
    /* It combines with nothing, but utf8proc 2.8 takes it for a syllable's empty ending. */
    HANGUL_VOWEL_O_YAE = 0x11A7,
    COMBINING_CLASSES = 256,
    BYTES_PER_CHARACTER = 8, /* Itself, and a copy that is being sorted or written. */
};

static bool stays_apart(uint32_t character)
{
    return character == HANGUL_VOWEL_O_YAE || unicode_escapes_normalization(character);
}

bool normal_form_next_run(const char *text, size_t length, struct text_range *run)
{
    bool found = false;
    for (run->start = run->end; run->end < length;) {
        struct utf8_character character = utf8_decode(text + run->end, length - run->end);
        bool is_ascii = character.length == 1;
        bool apart = !is_ascii && stays_apart(character.code_point);
        if (found && (is_ascii || apart))
            break;
        if (is_ascii)
            run->start = run->end; /* Marks may follow it. */
        else if (apart)
            run->start = run->end + character.length;
        else
            found = true;
        run->end += character.length;
    }
    return found;
}

static unsigned combining_class(int32_t character)
{
    return (uint8_t)utf8proc_get_property(character)->combining_class;
}

/* A stable counting sort by combining class. */
static bool sort_marks(int32_t *marks, size_t count)
{
    SCOPED_MEMORY int32_t *unsorted = calloc(count, sizeof *unsorted);
    if (!unsorted)
        return false;
    size_t starts[COMBINING_CLASSES + 1] = {0};
    for (size_t i = 0; i < count; i++) {
        unsorted[i] = marks[i];
        starts[combining_class(marks[i]) + 1]++;
    }
    for (size_t i = 1; i <= COMBINING_CLASSES; i++)
        starts[i] += starts[i - 1];
    for (size_t i = 0; i < count; i++)
        marks[starts[combining_class(unsorted[i])]++] = unsorted[i];
    return true;
}

static bool order_marks(int32_t *characters, size_t count)
{
    for (size_t start = 0; start < count;) {
        size_t end = start;
        while (end < count && combining_class(characters[end]) != 0)
            end++;
        if (end - start > 1 && !sort_marks(characters + start, end - start))
            return false;
        start = end + 1;
    }
    return true;
}

bool normal_form_apply(struct normal_form form, const char *run, size_t length, struct buffer *out,
                       struct error *err)
{
    utf8proc_option_t options = UTF8PROC_DECOMPOSE | (form.compatibility ? UTF8PROC_COMPAT : 0);
    SCOPED_MEMORY int32_t *characters = NULL;
    size_t capacity = 0;
    size_t count = 0;
    SCOPED_HOLD held = 0;
    for (size_t at = 0; at < length;) {
        if (!allowance_hold(&held, count * BYTES_PER_CHARACTER, err))
            return false;
        if (!ARRAY_RESERVE(characters, capacity, count + LONGEST_DECOMPOSITION))
            return error_out_of_memory(err);
        struct utf8_character character = utf8_decode(run + at, length - at);
        int boundary_class = 0;
        utf8proc_ssize_t added =
            utf8proc_decompose_char((int32_t)character.code_point, characters + count,
                                    LONGEST_DECOMPOSITION, options, &boundary_class);
        if (added < 0 || added > LONGEST_DECOMPOSITION)
            return error_set(err, ERROR_INTERNAL, "utf8proc cannot decompose U+%04X",
                             character.code_point);
        count += (size_t)added;
        at += character.length;
    }
    if (!order_marks(characters, count))
        return error_out_of_memory(err);
    if (form.compose && count > 0)
        count = (size_t)utf8proc_normalize_utf32(characters, (utf8proc_ssize_t)count,
                                                 UTF8PROC_COMPOSE | UTF8PROC_STABLE);
    for (size_t i = 0; i < count; i++) {
        char bytes[4];
        buffer_append(out, bytes, utf8_encode((uint32_t)characters[i], bytes));
    }
    return buffer_check(out, err);
}
