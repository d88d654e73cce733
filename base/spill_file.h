/* A temporary file for bytes that would crowd memory. It has no name, and is encrypted under a key
 * that only this object has. One thread reads and writes it; any may hold it and let go. */
#pragma once

#include <stddef.h>

#include "base/error.h"

struct spill_file;

/* In $TMPDIR, or else /var/tmp. The caller is its first holder. */
struct spill_file *spill_file_new(struct error *err);
struct spill_file *spill_file_hold(struct spill_file *file);
/* Accepts NULL. The last holder waits while the kernel frees what was written. */
void spill_file_let_go(struct spill_file *file);

size_t spill_file_length(const struct spill_file *file);
/* After a failure, it may still be read, but not appended to. */
bool spill_file_append(struct spill_file *file, const char *bytes, size_t length,
                       struct error *err);
bool spill_file_read(struct spill_file *file, size_t offset, char *bytes, size_t length,
                     struct error *err);
