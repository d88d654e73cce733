/* What this process may use of its machine, within the limits of its cgroups (versions 1 and 2). */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

struct host_memory {
    uint64_t total_bytes;
    uint64_t available_bytes; /* Includes cached files, which the system can drop. */
};

bool host_memory(struct host_memory *memory, struct error *err);
/* The processors in the affinity mask, or the CPU quota rounded up if that is less. At least 1. */
uint32_t host_processor_count(void);

/* For tests: the same, reading proc/ and sys/ under `root`. */
bool host_memory_under(const char *root, struct host_memory *memory, struct error *err);
uint32_t host_processor_count_under(const char *root);
