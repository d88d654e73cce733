#include "base/allowance.h"

#include "base/json.h"

static _Thread_local struct allowance *current;

void allowance_begin(struct allowance *allowance, const atomic_bool *abandoned)
{
    *allowance = (struct allowance){.abandoned = abandoned, .limits = {UINT32_MAX, UINT32_MAX}};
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
    if (is_refused())
        *err = current->refusal;
    return !is_refused();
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
