/* When jansson 2.14 cannot grow its lexer's buffer, it drops a byte and goes on: a string comes
 * out changed, or loses its closing quote and is read past its end. So during a parse, a failed
 * allocation is served from a reserve while the input is cut off, and the result is discarded. */
#include "base/json_load.h"

#include <malloc.h>
#include <stdalign.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/allowance.h"
#include "base/arithmetic.h"
#include "base/scoped.h"

enum {
    READ_BYTES = 256,
    RESERVE_FOR_ONE_READ = 32 << 10, /* More than the values in that many bytes can take. */
};

struct parse {
    const char *text;
    size_t remaining;
    char *reserve;
    size_t reserve_size;
    size_t reserve_used;
    bool failed;
};

static _Thread_local struct parse *current;

static int64_t size_with_header(void *memory)
{
    return memory ? (int64_t)(malloc_usable_size(memory) + sizeof(size_t)) : 0;
}

static void *allocate(size_t size)
{
    void *memory = malloc(size);
    allowance_count_memory(size_with_header(memory));
    if (memory || !current)
        return memory;
    current->failed = true;
    size_t start = ROUND_UP(current->reserve_used, alignof(max_align_t));
    if (start >= current->reserve_size || size > current->reserve_size - start)
        return NULL;
    current->reserve_used = start + size;
    return current->reserve + start;
}

static void release(void *memory)
{
    if (current && (uintptr_t)memory - (uintptr_t)current->reserve < current->reserve_size)
        return;
    allowance_count_memory(-size_with_header(memory));
    free(memory);
}

__attribute__((constructor)) static void install_allocator(void)
{
    json_set_alloc_funcs(allocate, release);
}

static size_t read_more(void *bytes, size_t capacity, void *context)
{
    struct parse *parse = context;
    struct error err;
    parse->failed |= !allowance_check(&err);
    size_t length = parse->failed ? 0 : MIN(parse->remaining, MIN(capacity, READ_BYTES));
    memcpy(bytes, parse->text, length);
    parse->text += length;
    parse->remaining -= length;
    return length;
}

json_t *json_load_checked(const char *text, size_t length, size_t flags, json_error_t *problem)
{
    *problem = (json_error_t){0};
    /* The lexer's buffer doubles, and a string is copied from it. Untouched, this costs nothing. */
    size_t reserve_size = 3 * length + RESERVE_FOR_ONE_READ;
    SCOPED_MEMORY char *reserve = malloc(reserve_size);
    if (!reserve)
        return NULL;

    struct parse parse = {text, length, reserve, reserve_size, 0, false};
    current = &parse;
    json_t *value = json_load_callback(read_more, &parse, flags, problem);
    if (parse.failed) {
        json_decref(MOVE(value));
        *problem = (json_error_t){0};
    }
    current = NULL;
    return value;
}
