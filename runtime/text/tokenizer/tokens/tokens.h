/* What goes into a tokenizer and comes out of it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

enum {
    NO_TOKEN = -1
};

/* Starts as {0}. */
struct token_list {
    int32_t *ids;
    size_t count;
    size_t capacity;
};

bool token_list_append(struct token_list *list, int32_t id, struct error *err);
bool token_list_extend(struct token_list *list, const int32_t *ids, size_t count,
                       struct error *err);
void token_list_release(struct token_list *list); /* Leaves it as {0}. */
#define SCOPED_TOKEN_LIST __attribute__((cleanup(token_list_release))) struct token_list

/* The bytes from `start` up to, but without, `end`. */
struct text_range {
    size_t start;
    size_t end;
};

struct encode_options {
    bool add_special_tokens; /* Those of the post-processor, such as BOS. */
    /* A client's text: ascending and disjoint. No control token is matched that overlaps one of
     * these. Nothing else changes: merges cross their edges, and other added tokens match. */
    const struct text_range *client_ranges;
    size_t client_range_count;
    /* Added tokens that a client may not write either, though they are no control tokens. */
    const int32_t *guarded_ids;
    size_t guarded_count;
    /* Unless it is 0, encoding may stop, and succeed, once the list holds this many tokens. They
     * then show only that the text is too long. */
    size_t enough_tokens;
};

struct token_bytes {
    const char *data; /* Never NULL. Need not be whole characters. */
    size_t length;
};
