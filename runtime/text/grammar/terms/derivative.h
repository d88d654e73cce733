/* The derivative of a term by a character matches what may follow that character (Brzozowski). */
#pragma once

#include "runtime/text/grammar/terms/term.h"

/* Starts with `terms` set, and the rest zero. */
struct deriver {
    struct terms *terms;
    uint32_t character;
    bool at_start;
    struct words holding_sets; /* The sets that the last derivative found the character in. */
    struct words lacking_sets;
};

void deriver_release(struct deriver *deriver);
#define SCOPED_DERIVER __attribute__((cleanup(deriver_release))) struct deriver

uint32_t derive(struct deriver *deriver, uint32_t term, uint32_t character, bool at_start);
/* Those of `candidates` that would have given the same as the last derivative's character. */
uint32_t deriver_alike_characters(struct deriver *deriver, uint32_t candidates);

/* `text` must be valid UTF-8. */
bool term_matches(struct terms *terms, uint32_t term, const char *text, size_t length);
