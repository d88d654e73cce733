#include "base/allowance.h"

#include <inttypes.h>

#include "base/arithmetic.h"
#include "base/json.h"

static _Thread_local struct allowance *current;

void allowance_begin(struct allowance *allowance, const atomic_bool *abandoned)
{
    *allowance =
        (struct allowance){.abandoned = abandoned, .limits = {UINT32_MAX, UINT32_MAX, INT64_MAX}};
    current = allowance;
}

void allowance_end(void)
{
    current = NULL;
}

void allowance_set_limits(struct allowance_limits limits)
{
    if (current)
        current->limits = limits;
}

static bool is_refused(void)
{
    return current->refusal.code != ERROR_NONE;
}

bool allowance_check(struct error *err)
{
    if (!current)
        return true;
    if (current->abandoned && atomic_load_explicit(current->abandoned, memory_order_relaxed))
        return error_set(err, ERROR_UNAVAILABLE, "the request was abandoned");
    if (current->memory_bytes > current->limits.memory_bytes && !is_refused())
        error_write(&current->refusal, ERROR_INVALID,
                    "the request takes more than %" PRId64
                    " MiB of memory to read, which is the limit for a body of its size",
                    current->limits.memory_bytes >> 20);
    if (is_refused())
        *err = current->refusal;
    return !is_refused();
}

void allowance_count_memory(int64_t bytes)
{
    if (current)
        current->memory_bytes += bytes;
}

bool allowance_hold(size_t *held, size_t bytes, struct error *err)
{
    allowance_count_memory((int64_t)bytes - (int64_t)*held);
    *held = bytes;
    return allowance_check(err);
}

void allowance_release(size_t *held)
{
    allowance_count_memory(-(int64_t)*held);
    *held = 0;
}

size_t allowance_memory_left(void)
{
    if (!current)
        return SIZE_MAX;
    return (size_t)MAX(current->limits.memory_bytes - MAX(current->memory_bytes, 0), 0);
}

/* jansson has no limit on values and a fixed one on depth, and 32 MB of {} cost it 2.5 GB. Every
 * value but the outermost follows an opening bracket or a comma, so those are counted. */
static void count_json(const char *text, size_t length)
{
    const struct allowance_limits *limits = &current->limits;
    size_t depth = 0;
    for (size_t at = 0; at < length && !is_refused(); at++) {
        char byte = text[at];
        if (byte == '"') {
            at += json_string_end(text + at, length - at);
        } else if (byte == '[' || byte == '{') {
            depth++;
            current->json_values++;
        } else if ((byte == ']' || byte == '}') && depth > 0) {
            depth--;
        } else if (byte == ',') {
            current->json_values++;
        }
        if (depth > limits->json_depth)
            error_write(&current->refusal, ERROR_INVALID,
                        "the JSON is nested more than %u deep (--max-json-depth)",
                        limits->json_depth);
        else if (current->json_values >= limits->json_values)
            error_write(&current->refusal, ERROR_INVALID,
                        "the JSON has more than %u values (--max-json-values)",
                        limits->json_values);
    }
}

bool allowance_spend_json(const char *text, size_t length, struct error *err)
{
    if (current)
        count_json(text, length);
    return allowance_check(err);
}
