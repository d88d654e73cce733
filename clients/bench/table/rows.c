#include "clients/bench/table/rows.h"

#include <math.h>
#include <stdio.h>
#include <sys/random.h>

#include "base/arithmetic.h"
#include "clients/bench/report.h"
#include "clients/bench/verify.h"

enum {
    EXACT_CASES = 24,
};

/* Published figures rest on these, so a row that changes needs a new name. */
// clang-format off
const struct row table_rows[] = {
    {"decode-1", .streams = 1, .requests = 1, .prompt_tokens = 128, .output_tokens = 256,
     .figures = {{"1 stream, tok/s", FIGURE_STEADY_RATE}}},
    {"decode-32", .streams = 32, .requests = 32, .prompt_tokens = 896, .output_tokens = 256,
     .figures = {{"32 streams at 1,024 tokens of context, tok/s", FIGURE_STEADY_RATE}}},
    {"decode-256", .streams = 256, .requests = 256, .prompt_tokens = 896, .output_tokens = 256,
     .figures = {{"256 streams at 1,024, tok/s", FIGURE_STEADY_RATE}}},
    {"load-512", .streams = 512, .requests = 1536, .prompt_tokens = 128, .output_tokens = 128,
     .figures = {{"128 in, 128 out, 512 streams, output tok/s", FIGURE_OUTPUT_RATE}}},
    {"load-128", .streams = 128, .requests = 384, .prompt_tokens = 1000, .output_tokens = 250,
     .figures = {{"1,000 in, 250 out, 128 streams, output tok/s", FIGURE_OUTPUT_RATE}}},
    {"prompt-2048", .streams = 1, .requests = 7, .prompt_tokens = 2048, .output_tokens = 1,
     .figures = {{"First token of 2,048, ms", FIGURE_FIRST_TOKEN}}},
    {"prompt-8192", .streams = 1, .requests = 7, .prompt_tokens = 8192, .output_tokens = 1,
     .figures = {{"First token of 8,192, ms", FIGURE_FIRST_TOKEN}}},
    {"prompt-32768", .streams = 1, .requests = 5, .prompt_tokens = 32768, .output_tokens = 1,
     .figures = {{"First token of 32,768, ms", FIGURE_FIRST_TOKEN}}},
    {"arrivals", .rate = 16, .requests = 240, .prompt_tokens = 1024, .output_tokens = 128,
     .figures = {
        {"16 arrivals a second, 1,024 in, 128 out: median first token, ms", FIGURE_FIRST_TOKEN},
        {"The same: 99th percentile between tokens, ms", FIGURE_WORST_GAPS}}},
    {"exact", .streams = 128, .requests = 200, .prompt_tokens = 2000, .output_tokens = 16,
     .figures = {{"Of 200 repeats under load, those unlike their solo reply", FIGURE_DIFFERING}}},
    {0},
};
// clang-format on

static double read_figure(enum figure_kind kind, const struct point *point)
{
    switch (kind) {
    case FIGURE_STEADY_RATE:
        return point->figures.steady_tokens_per_second;
    case FIGURE_OUTPUT_RATE:
        return point_output_rate(point);
    case FIGURE_FIRST_TOKEN:
        return point->figures.first_token.p50 * 1000;
    case FIGURE_WORST_GAPS:
        return point->figures.between_tokens.p99 * 1000;
    case FIGURE_DIFFERING:
        break;
    }
    return NAN;
}

static bool add_figure(json_t *result, double value, struct error *err)
{
    if (!isfinite(value))
        return error_set(err, ERROR_UNSUPPORTED, "each reply came all at once, not as a stream");
    return json_array_append_new(json_member(result, "figures"), json_real(value)) == 0 ||
           error_out_of_memory(err);
}

static bool time_row(const struct row *row, const struct target *target, json_t *result,
                     struct error *err)
{
    struct point point = {
        .concurrency = row->rate > 0 ? UINT32_MAX : row->streams,
        .rate = row->rate,
        .is_strict = true,
        .needs_all_streams = row->figures[0].kind == FIGURE_STEADY_RATE,
    };
    (void)snprintf(point.label, sizeof point.label, "%s", row->name);
    /* Not every server can be told to forget, or says when it has remembered. */
    if (getentropy(&point.novelty, sizeof point.novelty) != 0)
        return error_set_errno(err, "cannot draw new prompts");
    if (!point_measure(&point, target, err)) {
        /* A short request waits behind the abandoned ones, so that the next row need not. */
        struct error ignored;
        (void)target_warm_up(target, &ignored);
        return false;
    }
    point_warn_if_client_was_busy(&point);
    for (size_t i = 0; i < row_figure_count(row); i++) {
        if (!add_figure(result, read_figure(row->figures[i].kind, &point), err))
            return false;
    }
    return json_object_set_new(result, "details", report_point_to_json(&point)) == 0 ||
           error_out_of_memory(err);
}

static bool count_differences(const struct target *target, json_t *result, struct error *err)
{
    json_t *summary = verify_summarize(target, err);
    if (!summary)
        return false;
    if (json_object_set_new(result, "details", summary) != 0)
        return error_out_of_memory(err);
    return add_figure(result, json_number_value(json_member(summary, "differing")), err);
}

static bool measure(const struct row *row, const struct target *server, json_t *result,
                    struct error *err)
{
    struct bench_config config = *server->config;
    struct target target = *server;
    target.config = &config;
    config.prompt_tokens = row->prompt_tokens;
    config.output_tokens = row->output_tokens;
    config.requests = row->requests;
    if (row->figures[0].kind != FIGURE_DIFFERING)
        return time_row(row, &target, result, err);

    uint32_t loads[] = {row->streams / 8, row->streams};
    config.concurrency = (struct count_list){loads, COUNT_OF(loads)};
    config.requests = EXACT_CASES;
    config.repeats = row->requests;
    return count_differences(&target, result, err);
}

json_t *row_measure(const struct row *row, const struct target *target, uint32_t context,
                    struct error *err)
{
    uint32_t needed = row->prompt_tokens + row->output_tokens;
    if (context > 0 && context < needed) {
        error_write(err, ERROR_UNSUPPORTED, "it needs a context of %u tokens; the server has %u",
                    needed, context);
        return NULL;
    }
    SCOPED_JSON *result = json_pack("{s:[]}", "figures");
    if (!result) {
        error_out_of_memory(err);
        return NULL;
    }
    return measure(row, target, result, err) ? MOVE(result) : NULL;
}
