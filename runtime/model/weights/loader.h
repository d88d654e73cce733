/* Fills a back end's weights, after its allocate and with every module declared. `progress` may be
 * NULL. What is read from files is added to `hash`. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "kernels/backend.h"
#include "runtime/model/weights/content_hash.h"
#include "runtime/model/weights/load_progress.h"
#include "runtime/model/weights/weights.h"

/* Gains and biases. Without tensors, gains are 1 and biases 0. */
bool load_vectors(const struct weights *weights, struct backend *backend, struct content_hash *hash,
                  struct error *err);
/* The table of its cosines and sines. */
bool load_rotation(const struct rotation *rotation, struct vector *vector, struct backend *backend,
                   struct error *err);
/* Reads the matrices straight into the back end's lanes. */
bool load_matrices(const struct weights *weights, struct backend *backend,
                   const struct load_progress *progress, struct content_hash *hash,
                   struct error *err);
/* A random value depends on its place in the whole model, so any rank count gets the same model. */
bool randomize_matrices(const struct weights *weights, struct backend *backend,
                        const struct load_progress *progress, struct error *err);
