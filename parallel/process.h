/* One child process: how it starts, what it inherits, and how it ends. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#include "base/error.h"

enum {
    PROCESS_FIRST_DESCRIPTOR = 3,
    PROCESS_MAX_DESCRIPTORS = 2,
};

/* The child finds `descriptors` from PROCESS_FIRST_DESCRIPTOR on, and has no others but standard
 * output and error. It has SIGINT, SIGTERM and SIGHUP blocked, and no secrets in its environment.
 */
bool process_start(const char *program, char *const *arguments, const int *descriptors,
                   size_t descriptor_count, pid_t *pid, struct error *err);
/* Waits up to `seconds` for the child's end, and says in `how` what it was. */
bool process_reap(pid_t pid, double seconds, struct error *how);
/* Whether the child has begun to end by a signal or with a status other than 0, and then how. A
 * GPU's driver may keep it from being reaped for long after that. */
bool process_is_failing(pid_t pid, struct error *how);
bool process_is_stopped(pid_t pid);
