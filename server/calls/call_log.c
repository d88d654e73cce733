#include "server/calls/call_log.h"

#include <math.h>

#include "base/log.h"
#include "server/http/http.h"

enum {
    MAX_FIELDS = 9
};

struct line {
    struct log_field fields[MAX_FIELDS];
    size_t count;
};

static void add_text(struct line *line, const char *name, const char *text)
{
    line->fields[line->count++] = (struct log_field){.name = name, .text = text};
}

static void add_number(struct line *line, const char *name, double number)
{
    line->fields[line->count++] = (struct log_field){.name = name, .number = number};
}

static double round_to_four_places(double number)
{
    return round(number * 1e4) / 1e4;
}

void call_log(const struct call_summary *call)
{
    SCOPED_BUFFER path = {0};
    http_append_printable(&path, call->path, MAX_LOGGED_BYTES);
    struct line line = {0};
    add_text(&line, "method", call->method);
    add_text(&line, "path", buffer_string(&path));
    add_number(&line, "status", call->status);
    add_number(&line, "seconds", round_to_four_places(call->seconds));
    add_text(&line, "id", call->id);
    if (call->key_name)
        add_text(&line, "key", call->key_name);
    if (call->usage.prompt_tokens > 0) {
        add_number(&line, "prompt_tokens", (double)call->usage.prompt_tokens);
        add_number(&line, "cached_tokens", (double)call->usage.cached_tokens);
        add_number(&line, "completion_tokens", (double)call->usage.completion_tokens);
    }
    log_write_fields(call->quiet ? LOG_LEVEL_DEBUG : LOG_LEVEL_INFO, "request", line.fields,
                     line.count);
}
