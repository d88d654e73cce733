/* Plans, allocates and frees the back end's memory. */
#pragma once

#include "kernels/cpu/state.h"

/* Fills with NaN all the scratch memory that the step could use. */
void memory_poison_scratch(struct cpu *cpu);
void memory_poison_all_but_plain(struct cpu *cpu); /* Of the activations. */
/* With poison, shows a later read of it, which on a card would get stale bytes. */
void memory_consume(struct cpu *cpu, struct activation *input);
void memory_free(struct cpu *cpu);
