/* What this processor is, and which inner loops it can run. */
#pragma once

#include "kernels/cpu/cpu_backend.h"
#include "kernels/cpu/simd/routines.h"

/* `instructions` must not exceed cpu_best_instructions(). */
const struct routines *processor_routines(enum cpu_instructions instructions);
void processor_name(char *name, size_t size);
