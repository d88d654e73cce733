/* Files that people bring in place of a safetensors model, each with what to use instead.
 * These return false, with that advice, if they find one. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/* By the open file's first bytes: a Git LFS pointer, GGUF or a pickle. */
bool refuse_foreign_contents(int file, struct error *err);
/* By its name, if `path` is a file; if it is a folder, by the names in it. */
bool refuse_foreign_names(const char *path, struct error *err);
