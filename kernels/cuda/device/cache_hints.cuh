/* What L2 should fetch, and what it should keep. */
#pragma once

#include "kernels/cuda/device/threads.cuh"
#include "kernels/cuda/layout.h"

/* What L2 should do with copied bytes: drop them first if nobody will read them again. */
DEVICE uint64_t cache_policy(bool read_once)
{
    uint64_t policy;
    if (read_once)
        asm("createpolicy.fractional.L2::evict_first.b64 %0;" : "=l"(policy));
    else
        asm("createpolicy.fractional.L2::evict_normal.b64 %0;" : "=l"(policy));
    return policy;
}

/* L2 forgets a line without writing it back, so its bytes are lost. */
DEVICE void drop_line(const char *line)
{
    asm volatile("discard.global.L2 [%0], %1;" ::"l"(line), "n"(int(LINE_BYTES)) : "memory");
}

constexpr uint32_t SECTOR_BYTES = 32;

DEVICE void prefetch_sector(const void *source)
{
    asm volatile("prefetch.global.L2 [%0];" ::"l"(source));
}

DEVICE void prefetch_to_cache(const char *source, uint32_t bytes)
{
#if COMPILING_FOR_HOPPER
    asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(source), "r"(bytes));
#endif
}
