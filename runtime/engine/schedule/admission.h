/* Seats a waiting sequence if the pool has room for it, on whatever pages it can share. */
#pragma once

#include <stdbool.h>

#include "runtime/engine/roster/roster.h"
#include "runtime/engine/schedule/step_outline.h"

/* A slot must be free. On success the pool has room for a first chunk of any size beside the
 * outline's promised pages, and the outline's step has the copies that the chunk needs. */
bool admission_try(struct roster *roster, struct sequence *sequence, struct step_outline *outline);
