/* Keeps memory busy with weights while no product can run.
 *
 * A product requests its weights while the kernels before it still run. Requested all at once, they
 * would queue in front of those kernels' loads and of its own input, which would then arrive only
 * after the last of them, with memory idle. So until the input arrives, they go no faster than
 * memory delivers. What has no room in the ring comes as far as L2. */
#pragma once

#include "kernels/cuda/device/ring.cuh"

struct Pacer {
    uint32_t cycles;  /* Between two blocks; 0 once it is over. */
    uint32_t arrival; /* The barrier that ends it: at first, one that opens with the input. */
    uint32_t due = clock();

    /* Returns whether it still paces. */
    METHOD bool wait(uint32_t blocks = 1)
    {
        while (cycles && int32_t(uint32_t(clock()) - due) < 0) {
            if (barrier_has_opened(arrival))
                cycles = 0;
        }
        due += blocks * cycles;
        return cycles;
    }

    /* Only while it paces. */
    METHOD void prefetch(const char *source, size_t stride, uint32_t bytes, uint32_t pieces)
    {
        for (uint32_t i = 0; i < pieces && wait(); i++)
            prefetch_to_cache(source + i * stride, bytes);
    }
};
