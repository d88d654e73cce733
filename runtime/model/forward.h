#pragma once

#include "kernels/backend.h"

/* The forward pass of every family on every back end. `model` is a loaded struct decoder. */
void forward_run(struct backend *backend, const void *model);
