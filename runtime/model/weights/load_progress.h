/* Told from time to time how far loading is, by any one thread at a time. */
#pragma once

#include <stdint.h>

struct load_progress {
    void (*report)(void *context, uint64_t done_bytes, uint64_t total_bytes);
    void *context;
};

/* Accepts NULL. */
static inline void load_progress_report(const struct load_progress *progress, uint64_t done_bytes,
                                        uint64_t total_bytes)
{
    if (progress)
        progress->report(progress->context, done_bytes, total_bytes);
}
