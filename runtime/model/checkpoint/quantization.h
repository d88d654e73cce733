/* The quantization_config of a published checkpoint. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "base/json.h"

enum quantization {
    UNQUANTIZED,
    FP8_CHANNELS, /* A scale for each tensor, or for each output channel. */
    FP8_BLOCKS,   /* A scale for each STORED_BLOCK_SIZE rows and columns. */
};

enum {
    STORED_BLOCK_SIZE = 128
};

bool quantization_read(const json_t *config, enum quantization *quantization, struct error *err);
