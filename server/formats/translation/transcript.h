/* A request of another format, as it is rewritten into the shape of
 * server/api/readers/conversation.h.
 *
 * Fields that the format does not know pass through, so a chat's extensions work on every route.
 * A failure sticks in the request's `failure`, and later calls do no harm. JSON arguments are
 * borrowed unless a comment says otherwise. */
#pragma once

#include "server/api/request/generation_request.h"
#include "server/formats/translation/origins.h"

struct transcript {
    struct api_error *failure;
    struct origins origins;
    json_t *body, *messages, *tools;

    /* The message that is being written. */
    const char *role; /* NULL if there is none. */
    const json_t *answered_call;
    json_t *parts, *calls;
    struct buffer reasoning;
};

/* The names are the client's, for its list of messages and for a tool's schema. */
struct transcript transcript_begin(const struct fields *fields, const char *messages_field,
                                   const char *schema_key);
void transcript_release(struct transcript *transcript);
#define SCOPED_TRANSCRIPT __attribute__((cleanup(transcript_release))) struct transcript

/* Sets a field of the conversation, which stands for the client's `origin`. Takes `value`, which
 * is NULL if memory ran out. */
void transcript_set(struct transcript *transcript, const char *field, const char *origin,
                    json_t *value);
void transcript_set_schema(struct transcript *transcript, const char *origin, const json_t *schema);

/* `role` must outlive the transcript. */
void transcript_start_message(struct transcript *transcript, const char *role,
                              const struct place *origin);
/* Starts a tool's message. `call_id` may be NULL. */
void transcript_start_result(struct transcript *transcript, const json_t *call_id,
                             const struct place *origin);
bool transcript_is_in(const struct transcript *transcript, const char *role);

/* These add to the message. JSON that a failed read left NULL adds nothing. */
void transcript_add_text(struct transcript *transcript, const json_t *text);
void transcript_add_bytes(struct transcript *transcript, const char *text, size_t length);
void transcript_add_reasoning(struct transcript *transcript, const char *text, size_t length);
void transcript_add_call(struct transcript *transcript, const json_t *id, const json_t *name,
                         const json_t *arguments);
/* Text of ours, which stands for something that the client sent. */
void transcript_add_note(struct transcript *transcript, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* What the model cannot take in. In a tool's result, it gets a note instead. */
void transcript_add_image(struct transcript *transcript);
void transcript_add_file(struct transcript *transcript);

/* Only `name` is needed. */
struct tool_offer {
    const json_t *name, *description, *parameters, *strict;
    /* What a chat's tool has no field for goes into its description. */
    const json_t *preface; /* A string. */
    const char *detail_label;
    const json_t *detail; /* Any JSON. */
};
void transcript_add_tool(struct transcript *transcript, const struct tool_offer *offer,
                         const struct place *origin);

/* Either ends the transcript. The first is conversation_read, and the second counts its prompt. */
bool transcript_read(struct transcript *transcript, struct generation_request *request,
                     const struct served_model *model);
bool transcript_count(struct transcript *transcript, const struct served_model *model,
                      size_t *token_count);
