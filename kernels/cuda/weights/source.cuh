/* How a block reads its row of the weights that it stores. */
#pragma once

#include "kernels/cuda/device/numbers.cuh"
#include "kernels/cuda/weights/fill.h"
#include "kernels/noise.h"

DEVICE size_t source_index(const fill_launch &args, uint32_t column)
{
    return size_t(blockIdx.x) * args.matrix.columns + column;
}

DEVICE float noise_at(const fill_launch &args, uint32_t column)
{
    const random_rows &random = args.random;
    return weight_noise(random.seed, random.noise_row + blockIdx.x, random.noise_column + column);
}

/* These read a source that has no scales. */

DEVICE Octet read_octet(const fill_launch &args, uint32_t column)
{
    Octet octet;
    size_t index = source_index(args, column);
    if (!args.source) {
        for (uint32_t i = 0; i < OCTET; i++)
            octet.at[i] = args.random.deviation * noise_at(args, column + i);
    } else if (args.source_element == ELEMENT_FLOAT32) {
        octet = load_octet(static_cast<const float *>(args.source) + index);
    } else {
        uint4 chunk = static_cast<const uint4 *>(args.source)[index / OCTET];
        octet = unpack_octet(chunk, args.source_element == ELEMENT_FLOAT16);
    }
    return octet;
}

DEVICE float read_value(const fill_launch &args, uint32_t column)
{
    size_t index = source_index(args, column);
    if (!args.source)
        return args.random.deviation * noise_at(args, column);
    if (args.source_element == ELEMENT_FLOAT32)
        return static_cast<const float *>(args.source)[index];
    uint16_t bits = static_cast<const uint16_t *>(args.source)[index];
    return unpack_pair(bits, args.source_element == ELEMENT_FLOAT16).x;
}

/* Rows that share a block of scales must agree on it, and only random ones come here. */
DEVICE float scale_for_fp8(const fill_launch &args)
{
    if (args.matrix.format.group_columns != WHOLE_ROW)
        return fp8_scale(args.random.deviation * LARGEST_WEIGHT_NOISE);
    float largest = 0;
    for (uint32_t at = threadIdx.x * OCTET; at < args.matrix.columns; at += blockDim.x * OCTET)
        largest = largest_magnitude(read_octet(args, at), largest);
    return fp8_row_scale(largest);
}
