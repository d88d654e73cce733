/* One choice of a reply. It gathers what the engine reports until it is written out: after each
 * token for a stream, and once at the end for a plain reply. So the two always agree. */
#pragma once

#include "base/buffer.h"
#include "runtime/engine/request/events.h"
#include "runtime/text/reply/reply_parser.h"
#include "server/api/generation_request.h"

/* What has gathered. All but the first two hold the items of a JSON list. */
enum choice_column {
    CHOICE_TEXT,
    CHOICE_REASONING,
    CHOICE_TOOL_CALLS,
    CHOICE_TOKEN_IDS,
    CHOICE_TOKENS,
    CHOICE_LOGPROBS,
    CHOICE_TOP_LOGPROBS,
    CHOICE_TEXT_OFFSETS,
    CHOICE_COLUMN_COUNT,
};

struct choice {
    const struct served_model *model;
    const struct generation_request *request;
    const struct prompt *prompt;
    uint32_t index;
    bool started; /* It has had its first event. */
    bool written; /* A part of it has been sent. */
    enum finish_reason finish;
    size_t characters;           /* Of a completion's tokens so far. */
    size_t echo_bytes;           /* Those of the echo that its tokens so far cover. */
    struct reply_parser *parser; /* Of a chat. */
    struct buffer columns[CHOICE_COLUMN_COUNT];
};

/* What differs between the wire formats. */
struct choice_shape {
    const char *id_prefix;
    const char *object;
    const char *chunk_object;
    /* The members of a chunk of its own that opens each streamed choice, or NULL. */
    const char *opening;
    bool (*add)(struct choice *choice, const struct event *event, struct error *err);
    /* Appends members, each after a comma. Returns the finish reason, or NULL. */
    const char *(*write)(const struct choice *choice, struct buffer *out);
};

extern const struct choice_shape completion_shape;
extern const struct choice_shape chat_shape;

bool choice_add(struct choice *choice, const struct event *event, struct error *err);
/* Starts a choice with what `scores` has gathered of its prompt. */
void choice_inherit(struct choice *choice, const struct choice *scores);
size_t choice_gathered_bytes(const struct choice *choice);
/* Appends one JSON object, and forgets what had gathered. */
void choice_write(struct choice *choice, struct buffer *out);
void choice_release(struct choice *choice);

/* For the shapes. */
struct buffer *choice_next_item(struct choice *choice, enum choice_column column);
void choice_write_list(const struct choice *choice, enum choice_column column, const char *name,
                       struct buffer *out);
void choice_write_token(const struct choice *choice, int32_t token, struct buffer *out);
void choice_write_logprob(float logprob, struct buffer *out);
const char *finish_reason_name(enum finish_reason reason); /* NULL for FINISH_NONE. */
