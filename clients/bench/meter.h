/* Turns the times at which tokens arrive into the figures of one point. It reads no clock. */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "base/scoped.h"

/* In seconds. All are NaN without a sample. */
struct distribution {
    double mean;
    double p50;
    double p90;
    double p99;
    double max;
};

struct figures {
    uint32_t completed;
    uint32_t failed;
    double seconds;
    uint64_t prompt_tokens; /* These three are of completed requests. */
    uint64_t cached_tokens;
    uint64_t output_tokens;
    struct distribution first_token;
    struct distribution between_tokens;
    struct distribution whole_request;

    /* Over the times at which every stream has its first token and none has ended, so that no
     * prompt is being read. The rate and the context are NaN if there was no such time. */
    double steady_seconds;
    double steady_tokens_per_second;
    double steady_context;
};

/* One request. The caller sets the first three, and corrects the counts as it learns them. */
struct stream_timing {
    double sent;
    uint32_t prompt_tokens;
    uint32_t cached_tokens;
    uint32_t output_tokens;
    uint32_t untimed_tokens;
    double latest_token;
};

struct meter;

/* `streams` is the fixed concurrency, or 0. */
struct meter *meter_new(uint32_t streams, struct error *err);
void meter_free(struct meter *meter); /* Accepts NULL. */
DEFINE_SCOPED(meter)

void meter_tokens(struct meter *meter, struct stream_timing *stream, uint32_t count, double now);
/* Tokens that turn out to have shared the stream's events. They count as spread over them all. */
void meter_untimed_tokens(struct stream_timing *stream, uint32_t count);
void meter_end(struct meter *meter, const struct stream_timing *stream, bool completed, double now);
bool meter_read(struct meter *meter, struct figures *figures, struct error *err);
