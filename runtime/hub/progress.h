/* Shows a download on standard error: a bar on a terminal, a few log lines elsewhere. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct hub_progress {
    const char *file;
    uint64_t resumed_bytes;  /* What an earlier run left. */
    uint64_t received_bytes; /* Includes those. */
    uint64_t total_bytes;    /* 0 if the hub did not say. */
    double started_at;
    double shown_at;
    bool on_terminal;
};

struct hub_progress hub_progress_start(const char *file, uint64_t resumed_bytes,
                                       uint64_t total_bytes);
void hub_progress_update(struct hub_progress *progress, uint64_t received_bytes);
void hub_progress_stop(struct hub_progress *progress, bool finished);
