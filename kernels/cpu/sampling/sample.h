/* From logits to results: penalties, edits and masks, then the choice of a token. */
#pragma once

#include "kernels/cpu/state.h"

/* How much scratch memory sampling needs for each thread. */
size_t sample_scratch_bytes(const struct backend_config *config);
void sample_outputs(struct cpu *cpu, const struct sampling *sampling,
                    struct output_result *results);
