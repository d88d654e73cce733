/* What the engine reports of a request: its prompt's scores and experts, then its choices' tokens
 * or its vector, then one EVENT_DONE. Times are seconds on clock_now's clock. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "kernels/step.h"
#include "runtime/text/tokenizer/tokenizer.h"

enum event_kind {
    EVENT_SCORE, /* The prompt's token at `position`, from 1 on. Sent once for all choices. */
    EVENT_TOKEN, /* The next token of `choice`. A stop token is sent and counted like any other. */
    /* Those of the prompt's tokens from `position` on, but never its last. Once for all choices. */
    EVENT_EXPERTS,
    EVENT_VECTOR,
    EVENT_DONE,
};

enum finish_reason {
    FINISH_NONE,
    FINISH_STOP,
    FINISH_LENGTH,
    FINISH_ABORT,
    FINISH_REPETITION,
    FINISH_REASON_COUNT,
};

/* A time is 0 if the request never got that far. */
struct request_outcome {
    /* ERROR_NONE if every choice has finished. A cancelled request has ERROR_UNAVAILABLE. */
    struct error error;
    uint32_t generated_tokens; /* Of all choices. */
    uint32_t longest_choice;   /* In generated tokens. */
    double submitted_at;
    double scheduled_at;
    double first_token_at;
    double ended_at;
};

struct event {
    enum event_kind kind;
    void *owner;
    uint32_t cached_tokens; /* Of the prompt. The same in all of a request's events. */
    double time;
    uint64_t weights; /* That made it, as executor_weights_id names them. */

    uint32_t choice;
    uint32_t position; /* In the prompt and the choice's tokens together. */
    /* NO_TOKEN comes with FINISH_ABORT, and with the FINISH_LENGTH of max_tokens 0. */
    int32_t token;
    enum finish_reason finish; /* Set on a choice's last token. */
    bool met_stop_string;      /* It finished at the request's string of this index. */
    uint32_t stop_string;
    bool is_reasoning; /* The token lies between the markers of reasoning. */
    /* Whole characters that can no longer turn out to be part of a stop string. May be empty. */
    const char *text;
    size_t text_length;
    const struct output_result *logprobs; /* NULL unless asked for. */
    /* Whole rows of the export area. A token has the experts of the position before it. */
    const float *exports;
    size_t export_count; /* In floats. */

    const struct request_outcome *outcome; /* With EVENT_DONE. */
};
