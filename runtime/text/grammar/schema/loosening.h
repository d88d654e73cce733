/* Which patterns a loosened schema goes without. */
#pragma once

#include "runtime/text/grammar/terms/term.h"

/* Whether `terms` loosens, and the pattern is one that we cannot read or whose automaton explodes.
 * A budget's failure sticks, so the pattern is tried apart. */
bool pattern_is_dropped(struct terms *terms, const char *pattern, size_t length);
