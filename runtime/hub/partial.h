/* A blob while it arrives, as ETAG.RANDOM.incomplete. On some file systems locks do nothing, so the
 * name alone says who owns it. A download resumes by renaming what another left, and if that one
 * still lives, it notices before its next write. Nothing is ever truncated or appended blindly,
 * so a late write cannot spoil a file that its new owner has finished. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

/* Starts with `whole` set and a `descriptor` of -1. */
struct hub_partial {
    const char *whole; /* The path that it will have. Borrowed. */
    int descriptor;
    char path[PATH_MAX];
    uint64_t size;
};

/* Takes over the longest of the earlier tries, or starts afresh. */
bool hub_partial_resume(struct hub_partial *partial, struct error *err);
bool hub_partial_restart(struct hub_partial *partial, struct error *err);
bool hub_partial_append(struct hub_partial *partial, const char *bytes, size_t length,
                        struct error *err);
/* Whether another process has taken or removed it. Appending and publishing then fail. */
bool hub_partial_is_lost(const struct hub_partial *partial);
/* Gives it its final name, and removes the other tries. */
bool hub_partial_publish(struct hub_partial *partial, struct error *err);
void hub_partial_close(struct hub_partial *partial); /* What has arrived stays for the next try. */
