/* With few rows of logits, several blocks share each, so that the whole card reads. They meet in a
 * row_fold, and the last to arrive goes on for the whole row. */
#pragma once

#include "kernels/cuda/sampling/ranking.cuh"
#include "kernels/cuda/sampling/sample.h"

/* A row's blocks are neighbours. */
struct Slicing {
    uint32_t count;
    uint32_t tokens; /* Of each: a multiple of Logits::STRIDE. No slice is empty. */

    Slicing(const card &card, uint32_t rows, uint32_t vocabulary)
    {
        uint32_t most = MAX(card.processors / MAX(rows, 1U), 1U);
        tokens = DIVIDE_UP(DIVIDE_UP(MAX(vocabulary, 1U), Logits::STRIDE), most) * Logits::STRIDE;
        count = DIVIDE_UP(vocabulary, tokens);
    }

    METHOD uint32_t row() const
    {
        return blockIdx.x / count;
    }

    METHOD uint32_t first_token() const
    {
        return blockIdx.x % count * tokens;
    }

    METHOD Logits own_part(Logits whole) const
    {
        return {whole.values + first_token(), min(tokens, whole.count - first_token())};
    }

    /* For one thread of each block. Returns whether its block came last. If so, each key becomes
     * the best of all slices, and what the other blocks wrote before can be read. */
    template <uint32_t Count>
    METHOD bool meet(row_fold *folds, Key (&best)[Count]) const
    {
        static_assert(Count <= sizeof folds->best / sizeof(Key), "a fold holds them");
        if (count == 1)
            return true;
        row_fold *fold = folds + row();
        for (uint32_t i = 0; i < Count; i++)
            atomicMax(&fold->best[i], best[i]);
        __threadfence();
        if (atomicInc(&fold->arrived, count - 1) != count - 1)
            return false;
        __threadfence();
        for (uint32_t i = 0; i < Count; i++)
            best[i] = atomicExch(&fold->best[i], 0);
        return true;
    }
};
