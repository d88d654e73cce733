/* What the front tells its workers, and which of that could change a reply. For crew.c alone. */
#pragma once

#include "runtime/ranks/front/crew.h"

/* All but the rank and its card. */
bool setup_describe(const struct crew *crew, struct setup_message *setup, struct error *err);
/* From each worker's latest plan and the weights that it last loaded. */
bool setup_fingerprint(const struct crew *crew, struct digest *fingerprint, struct error *err);
