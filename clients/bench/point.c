#include "clients/bench/point.h"

#include <ctype.h>
#include <math.h>

#include "base/arithmetic.h"
#include "base/clock.h"
#include "clients/api/reply.h"
#include "clients/bench/traffic.h"

enum {
    REQUESTS_PER_STREAM = 4,
    SECONDS_OF_ARRIVALS = 10,
};

static const double busy_client = 0.9;
static const double least_share_computed = 0.9;    /* Random prompts may begin alike by chance. */
static const uint64_t arrivals_index = UINT64_MAX; /* For their seed: no request has it. */

struct stream {
    struct run *run;
    struct stream_timing timing;
    bool has_usage;
};

struct run {
    struct point *point;
    const struct target *target;
    struct meter *meter;
    struct stream *streams;
    uint32_t begun; /* Streams that have had a token. */
    bool gave_up;
};

static bool peek_count(const char *event, const char *quoted_name, uint32_t *count)
{
    const char *value = reply_peek(event, quoted_name);
    if (!value || !isdigit((uint8_t)*value))
        return false;
    *count = (uint32_t)strtoul(value, NULL, 10);
    return true;
}

static bool has_text(const char *event)
{
    static const char *const names[] = {"\"text\"", "\"content\"", "\"reasoning\"",
                                        "\"reasoning_content\""};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *value = reply_peek(event, names[i]);
        if (value && value[0] == '"' && value[1] != '"')
            return true;
    }
    return false;
}

/* Usage counts tokens exactly. A server that sends it only at the end is taken to send a token in
 * each event, and is corrected then. */
static bool count_event(void *context, const char *event, size_t length, struct error *err)
{
    (void)length;
    (void)err;
    struct stream *stream = context;
    struct stream_timing *timing = &stream->timing;
    uint32_t total = 0;
    bool has_usage = peek_count(event, "\"completion_tokens\"", &total);
    bool is_correction = has_usage && !stream->has_usage && timing->output_tokens > 0;
    if (has_usage) {
        stream->has_usage = true;
        peek_count(event, "\"prompt_tokens\"", &timing->prompt_tokens);
        peek_count(event, "\"cached_tokens\"", &timing->cached_tokens);
    }

    uint32_t seen = has_usage && !is_correction ? total : timing->output_tokens + has_text(event);
    if (seen > timing->output_tokens) {
        stream->run->begun += timing->output_tokens == 0;
        meter_tokens(stream->run->meter, timing, seen - timing->output_tokens, clock_now());
    }
    if (total > timing->output_tokens)
        meter_untimed_tokens(timing, total - timing->output_tokens);
    return true;
}

/* Each of these would flatter the server, or leave nothing to time. */
static bool check_served_in_full(const struct stream *stream, struct error *err)
{
    const struct run *run = stream->run;
    const struct bench_config *config = run->target->config;
    const struct stream_timing *timing = &stream->timing;
    if (timing->prompt_tokens < config->prompt_tokens)
        return error_set(err, ERROR_UNSUPPORTED, "the server cut a prompt of %u tokens to %u",
                         config->prompt_tokens, timing->prompt_tokens);
    if (timing->prompt_tokens <
        timing->cached_tokens + least_share_computed * config->prompt_tokens)
        return error_set(err, ERROR_UNSUPPORTED, "%u of a new prompt's %u tokens came from a cache",
                         timing->cached_tokens, timing->prompt_tokens);
    if (timing->output_tokens < config->output_tokens)
        return error_set(
            err, ERROR_UNSUPPORTED, "a reply had %u %s, not %u: %s", timing->output_tokens,
            stream->has_usage ? "tokens" : "events", config->output_tokens,
            stream->has_usage ? "the context is too short, or the server lacks ignore_eos"
                              : "without usage in the stream, its tokens cannot be counted");
    if (run->point->needs_all_streams && run->begun < run->point->concurrency)
        return error_set(err, ERROR_UNSUPPORTED,
                         "only %u of %u streams had begun when the first one ended: the server "
                         "runs fewer at once, or reads few prompt tokens in a step",
                         run->begun, run->point->concurrency);
    return true;
}

