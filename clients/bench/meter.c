#include "clients/bench/meter.h"

#include <math.h>

#include "base/buffer.h"

struct meter {
    struct figures totals;
    double earliest_sent;
    double latest_end;
    /* Arrays of doubles. */
    struct buffer first_token;
    struct buffer between_tokens;
    struct buffer whole_request;

    uint32_t streams;
    uint32_t decoding;
    double steady_since; /* Infinite unless all streams are decoding. */
    /* Sums over the gaps between tokens that lie wholly in steady time. Counting whole gaps, and
     * not the tokens in a window, keeps the window's ragged edges out of the rate. */
    double steady_gaps;
    double steady_tokens;
    double steady_prompts;
    double steady_outputs;
    uint64_t untimed_tokens; /* Of completed requests. */
};

struct meter *meter_new(uint32_t streams, struct error *err)
{
    struct meter *meter = malloc(sizeof *meter);
    if (!meter) {
        error_out_of_memory(err);
        return NULL;
    }
    *meter =
        (struct meter){.streams = streams, .earliest_sent = INFINITY, .steady_since = INFINITY};
    return meter;
}

void meter_free(struct meter *meter)
{
    if (!meter)
        return;
    buffer_release(&meter->first_token);
    buffer_release(&meter->between_tokens);
    buffer_release(&meter->whole_request);
    free(meter);
}

static void add_sample(struct buffer *samples, double value)
{
    buffer_append(samples, &value, sizeof value);
}

void meter_tokens(struct meter *meter, struct stream_timing *stream, uint32_t count, double now)
{
    if (stream->output_tokens == 0) {
        add_sample(&meter->first_token, now - stream->sent);
        if (++meter->decoding == meter->streams)
            meter->steady_since = now;
    } else {
        add_sample(&meter->between_tokens, now - stream->latest_token);
        if (stream->latest_token >= meter->steady_since) {
            meter->steady_gaps += now - stream->latest_token;
            meter->steady_tokens += count;
            meter->steady_prompts += (double)count * stream->prompt_tokens;
            meter->steady_outputs += count * (stream->output_tokens + (count - 1) / 2.0);
        }
    }
    stream->output_tokens += count;
    stream->latest_token = now;
}

void meter_untimed_tokens(struct stream_timing *stream, uint32_t count)
{
    stream->output_tokens += count;
    stream->untimed_tokens += count;
}

void meter_end(struct meter *meter, const struct stream_timing *stream, bool completed, double now)
{
    meter->decoding -= stream->latest_token > 0;
    meter->steady_since = INFINITY;
    meter->earliest_sent = fmin(meter->earliest_sent, stream->sent);
    meter->latest_end = now;
    if (!completed) {
        meter->totals.failed++;
        return;
    }
    meter->totals.completed++;
    meter->totals.prompt_tokens += stream->prompt_tokens;
    meter->totals.cached_tokens += stream->cached_tokens;
    meter->totals.output_tokens += stream->output_tokens;
    meter->untimed_tokens += stream->untimed_tokens;
    add_sample(&meter->whole_request, now - stream->sent);
}

static int compare_doubles(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* Interpolates between the two nearest samples, as NumPy does. */
static double quantile(const double *sorted, size_t count, double share)
{
    double position = share * (double)(count - 1);
    double below = sorted[(size_t)floor(position)];
    double above = sorted[(size_t)ceil(position)];
    return below + (above - below) * (position - floor(position));
}

static bool summarize(struct buffer *samples, struct distribution *distribution, struct error *err)
{
    *distribution = (struct distribution){NAN, NAN, NAN, NAN, NAN};
    double *values = (double *)samples->data;
    size_t count = samples->length / sizeof *values;
    if (count > 0) {
        qsort(values, count, sizeof *values, compare_doubles);
        double sum = 0;
        for (size_t i = 0; i < count; i++)
            sum += values[i];
        *distribution = (struct distribution){
            .mean = sum / (double)count,
            .p50 = quantile(values, count, 0.5),
            .p90 = quantile(values, count, 0.9),
            .p99 = quantile(values, count, 0.99),
            .max = values[count - 1],
        };
    }
    return buffer_check(samples, err);
}

bool meter_read(struct meter *meter, struct figures *figures, struct error *err)
{
    *figures = meter->totals;
    figures->seconds = meter->latest_end - meter->earliest_sent;
    figures->steady_tokens_per_second = figures->steady_context = NAN;
    if (meter->steady_gaps > 0) {
        figures->steady_seconds = meter->steady_gaps / meter->streams;
        uint64_t timed = figures->output_tokens - meter->untimed_tokens;
        double scale = timed > 0 ? (double)figures->output_tokens / (double)timed : 1;
        figures->steady_tokens_per_second = scale * meter->steady_tokens / figures->steady_seconds;
        figures->steady_context =
            (meter->steady_prompts + scale * meter->steady_outputs) / meter->steady_tokens;
    }
    return summarize(&meter->first_token, &figures->first_token, err) &&
           summarize(&meter->between_tokens, &figures->between_tokens, err) &&
           summarize(&meter->whole_request, &figures->whole_request, err);
}
