/* Fills a back end's weights. Call these after its allocate, with every module declared. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "kernels/backend.h"
#include "runtime/model/model.h"
#include "runtime/model/weights.h"

/* Gains, biases and rotation tables. Without tensors, gains are 1 and biases 0. */
bool load_vectors(const struct weights *weights, struct backend *backend, struct error *err);
/* Reads the matrices straight into the back end's lanes. `progress` may be NULL. */
bool load_matrices(const struct weights *weights, struct backend *backend,
                   const struct load_progress *progress, struct error *err);
/* A random value depends on its place in the whole model, so any rank count gets the same model. */
bool randomize_matrices(const struct weights *weights, struct backend *backend,
                        const struct load_progress *progress, struct error *err);
