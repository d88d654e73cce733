/* One prompt of a request, with what each of its answers repeats of it. */
#pragma once

#include "base/shared_buffer.h"
#include "runtime/text/tokenizer/tokenizer.h"

struct prompt {
    /* A reader fills these two. Only a prompt that is scored needs them after its submission. */
    struct token_list tokens;
    struct buffer echo; /* Its text, if the reply repeats that. */
    /* Of a prompt for a vector: where pooling begins, and the tokens that were dropped from its end
     * because they could not change the vector. */
    uint32_t first_exported;
    uint32_t unread_tokens;

    /* As JSON, or NULL if the reply does not have it. */
    struct shared_buffer *spelt_echo; /* Without the quotes. */
    struct shared_buffer *spelt_ids;
    size_t echo_characters;
};

/* Spells, once and away from the loop, what the answers will repeat. */
bool prompt_spell(struct prompt *prompt, bool with_ids, struct error *err);
size_t prompt_spelt_bytes(const struct prompt *prompt);
void prompt_release(struct prompt *prompt); /* Leaves `echo_characters`. */
