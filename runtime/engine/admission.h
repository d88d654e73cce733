/* Seats a waiting sequence if the pool has room for it, on whatever pages it can share. */
#pragma once

#include <stdbool.h>

#include "runtime/engine/roster.h"
#include "runtime/engine/scheduled_step.h"

/* A slot must be free. On success the pool holds the pages for a first chunk of any size, and
 * `step` has the copies that the chunk needs. */
bool admission_try(struct roster *roster, struct sequence *sequence, struct scheduled_step *step);
