#pragma once

#include "kernels/cpu/state.h"

/* How much scratch memory attention needs for each thread. */
size_t attend_scratch_bytes(const struct backend_config *config);
