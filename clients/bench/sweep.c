#include "clients/bench/sweep.h"

#include <stdio.h>

#include "base/file.h"
#include "clients/bench/output.h"
#include "clients/bench/report.h"

static struct point plan_point(const struct bench_config *config, uint32_t index)
{
    struct point point = {.index = index};
    if (config->request_rate.count > 0) {
        point.rate = config->request_rate.items[index];
        point.concurrency = config->concurrency.count ? config->concurrency.items[0] : UINT32_MAX;
        (void)snprintf(point.label, sizeof point.label, "%g a second", point.rate);
    } else {
        point.concurrency = bench_concurrencies(config).items[index];
        (void)snprintf(point.label, sizeof point.label, "%u stream%s", point.concurrency,
                       point.concurrency == 1 ? "" : "s");
    }
    return point;
}

static void warn_of_doubts(const struct point *point, const struct bench_config *config)
{
    const struct figures *figures = &point->figures;
    point_warn_if_client_was_busy(point);
    if (figures->output_tokens < (uint64_t)figures->completed * config->output_tokens)
        log_warning("at %s replies had %.1f tokens, not %u: the context is too short, or the "
                    "server lacks ignore_eos",
                    point->label, (double)figures->output_tokens / figures->completed,
                    config->output_tokens);
}

static bool write_files(const struct target *target, const struct point *points, size_t count,
                        struct error *err)
{
    const struct bench_config *config = target->config;
    if (config->json_file) {
        SCOPED_JSON *report = report_to_json(target, points, count);
        if (!bench_write_figures(config->json_file, report, err))
            return false;
    }
    if (!config->svg_file)
        return true;
    SCOPED_BUFFER picture = {0};
    report_write_svg(&picture, target, points, count);
    return file_write(config->svg_file, &picture, err);
}

bool sweep_run(const struct target *target, struct error *err)
{
    const struct bench_config *config = target->config;
    size_t count = config->request_rate.count;
    if (count == 0)
        count = bench_concurrencies(config).count;
    SCOPED_MEMORY struct point *points = calloc(count, sizeof *points);
    if (!points)
        return error_out_of_memory(err);

    SCOPED_BUFFER text = {0};
    report_write_table_head(&text, target);
    bench_print(config, &text);
    uint32_t failed = 0;
    const struct error *first_failure = NULL;
    for (uint32_t i = 0; i < count; i++) {
        points[i] = plan_point(config, i);
        if (!point_measure(&points[i], target, err))
            return false;
        report_write_table_row(&text, &points[i]);
        bench_print(config, &text);
        warn_of_doubts(&points[i], config);
        failed += points[i].figures.failed;
        if (failed > 0 && !first_failure)
            first_failure = &points[i].first_failure;
    }
    if (!write_files(target, points, count, err))
        return false;
    return !first_failure ||
           error_set(err, first_failure->code, "%u requests failed; the first: %s", failed,
                     first_failure->message);
}
