#include <string.h>
#include <strings.h>

#include "server/admin/admin.h"
#include "server/admin/requests.h"

struct word {
    const char *text;
    unsigned value;
};

struct parameter {
    const char *name;
    const char *expected;
    struct word words[5]; /* Up to one without text. */
};

static const struct parameter mode = {
    "mode",
    "abort, wait or keep",
    {{"abort", PAUSE_ABORT}, {"wait", PAUSE_WAIT}, {"keep", PAUSE_KEEP}}};
static const struct parameter clear_cache = {
    "clear_cache", "true or false", {{"true", true}, {"false", false}, {"1", true}, {"0", false}}};
static const struct parameter level = {"level", "0, 1 or 2", {{"0", 0}, {"1", 1}, {"2", 2}}};
static const struct parameter tags = {
    "tags",
    "weights, kv_cache or scheduling",
    {{"weights", WAKE_WEIGHTS}, {"kv_cache", WAKE_CACHE}, {"scheduling", WAKE_ALL}}};

static unsigned read_word(const struct call *call, const struct parameter *parameter, size_t index,
                          unsigned fallback, struct api_error *failure)
{
    const char *text = http_query(call->exchange, parameter->name, index);
    if (!text)
        return fallback;
    for (const struct word *word = parameter->words; word->text; word++) {
        if (strcasecmp(text, word->text) == 0)
            return word->value;
    }
    api_error_write(failure, ERROR_INVALID, parameter->name, "%s must be %s", parameter->name,
                    parameter->expected);
    return fallback;
}

/* A mode in the body would be missed, and the default aborts everybody. */
static void submit_unless_wrong(struct call *call, const struct change *change,
                                struct api_error *failure)
{
    if (!api_error_is_set(failure) && strchr(buffer_string(&call->body), ':'))
        api_error_write(failure, ERROR_INVALID, NULL,
                        "%s takes its settings in the query, not in a body", call->path.data);
    if (api_error_is_set(failure))
        call_fail(call, failure);
    else
        admin_submit(call, change);
}

static void answer_pause(struct call *call, const struct change *change)
{
    call_reply_printf(call, "{\"status\":\"%s\"}",
                      change->kind == CHANGE_PAUSE ? "paused" : "resumed");
}

void admin_pause(struct call *call)
{
    struct api_error failure = {0};
    struct change change = {CHANGE_PAUSE, .answer = answer_pause};
    change.mode = read_word(call, &mode, 0, PAUSE_ABORT, &failure);
    change.clears_cache = read_word(call, &clear_cache, 0, true, &failure);
    submit_unless_wrong(call, &change, &failure);
}

void admin_resume(struct call *call)
{
    admin_submit(call, &(struct change){CHANGE_RESUME, .answer = answer_pause});
}

static void answer_sleep(struct call *call, const struct change *change)
{
    call_reply_printf(call, "{\"status\":\"sleeping\",\"level\":%u}", change->sleep_level);
}

void admin_sleep(struct call *call)
{
    struct api_error failure = {0};
    struct change change = {CHANGE_SLEEP, .answer = answer_sleep};
    change.mode = read_word(call, &mode, 0, PAUSE_ABORT, &failure);
    change.sleep_level = read_word(call, &level, 0, 1, &failure);
    submit_unless_wrong(call, &change, &failure);
}

static void answer_wake(struct call *call, const struct change *change)
{
    (void)change;
    call_reply_printf(call, "{\"status\":\"%s\"}",
                      admin_sleeping(call->service->admin) ? "sleeping" : "awake");
}

void admin_wake_up(struct call *call)
{
    struct api_error failure = {0};
    struct change change = {CHANGE_WAKE, .answer = answer_wake};
    change.wake_parts = read_word(call, &tags, 0, WAKE_ALL, &failure);
    for (size_t i = 1; http_query(call->exchange, tags.name, i); i++)
        change.wake_parts |= read_word(call, &tags, i, 0, &failure);
    submit_unless_wrong(call, &change, &failure);
}

static void answer_reset(struct call *call, const struct change *change)
{
    (void)change;
    call_reply_printf(call, "{\"success\":true}");
}

void admin_reset_prefix_cache(struct call *call)
{
    admin_submit(call, &(struct change){CHANGE_CACHE, .answer = answer_reset});
}
