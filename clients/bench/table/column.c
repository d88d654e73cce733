#include "clients/bench/table/column.h"

#include <math.h>

enum {
    FORMAT_VERSION = 1,
};

static const char format_name[] = "bulkhead-table";

json_t *column_new(const struct target *target, const char *server, struct error *err)
{
    const struct bench_config *config = target->config;
    // clang-format off
    json_t *column = json_pack("{s:s, s:i, s:s, s:s, s:s, s:s, s:f, s:f, s:I, s:O, s:{}}",
        "format", format_name,
        "version", FORMAT_VERSION,
        "server", server,
        "model", client_model(target->client),
        "route", target->route,
        "prompt_format", target->vocabulary ? "ids" : "text",
        "temperature", config->temperature,
        "top_p", config->top_p,
        "seed", (json_int_t)config->seed,
        "extra_body", target->extra_body,
        "rows");
    // clang-format on
    if (!column)
        error_out_of_memory(err);
    return column;
}

static bool check(const json_t *column, const char *path, struct error *err)
{
    if (!json_string_is(json_member(column, "format"), format_name) ||
        !json_is_object(json_member(column, "rows")))
        return error_set(err, ERROR_INVALID, "%s was not written by --table with --json", path);
    if (json_integer_value(json_member(column, "version")) != FORMAT_VERSION)
        return error_set(err, ERROR_UNSUPPORTED, "%s is not in version %d of its format", path,
                         FORMAT_VERSION);
    return true;
}

json_t *column_load(const char *path, struct error *err)
{
    SCOPED_JSON *column = json_parse_file(path, err);
    return column && check(column, path, err) ? MOVE(column) : NULL;
}

bool column_add(json_t *column, const struct row *row, json_t *result, const struct error *failure,
                struct error *err)
{
    const char *outcome = "measured";
    if (!result)
        outcome = failure->code == ERROR_UNSUPPORTED ? "skipped" : "failed";
    SCOPED_JSON *measured = result;
    SCOPED_JSON *entry = json_pack("{s:s, s:s?, s:[s, s*]}", "outcome", outcome, "reason",
                                   result ? NULL : failure->message, "titles",
                                   row->figures[0].title, row->figures[1].title);
    if (!entry || (measured && json_object_update(entry, measured) != 0) ||
        json_object_set(json_member(column, "rows"), row->name, entry) != 0)
        return error_out_of_memory(err);
    return true;
}

static const json_t *row_member(const json_t *column, const struct row *row, const char *name)
{
    return json_member(json_member(json_member(column, "rows"), row->name), name);
}

static void write_whole_number(struct buffer *out, double value)
{
    SCOPED_BUFFER digits = {0};
    buffer_printf(&digits, "%.0f", fabs(value));
    for (size_t i = 0; i < digits.length; i++) {
        if (i > 0 && (digits.length - i) % 3 == 0)
            buffer_append_byte(out, ',');
        buffer_append_byte(out, digits.data[i]);
    }
}

void column_write_cell(struct buffer *out, const json_t *column, const struct row *row,
                       size_t figure)
{
    const json_t *number = json_array_get(row_member(column, row, "figures"), figure);
    const json_t *outcome = row_member(column, row, "outcome");
    double value = json_number_value(number);
    if (!json_is_number(number)) {
        if (outcome)
            buffer_append_string(out, json_string_is(outcome, "skipped") ? "skipped" : "failed");
    } else if (value < 100 && row->figures[figure].kind != FIGURE_DIFFERING) {
        buffer_printf(out, "%.1f", value);
    } else {
        write_whole_number(out, value);
    }
}

const char *column_reason(const json_t *column, const struct row *row)
{
    return json_string_value(row_member(column, row, "reason"));
}
