/* The sizes that kernels can work with. */
#pragma once

#include "kernels/matrix.h"
#include "runtime/model/checkpoint/setting_reader.h"

enum {
    MAX_HIDDEN = 1 << 16,
    MAX_INNER = LOAD_LANE_BYTES / sizeof(float), /* A row must fit a lane. */
    MAX_HEADS = 1024,
    MAX_VOCABULARY = 1 << 22,
    SIZE_UNIT = 8, /* Kernels move 16 bytes at a time. */
};

static inline uint32_t read_width(struct setting_reader *reader, const char *key, int64_t fallback,
                                  uint32_t most)
{
    uint32_t width = setting_count(reader, key, fallback, most);
    if (width == 0 || width > most || width % SIZE_UNIT != 0)
        setting_refuse(reader, ERROR_UNSUPPORTED, "%s is %u, but must be a multiple of %d up to %u",
                       key, width, SIZE_UNIT, most);
    return width;
}
