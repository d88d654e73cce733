/* The normalizer of tokenizer.json: Unicode's four forms, Prepend and Replace. */
#pragma once

#include "base/buffer.h"
#include "base/json.h"
#include "base/scoped.h"
#include "runtime/text/tokenizer/tokens/tokens.h"

struct normalizer;

/* `json` may be NULL, for one that changes nothing. */
struct normalizer *normalizer_new(const json_t *json, struct error *err);
void normalizer_free(struct normalizer *normalizer); /* Accepts NULL. */
DEFINE_SCOPED(normalizer)

/* Rewrites valid UTF-8, and moves the ascending `ranges` along with their text. A range that
 * begins or ends inside something replaced takes in the whole replacement. */
bool normalizer_apply(const struct normalizer *normalizer, struct buffer *text,
                      struct text_range *ranges, size_t range_count, struct error *err);
