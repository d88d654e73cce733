/* Reads the JSON of a reply, or of one event of a stream. The text is followed by a NUL. */
#pragma once

#include "base/json.h"

/* Finds the first member of that name at any depth without parsing, for the hot path of a
 * benchmark. Returns where its value begins, or NULL. `quoted_name` includes its quotes. */
const char *reply_peek(const char *text, const char *quoted_name);
/* Unlike json_parse, this takes a NUL in a member's name, as top_logprobs may hold: every NUL
 * becomes U+2400. */
json_t *reply_parse(const char *text, size_t length, struct error *err);
/* Fails with the server's own message if the reply is an error. */
bool reply_check(const char *text, size_t length, struct error *err);
/* Sets `err` from the body of a reply whose status is an error, whatever that holds. */
void reply_explain_refusal(const char *text, size_t length, struct error *err);

json_t *reply_choice(const json_t *reply); /* The first, or NULL. */
/* These work on either route, plain or streamed, and give a JSON string or NULL. */
json_t *choice_content(const json_t *choice);
json_t *choice_reasoning(const json_t *choice);
