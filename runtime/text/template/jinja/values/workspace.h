/* The memory, the limits and the first failure of one parse or one rendering.
 *
 * Nothing is freed before the whole. A failure sticks: later operations do nothing and return
 * something empty, so only loops need to ask, and they do so by spending steps. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

enum {
    JINJA_MAX_STEPS = 30000000,
    JINJA_MAX_DEPTH = 1000,
    JINJA_MAX_TEXT_BYTES = 32 << 20,
    JINJA_MAX_MEMORY_BYTES = 256 << 20,
};

/* Starts as {0}. */
struct workspace {
    struct memory_block *blocks;
    char *free_bytes;
    size_t free_length;
    size_t memory_bytes;
    json_t *kept_json;
    uint64_t steps;
    uint32_t depth;
    /* What ranges share: zero[i] and zero[-i] are the integer i, for i below the count. */
    struct value *zero;
    uint32_t number_count;

    uint32_t line; /* Of the template, for messages. 0 outside it. */
    bool failed;
    struct error error;
};

void workspace_release(struct workspace *space); /* Leaves it as {0}. */
#define SCOPED_WORKSPACE __attribute__((cleanup(workspace_release))) struct workspace

/* Unset memory, or NULL. */
void *workspace_allocate(struct workspace *space, size_t size);
/* Takes over JSON whose strings values will borrow. Returns it, or NULL. */
const json_t *workspace_keep_json(struct workspace *space, json_t *json);

/* These return whether work may go on. */
bool workspace_spend(struct workspace *space, size_t steps);
bool workspace_spend_bytes(struct workspace *space, size_t length); /* To copy or search them. */
/* Guards a recursive call, and costs a step. Leave only if it succeeded. */
bool workspace_enter(struct workspace *space);
void workspace_leave(struct workspace *space);

/* Puts the line before the message. */
void workspace_fail(struct workspace *space, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* For sound Jinja that we lack. The arguments name it. */
void workspace_lack(struct workspace *space, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* The chat is at fault, not the template: ERROR_INVALID with just this message. */
void workspace_refuse(struct workspace *space, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void workspace_fail_with(struct workspace *space, const struct error *err);
bool workspace_check(const struct workspace *space, struct error *err);
