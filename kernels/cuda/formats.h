/* The 16-bit formats on the host, by the toolkit's own conversions. */
#pragma once

#include "kernels/cuda/arguments.h"

C_LINKAGE uint16_t narrow_value(float value, bool half);
C_LINKAGE float widen_value(uint16_t bits, bool half);
