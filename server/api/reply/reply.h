/* Turns the engine's events for one request into items, which its format writes.
 *
 * An answer is a series of blocks: text, reasoning or a call. Each is opened, extended at least
 * once and closed before the next. Every token has an item too, after all those that it caused. */
#pragma once

#include "server/api/reply/answer.h"
#include "server/api/reply/usage.h"
#include "server/api/request/generation_request.h"

enum reply_item_kind {
    REPLY_OPEN,
    REPLY_EXTEND,
    REPLY_CLOSE,
    REPLY_TOKEN,
    /* A token of a prompt that is scored. Its `answer` is a stand-in: what the format gathers there
     * becomes the `openings` of the prompt's answers. */
    REPLY_SCORE,
    REPLY_VECTOR, /* The whole answer to a prompt of an embedding model or a reranker. */
};

enum reply_block {
    BLOCK_NONE,
    BLOCK_TEXT,
    BLOCK_REASONING,
    BLOCK_CALL,
};

/* Valid only while the format adds it. */
struct reply_item {
    enum reply_item_kind kind;
    struct answer *answer;

    enum reply_block block;
    const char
        *text; /* What extends it: whole characters, never none. A call's is its arguments. */
    size_t length;
    uint32_t call_index; /* These three come with every item of a call. */
    const char *call_id;
    const char *call_name;
    bool call_is_broken; /* At its close: it was cut off or went wrong after it had opened. */

    int32_t token; /* NO_TOKEN for hidden reasoning, and to end an answer of no tokens. */
    /* NULL unless asked for, and for a prompt's first token, which nothing predicts. */
    const struct output_result *logprobs;
    const float *vector; /* As pooled, with all of the model's width. */
};

enum {
    REPLY_SPILL_BYTES = 16 << 20 /* Each time that a plain reply gathers so much, it is spilled. */
};

/* Formats only read it. */
struct reply {
    const struct served_model *model;
    const struct generation_request *request;
    const char *id;
    struct answer *answers; /* The first prompt's, then the second's. */
    size_t answer_count;
    struct usage usage; /* So far, with the token that is being added. */
    /* Of the weights that have made it so far. Several are joined by "+", in order. */
    struct buffer fingerprint;
    uint32_t fingerprint_changes; /* Since it began. */
    /* While a format writes, the rope whose bytes are its `out`: for what must not be copied. */
    struct rope *output;
};

/* The model, the request and the id must outlive the reply. `id` must need no escaping. How a
 * stream begins is appended to `out`. A stream releases each prompt once its answers have begun. */
struct reply *reply_new(const struct served_model *model, struct generation_request *request,
                        const char *id, struct buffer *out, struct error *err);
void reply_free(struct reply *reply); /* Accepts NULL. */

/* The name of its model or adapter, and the fingerprint that it has under these weights. */
const char *reply_model_name(const struct reply *reply);
struct fingerprint reply_fingerprint(const struct reply *reply, uint64_t weights);

/* Takes an event of prompt number `prompt`. A stream's events are appended to `out`,
 * which is NULL for a plain reply. A failure appends nothing. */
bool reply_add(struct reply *reply, size_t prompt, const struct event *event, struct rope *out,
               struct error *err);
/* Appends the end of a stream, or the whole of a plain reply. */
void reply_end(struct reply *reply, struct rope *out);

/* Whether a plain reply has gathered so much that it should move to its file before it takes more.
 * `reply_spill` moves a little. If that fails, nothing is lost, and the rest stays in memory. */
bool reply_needs_spilling(const struct reply *reply);
bool reply_spill(struct reply *reply, struct error *err);

/* What has not been written yet, in memory or spilled. */
size_t reply_held_bytes(const struct reply *reply);
/* Whether it is within the limit on one reply, with what a stream has written but not sent. */
bool reply_check_size(const struct reply *reply, size_t unsent_bytes, struct api_error *failure);
