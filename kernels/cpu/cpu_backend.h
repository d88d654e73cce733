/* The back end for processors. It has every number format, and refuses only matrices in host
 * memory, with ERROR_UNSUPPORTED.
 *
 * `forward` and `sample` do their work before they return, on the calling thread and
 * config->threads - 1 others. KV pages and scratch memory are committed as they are first used.
 * The memory plan gives the whole host's memory, within the cgroup's limit: ranks share it. */
#pragma once

#include "kernels/backend.h"

/* Each includes those before it. */
enum cpu_instructions {
    CPU_PORTABLE,
    CPU_AVX2,
    CPU_AVX512,
    CPU_AVX512_BF16,
};

enum cpu_instructions cpu_best_instructions(void);

/* Uses the best instructions, unless config->portable. Free it with calls->free. */
struct backend *cpu_backend_open(const struct backend_config *config, struct error *err);
/* For tests and benchmarks. Fails if the processor lacks these instructions. */
struct backend *cpu_backend_open_with(const struct backend_config *config,
                                      enum cpu_instructions instructions, struct error *err);
