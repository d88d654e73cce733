/* What to do when the workers fail: whom to blame, how long to wait, and when to give up. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "runtime/engine/roster/roster.h"

enum {
    /* A sequence's strikes are the failures that it was part of since its last progress. One
     * failure may be anybody's. */
    STRIKES_TO_SUSPECT = 2,
    STRIKES_TO_CONVICT = 4,
    /* Counted for the engine, from anybody's last progress. */
    FAILURES_TO_GIVE_UP = 6,
};

/* A suspect runs alone until it makes progress. */
static inline bool recovery_suspects(const struct sequence *sequence)
{
    return sequence->strikes >= STRIKES_TO_SUSPECT;
}

bool recovery_suspects_any(const struct request *request);

static inline void recovery_acquit(struct sequence *sequence)
{
    sequence->strikes = 0;
}

/* Gives a strike to each sequence in an open step. Returns whether that has found the cause, whose
 * request has then been failed. */
bool recovery_blame(struct roster *roster, const struct error *cause);

/* Starts as {0}. */
struct recovery {
    uint32_t failures;
};

void recovery_note_progress(struct recovery *recovery);
/* `uptime` is how long these workers had been ready. When it is time to give up, this returns
 * false and says so in front of the failure's `cause`. */
bool recovery_note_failure(struct recovery *recovery, double uptime, struct error *cause);
double recovery_delay(const struct recovery *recovery); /* Before the next start, in seconds. */
