/* The decoder of tokenizer.json, applied once to each token to give its bytes: ByteLevel,
 * Metaspace, Replace, ByteFallback, Fuse and Strip. */
#pragma once

#include "base/json.h"
#include "runtime/text/tokenizer/tokens/vocabulary.h"

/* What a text loses of the spaces in its first token. */
enum opening_rule {
    KEEP_SPACES,
    DROP_LEADING_SPACE,
    DROP_ALL_SPACES,
};

/* Starts as {0}. */
struct decoded_tokens {
    struct buffer bytes;
    uint32_t *offsets; /* For each id, and one past the last. */
    enum opening_rule opening;
};

bool decode_vocabulary(const json_t *decoder, const struct vocabulary *vocabulary,
                       struct decoded_tokens *decoded, struct error *err);
void decoded_tokens_release(struct decoded_tokens *decoded);