static void end_stream(void *context, const struct error *failure)
{
    static const struct error silence = {ERROR_INVALID, "a reply held no token"};
    struct stream *stream = context;
    struct point *point = stream->run->point;
    if (!failure && stream->timing.output_tokens == 0)
        failure = &silence;
    struct error shortfall;
    if (!failure && point->is_strict && !check_served_in_full(stream, &shortfall))
        failure = &shortfall;
    stream->run->gave_up |= failure && point->is_strict;
    if (failure && point->first_failure.code == ERROR_NONE)
        point->first_failure = *failure;
    meter_end(stream->run->meter, &stream->timing, !failure, clock_now());
}

static json_t *make_body(const struct run *run, uint32_t index)
{
    const struct target *target = run->target;
    const struct bench_config *config = target->config;
    uint64_t seed = target_seed(target, run->point->index, index) + run->point->novelty;
    SCOPED_JSON *request =
        target_request(target, seed, config->prompt_tokens, config->output_tokens);
    if (!request_add(request, json_pack("{s:b, s:f, s:f}", "ignore_eos", 1, "temperature",
                                        config->temperature, "top_p", config->top_p)))
        return NULL;
    int sampling_seed = (int)(seed >> 33); /* 31 bits, which any server takes. */
    if (config->temperature > 0 && !request_add(request, json_pack("{s:i}", "seed", sampling_seed)))
        return NULL;
    SCOPED_JSON *body = target_request_body(target, request, true, config->cache_salt);
    const struct text_list *adapters = &config->lora_modules;
    if (adapters->count > 0 &&
        !request_add(body, json_pack("{s:s}", "model", adapters->items[index % adapters->count])))
        return NULL;
    return MOVE(body);
}

static bool start_stream(void *context, uint32_t index, double arrival, struct error *err)
{
    static const struct call_handlers handlers = {count_event, end_stream};
    struct run *run = context;
    const struct target *target = run->target;
    SCOPED_JSON *body = make_body(run, index);
    if (!body)
        return error_out_of_memory(err);
    struct stream *stream = &run->streams[index];
    if (!client_start(target->client, target->route, body, &handlers, stream, err))
        return false;
    /* An arrival that had to wait is timed from when it was due, as its user would time it. */
    *stream = (struct stream){
        .run = run,
        .timing.sent = arrival > 0 ? arrival : clock_now(),
        .timing.prompt_tokens = target->config->prompt_tokens,
    };
    return true;
}

static uint32_t request_count(const struct point *point, const struct bench_config *config)
{
    if (config->requests != CONFIG_AUTO)
        return config->requests;
    if (point->rate > 0)
        return (uint32_t)ceil(point->rate * SECONDS_OF_ARRIVALS);
    return point->concurrency * REQUESTS_PER_STREAM;
}

bool point_measure(struct point *point, const struct target *target, struct error *err)
{
    uint32_t count = request_count(point, target->config);
    SCOPED(meter) *meter = meter_new(point->rate > 0 ? 0 : MIN(point->concurrency, count), err);
    SCOPED_MEMORY struct stream *streams = calloc(count, sizeof *streams);
    if (!meter || !streams)
        return error_out_of_memory(err);

    struct run run = {.point = point, .target = target, .meter = meter, .streams = streams};
    struct traffic traffic = {
        .label = point->label,
        .count = count,
        .concurrency = point->concurrency,
        .rate = point->rate,
        .seed = target_seed(target, point->index, arrivals_index),
        .start = start_stream,
        .context = &run,
        .stop = &run.gave_up,
    };
    struct draft_counts drafts_before = draft_counts_read(target->client);
    clock_t processor_time = clock();
    if (!traffic_run(target->client, &traffic, err))
        return false;
    if (run.gave_up) {
        *err = point->first_failure;
        return false;
    }
    double processor_seconds = (double)(clock() - processor_time) / CLOCKS_PER_SEC;
    if (!meter_read(meter, &point->figures, err))
        return false;
    point->client_load = processor_seconds / point->figures.seconds;
    point->drafts = draft_counts_since(target->client, drafts_before);
    return true;
}

void point_warn_if_client_was_busy(const struct point *point)
{
    if (point->client_load > busy_client && point->figures.seconds > 1)
        log_warning("at %s this client was busy %.0f%% of the time, and may be the limit",
                    point->label, point->client_load * 100);
}
