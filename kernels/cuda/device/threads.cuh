/* Who a thread is, how threads combine values, and how a kernel overlaps its neighbours. */
#pragma once

#include <stdint.h>

#include "base/arithmetic.h"

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ == 900
#define COMPILING_FOR_HOPPER 1
#else
#define COMPILING_FOR_HOPPER 0
#endif

#define DEVICE static __device__ __forceinline__
#define METHOD __device__ __forceinline__

constexpr uint32_t WARP = 32;
constexpr uint32_t WARPGROUP = 128;
constexpr uint32_t ALL_LANES = 0xFFFFFFFF;

DEVICE uint32_t lane_index()
{
    return threadIdx.x % WARP;
}

/* The shuffle tells the compiler that the whole warp agrees. */
DEVICE uint32_t warp_index()
{
    return __shfl_sync(ALL_LANES, threadIdx.x / WARP, 0);
}

/* The warp's place among those of all blocks there. It may change, and so can only guide speed. */
DEVICE uint32_t place_in_processor()
{
    uint32_t place;
    asm volatile("mov.u32 %0, %%warpid;" : "=r"(place));
    return place;
}

/* The next kernel may start once every block has said so. */
DEVICE void allow_next_kernel()
{
#if COMPILING_FOR_HOPPER
    asm volatile("griddepcontrol.launch_dependents;");
#endif
}

DEVICE void wait_for_earlier_kernels()
{
#if COMPILING_FOR_HOPPER
    asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

/* Keeps a value's arithmetic from sinking past the wait, after which every cycle counts. */
DEVICE void have_ready(uint32_t &value)
{
    asm volatile("" : "+r"(value));
}

/* A kernel that has waited tells later ones, which then need not wait for it to end. */
DEVICE void send_signal(uint32_t *signal, uint32_t ticket)
{
    asm volatile("st.release.gpu.global.u32 [%0], %1;" ::"l"(signal), "r"(ticket) : "memory");
}

DEVICE void wait_for_signal(const uint32_t *signal, uint32_t ticket)
{
    uint32_t seen;
    do {
        asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(seen) : "l"(signal) : "memory");
    } while (seen != ticket);
#if COMPILING_FOR_HOPPER
    asm volatile("fence.proxy.async.global;" ::: "memory");
#endif
}

/* Shifting by it is faster than dividing. */
DEVICE uint32_t exponent_of(uint32_t power_of_two)
{
    return 31 - __clz(power_of_two);
}

struct Sum {
    template <typename Value>
    METHOD Value operator()(Value a, Value b) const
    {
        return a + b;
    }
};

struct Maximum {
    template <typename Value>
    METHOD Value operator()(Value a, Value b) const
    {
        return max(a, b);
    }
};

/* Lanes fold at distances Lanes / 2, ..., 2, 1, and all get the result. */
template <uint32_t Lanes = WARP, typename Value, typename Combine>
DEVICE Value fold_lanes(Value value, Combine combine)
{
#pragma unroll
    for (uint32_t distance = Lanes / 2; distance; distance /= 2)
        value = combine(value, __shfl_xor_sync(ALL_LANES, value, distance));
    return value;
}

/* Of this lane and its neighbours, which are a power of two in all. */
DEVICE uint32_t mask_of_neighbours(uint32_t lanes)
{
    return ALL_LANES >> (WARP - lanes) << (lane_index() & -lanes);
}

/* Those fold likewise. The warp's other lanes need not take part. */
template <typename Value, typename Combine>
DEVICE Value fold_neighbours(Value value, uint32_t lanes, Combine combine)
{
    const uint32_t mask = mask_of_neighbours(lanes);
#pragma unroll 1
    for (uint32_t distance = lanes / 2; distance; distance /= 2)
        value = combine(value, __shfl_xor_sync(mask, value, distance));
    return value;
}

/* Each warp folds its lanes, then the warps' results fold as lanes do. All threads get the result.
 * Zero must be neutral for `combine`. */
template <typename Value, typename Combine>
DEVICE Value fold_block(Value value, Combine combine)
{
    __shared__ Value of_warp[WARP];
    value = fold_lanes(value, combine);
    __syncthreads();
    if (lane_index() == 0)
        of_warp[threadIdx.x / WARP] = value;
    __syncthreads();
    bool present = lane_index() < blockDim.x / WARP;
    return fold_lanes(present ? of_warp[lane_index()] : Value(0), combine);
}
