#include "runtime/text/template/jinja/values/workspace.h"

#include <stdalign.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/allowance.h"
#include "base/arithmetic.h"

enum {
    BLOCK_BYTES = 32 << 10,
    BYTES_PER_STEP = 16,
    STEPS_PER_CHECK = 1 << 12,
};

/* AddressSanitizer sees an overrun only if each allocation has a block of its own. */
#ifndef __has_feature
#define __has_feature(feature) 0
#endif
#if defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer)
#define SHARES_BLOCKS false
#else
#define SHARES_BLOCKS true
#endif

struct memory_block {
    struct memory_block *next;
    char bytes[];
};

void workspace_release(struct workspace *space)
{
    while (space->blocks) {
        struct memory_block *next = space->blocks->next;
        free(space->blocks);
        space->blocks = next;
    }
    allowance_release(&space->memory_bytes);
    json_decref(space->kept_json);
    *space = (struct workspace){0};
}

static void fail_for_memory(struct workspace *space)
{
    struct error err;
    error_out_of_memory(&err);
    workspace_fail_with(space, &err);
}

static char *add_block(struct workspace *space, size_t size)
{
    if (size > JINJA_MAX_MEMORY_BYTES - space->memory_bytes) {
        workspace_fail(space, "it needs more than %d MiB of memory", JINJA_MAX_MEMORY_BYTES >> 20);
        return NULL;
    }
    struct error err;
    if (!allowance_hold(&space->memory_bytes, space->memory_bytes + size, &err)) {
        workspace_fail_with(space, &err);
        return NULL;
    }
    struct memory_block *block = malloc(sizeof *block + size);
    if (!block) {
        fail_for_memory(space);
        return NULL;
    }
    block->next = space->blocks;
    space->blocks = block;
    return block->bytes;
}

void *workspace_allocate(struct workspace *space, size_t size)
{
    if (space->failed)
        return NULL;
    if (!SHARES_BLOCKS || size > BLOCK_BYTES / 4)
        return add_block(space, size);

    size = ROUND_UP(size, alignof(void *));
    if (size >= space->free_length) {
        space->free_bytes = add_block(space, BLOCK_BYTES);
        if (!space->free_bytes)
            return NULL;
        space->free_length = BLOCK_BYTES;
    }
    void *memory = space->free_bytes;
    space->free_bytes += size;
    space->free_length -= size;
    return memory;
}

const json_t *workspace_keep_json(struct workspace *space, json_t *json)
{
    if (!space->kept_json)
        space->kept_json = json_array();
    if (json_array_append_new(space->kept_json, json) == 0)
        return json;
    fail_for_memory(space);
    return NULL;
}

bool workspace_spend(struct workspace *space, size_t steps)
{
    struct error err;
    if (space->steps % STEPS_PER_CHECK + steps >= STEPS_PER_CHECK && !allowance_check(&err))
        workspace_fail_with(space, &err);
    space->steps += steps;
    if (space->steps > JINJA_MAX_STEPS)
        workspace_fail(space, "it takes more than %d steps", JINJA_MAX_STEPS);
    return !space->failed;
}

bool workspace_spend_bytes(struct workspace *space, size_t length)
{
    return workspace_spend(space, 1 + length / BYTES_PER_STEP);
}

bool workspace_enter(struct workspace *space)
{
    if (space->depth == JINJA_MAX_DEPTH)
        workspace_fail(space, "it nests more than %d levels deep", JINJA_MAX_DEPTH);
    if (!workspace_spend(space, 1))
        return false;
    space->depth++;
    return true;
}

void workspace_leave(struct workspace *space)
{
    space->depth--;
}

void workspace_fail_with(struct workspace *space, const struct error *err)
{
    if (!space->failed)
        space->error = *err;
    space->failed = true;
}

__attribute__((format(printf, 3, 0))) static void
fail_at_line(struct workspace *space, enum error_code code, const char *format, va_list arguments)
{
    if (space->failed)
        return;
    char cause[sizeof space->error.message];
    (void)vsnprintf(cause, sizeof cause, format, arguments);
    const char *ending = code == ERROR_UNSUPPORTED ? " is not supported" : "";
    if (space->line > 0)
        error_write(&space->error, code, "chat template, line %u: %s%s", space->line, cause,
                    ending);
    else
        error_write(&space->error, code, "chat template: %s%s", cause, ending);
    space->failed = true;
}

void workspace_fail(struct workspace *space, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fail_at_line(space, ERROR_INVALID, format, arguments);
    va_end(arguments);
}

void workspace_lack(struct workspace *space, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fail_at_line(space, ERROR_UNSUPPORTED, format, arguments);
    va_end(arguments);
}

void workspace_refuse(struct workspace *space, const char *format, ...)
{
    struct error err;
    char message[sizeof err.message];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    error_write(&err, ERROR_INVALID, "%s", message);
    workspace_fail_with(space, &err);
}

bool workspace_check(const struct workspace *space, struct error *err)
{
    if (space->failed)
        *err = space->error;
    return !space->failed;
}
