#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/buffer.h"
#include "base/error.h"

void descriptor_close(int *descriptor); /* Accepts -1, and leaves it. */
#define SCOPED_DESCRIPTOR __attribute__((cleanup(descriptor_close))) int

/* Appends a whole file. A missing one is ERROR_NOT_FOUND. */
bool file_read(const char *path, size_t max_bytes, struct buffer *contents, struct error *err);
/* Replaces a file's contents. The path "-" is standard output. */
bool file_write(const char *path, const struct buffer *contents, struct error *err);
bool file_exists(const char *path);
/* The caller frees the result. NULL when memory runs out. */
char *path_join(const char *folder, const char *name, struct error *err);
