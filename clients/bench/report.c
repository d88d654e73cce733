#include "clients/bench/report.h"

#include <math.h>
#include <string.h>

#include "clients/terminal.h"

enum {
    FORMAT_VERSION = 1,
};

void report_write_table_head(struct buffer *out, const struct target *target)
{
    const char *model = client_model(target->client);
    terminal_append_text(out, model, strlen(model));
    buffer_printf(out, ", %u %s in and %u tokens out\n\n", target->config->prompt_tokens,
                  target->vocabulary ? "tokens" : "words", target->config->output_tokens);
    buffer_append_string(out,
                         "              Requests  Output    Steady decode       First token, ms"
                         "        Between tokens, ms       Drafts\n"
                         "Load            a sec.   tok/s    tok/s context     p50     p90     p99"
                         "     p50     p99     max % right  length\n");
}

static int decimals_for(double value)
{
    if (value < 10)
        return 2;
    return value < 1000 ? 1 : 0;
}

static void write_cell(struct buffer *out, double value)
{
    if (isfinite(value))
        buffer_printf(out, " %7.*f", decimals_for(value), value);
    else
        buffer_printf(out, " %7s", "-");
}

static double acceptance_rate(const struct draft_counts *drafts)
{
    return draft_counts_any(drafts) ? drafts->accepted / drafts->tokens : NAN;
}

/* As vLLM counts it: with the token that follows the accepted drafts. */
static double acceptance_length(const struct draft_counts *drafts)
{
    return draft_counts_any(drafts) ? 1 + drafts->accepted / drafts->chains : NAN;
}

void report_write_table_row(struct buffer *out, const struct point *point)
{
    const struct figures *figures = &point->figures;
    buffer_printf(out, "%-14s", point->label);
    write_cell(out, figures->completed / figures->seconds);
    write_cell(out, point_output_rate(point));
    buffer_append_byte(out, ' ');
    write_cell(out, figures->steady_tokens_per_second);
    write_cell(out, figures->steady_context);
    write_cell(out, figures->first_token.p50 * 1000);
    write_cell(out, figures->first_token.p90 * 1000);
    write_cell(out, figures->first_token.p99 * 1000);
    write_cell(out, figures->between_tokens.p50 * 1000);
    write_cell(out, figures->between_tokens.p99 * 1000);
    write_cell(out, figures->between_tokens.max * 1000);
    write_cell(out, acceptance_rate(&point->drafts) * 100);
    write_cell(out, acceptance_length(&point->drafts));
    if (figures->failed > 0)
        buffer_printf(out, "  %u failed", figures->failed);
    buffer_append_byte(out, '\n');
}

static json_t *milliseconds_to_json(const struct distribution *seconds)
{
    if (isnan(seconds->mean))
        return json_null();
    return json_pack("{s:f, s:f, s:f, s:f, s:f}", "mean", seconds->mean * 1000, "p50",
                     seconds->p50 * 1000, "p90", seconds->p90 * 1000, "p99", seconds->p99 * 1000,
                     "max", seconds->max * 1000);
}

// clang-format off
static json_t *steady_to_json(const struct figures *figures)
{
    if (isnan(figures->steady_tokens_per_second))
        return json_null();
    return json_pack("{s:f, s:f, s:f}",
        "tokens_per_second", figures->steady_tokens_per_second,
        "mean_context", figures->steady_context,
        "seconds", figures->steady_seconds);
}

static json_t *drafts_to_json(const struct draft_counts *drafts)
{
    if (!draft_counts_any(drafts))
        return json_null();
    return json_pack("{s:I, s:I, s:I, s:f, s:f}",
        "drafts", (json_int_t)drafts->chains,
        "draft_tokens", (json_int_t)drafts->tokens,
        "accepted_tokens", (json_int_t)drafts->accepted,
        "acceptance_rate", acceptance_rate(drafts),
        "acceptance_length", acceptance_length(drafts));
}

json_t *report_point_to_json(const struct point *point)
{
    const struct figures *figures = &point->figures;
    return json_pack(
        "{s:o, s:o, s:i, s:i, s:f, s:I, s:I, s:I, s:f, s:f, s:o, s:o, s:o, s:o, s:o, s:f}",
        "concurrency", point->rate > 0 ? json_null() : json_integer(point->concurrency),
        "request_rate", point->rate > 0 ? json_real(point->rate) : json_null(),
        "completed", figures->completed,
        "failed", figures->failed,
        "seconds", figures->seconds,
        "prompt_tokens", (json_int_t)figures->prompt_tokens,
        "cached_tokens", (json_int_t)figures->cached_tokens,
        "output_tokens", (json_int_t)figures->output_tokens,
        "requests_per_second", figures->completed / figures->seconds,
        "output_tokens_per_second", point_output_rate(point),
        "steady_decode", steady_to_json(figures),
        "first_token_ms", milliseconds_to_json(&figures->first_token),
        "between_tokens_ms", milliseconds_to_json(&figures->between_tokens),
        "whole_request_ms", milliseconds_to_json(&figures->whole_request),
        "speculation", drafts_to_json(&point->drafts),
        "client_load", point->client_load);
}

json_t *report_to_json(const struct target *target, const struct point *points, size_t count)
{
    const struct bench_config *config = target->config;
    SCOPED_JSON *list = json_array();
    for (size_t i = 0; i < count; i++) {
        if (json_array_append_new(list, report_point_to_json(&points[i])) != 0)
            return NULL;
    }
    return json_pack("{s:s, s:i, s:s, s:s, s:i, s:i, s:f, s:f, s:I, s:O}",
        "format", "bulkhead-bench",
        "version", FORMAT_VERSION,
        "model", client_model(target->client),
        "prompt_format", target->vocabulary ? "ids" : "text",
        "prompt_tokens", config->prompt_tokens,
        "output_tokens", config->output_tokens,
        "temperature", config->temperature,
        "top_p", config->top_p,
        "seed", (json_int_t)config->seed,
        "points", list);
}
// clang-format on
