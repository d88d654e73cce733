/* What one request may cost the thread that reads it.
 *
 * An allowance belongs to the thread instead of being passed down, so that no reader can forget it:
 * json_parse draws on it wherever it is called, and the tokenizer, the templates and the grammars
 * ask it whether to go on. A thread that has none, such as one that loads a model, has no limits.
 * The first refusal sticks, so a reader that overlooks one only puts it off. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

struct allowance_limits {
    uint32_t json_depth;  /* Of each text. */
    uint32_t json_values; /* Of all texts together. */
    int64_t memory_bytes; /* Of what is counted, at any one time. */
};

struct allowance {
    const atomic_bool *abandoned;
    struct allowance_limits limits;
    size_t json_values;
    int64_t memory_bytes;
    struct error refusal;
};

/* Makes it this thread's, without limits yet. Another thread sets `*abandoned` once nobody waits
 * for the work; it may be NULL. */
void allowance_begin(struct allowance *allowance, const atomic_bool *abandoned);
void allowance_end(void);

/* The rest act on this thread's allowance, if it has one. */
void allowance_set_limits(struct allowance_limits limits);
/* Whether work may go on. Any loop whose length a client chooses should ask now and then. */
bool allowance_check(struct error *err);

/* For memory that may be many times the text that it comes from. Negative when it is freed. Too
 * much makes the next check fail. All that jansson allocates is counted already. */
void allowance_count_memory(int64_t bytes);
/* Counts and checks for work that holds `bytes` now, and held `*held` before. */
bool allowance_hold(size_t *held, size_t bytes, struct error *err);
void allowance_release(size_t *held);
#define SCOPED_HOLD __attribute__((cleanup(allowance_release))) size_t
/* For a library that takes a limit and cannot be counted. */
size_t allowance_memory_left(void);

/* Pays for parsing a text, before it costs any memory. */
bool allowance_spend_json(const char *text, size_t length, struct error *err);
