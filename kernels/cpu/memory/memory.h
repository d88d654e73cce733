/* Plans, allocates and frees the back end's memory. */
#pragma once

#include "kernels/cpu/state.h"

/* Sets the widths and strides that follow from the configuration. */
void memory_measure(struct cpu *cpu);
/* Fills with NaN all the scratch memory that the step could use. */
void memory_poison_scratch(struct cpu *cpu);
void memory_free(struct cpu *cpu);
