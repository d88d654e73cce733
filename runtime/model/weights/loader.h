/* Fills a back end's weights, after its allocate and with every module declared. `progress` may be
 * NULL. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "kernels/backend.h"
#include "runtime/model/model.h"
#include "runtime/model/weights/weights.h"

static inline void load_progress_report(const struct load_progress *progress, uint64_t done_bytes,
                                        uint64_t total_bytes)
{
    if (progress)
        progress->report(progress->context, done_bytes, total_bytes);
}

/* Gains, biases and rotation tables. Without tensors, gains are 1 and biases 0. */
bool load_vectors(const struct weights *weights, struct backend *backend, struct error *err);
/* Reads the matrices straight into the back end's lanes. */
bool load_matrices(const struct weights *weights, struct backend *backend,
                   const struct load_progress *progress, struct error *err);
/* A random value depends on its place in the whole model, so any rank count gets the same model. */
bool randomize_matrices(const struct weights *weights, struct backend *backend,
                        const struct load_progress *progress, struct error *err);
