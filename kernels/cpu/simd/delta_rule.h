/* One token of the gated delta rule, for one head.
 *
 *   matrix  [128 keys, 128 values]  FP32
 *
 * Each value has a lane to itself, and both of its sums take the keys in order. */
#pragma once

#include "kernels/cpu/simd/vector.h"

enum {
    DELTA_VECTORS = 4 /* Of values at a time: enough sums to hide an addition's latency. */
};

static void delta_step(float *matrix, const struct delta_token *token, float *output)
{
    for (size_t first = 0; first < DELTA_HEAD_SIZE; first += (size_t)DELTA_VECTORS * LANES) {
        floats recalled[DELTA_VECTORS] = {0};
        for (size_t key = 0; key < DELTA_HEAD_SIZE; key++) {
            const float *row = matrix + key * DELTA_HEAD_SIZE + first;
            UNROLLED
            for (size_t v = 0; v < DELTA_VECTORS; v++)
                recalled[v] =
                    multiply_add(load(row + v * LANES), splat(token->key[key]), recalled[v]);
        }

        floats change[DELTA_VECTORS];
        floats sums[DELTA_VECTORS] = {0};
        UNROLLED
        for (size_t v = 0; v < DELTA_VECTORS; v++)
            change[v] = (load(token->value + first + v * LANES) - recalled[v] * token->decay) *
                        token->strength;
        for (size_t key = 0; key < DELTA_HEAD_SIZE; key++) {
            float *row = matrix + key * DELTA_HEAD_SIZE + first;
            UNROLLED
            for (size_t v = 0; v < DELTA_VECTORS; v++) {
                floats updated = multiply_add(change[v], splat(token->key[key]),
                                              load(row + v * LANES) * token->decay);
                store(row + v * LANES, updated);
                sums[v] = multiply_add(updated, splat(token->query[key]), sums[v]);
            }
        }
        memcpy(output + first, sums, sizeof sums);
    }
}
