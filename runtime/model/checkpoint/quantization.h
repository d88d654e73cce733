/* The quantization_config of a published checkpoint. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "base/json.h"

/* Accepts no quantization, or FP8 with a scale for each tensor or each output channel. */
bool quantization_read(const json_t *config, bool *fp8, struct error *err);
