/* What every drafter knows of the seated sequences, and the best that they offer for a step. */
#pragma once

#include "base/scoped.h"
#include "runtime/engine/request/request.h"
#include "runtime/model/describe/speculation.h"

struct draft_offer {
    uint32_t count;
    float chances[MAX_DRAFTS]; /* That each is accepted. They never rise. */
    /* They last until the slot's next offer. Guesses are as struct batch_sequence has them. The
     * drafts in the slot are here once the step that makes them has returned. */
    const int32_t *tokens;
    bool is_guessed;
};

struct drafters;

/* Borrows `speculation`. */
struct drafters *drafters_new(const struct step_limits *limits,
                              const struct speculation *speculation, struct error *err);
void drafters_free(struct drafters *drafters); /* Accepts NULL. */
DEFINE_SCOPED(drafters)

/* Forgets whoever had the sequence's slot before. The calls below are for sequences that have
 * begun. */
void drafters_begin(struct drafters *drafters, const struct sequence *sequence);
/* At most `most` drafts, for a sequence whose newest step so far has one row and draws. */
struct draft_offer drafters_offer(struct drafters *drafters, const struct sequence *sequence,
                                  uint32_t most);

/* These are about the workers' drafter. See slot_drafts.h. */
void drafters_note_slot(struct drafters *drafters, const struct sequence *sequence,
                        const int32_t *tokens, uint32_t count);
float drafters_slot_rate(const struct drafters *drafters, const struct sequence *sequence);
/* Whether it has lately been right for anybody. */
bool drafters_slot_is_proven(const struct drafters *drafters);
