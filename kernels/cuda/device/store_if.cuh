/* Stores that need no branch. One around each would keep their arithmetic from overlapping. */
#pragma once

#include "kernels/cuda/device/threads.cuh"

#define DEFINE_STORE_IF(Value, instruction, ...)                                                   \
    DEVICE void store_if(bool wanted, char *address, Value value)                                  \
    {                                                                                              \
        asm volatile("{ .reg .pred wanted; setp.ne.u32 wanted, %0, 0; @wanted " instruction        \
                     "; }" ::"r"(uint32_t(wanted)),                                                \
                     "l"(__cvta_generic_to_global(address)), __VA_ARGS__);                         \
    }

DEFINE_STORE_IF(uint16_t, "st.global.u16 [%1], %2", "h"(value))
DEFINE_STORE_IF(uint32_t, "st.global.u32 [%1], %2", "r"(value))
DEFINE_STORE_IF(float2, "st.global.v2.f32 [%1], {%2, %3}", "f"(value.x), "f"(value.y))
DEFINE_STORE_IF(uint2, "st.global.v2.u32 [%1], {%2, %3}", "r"(value.x), "r"(value.y))
DEFINE_STORE_IF(uint4, "st.global.v4.u32 [%1], {%2, %3, %4, %5}", "r"(value.x), "r"(value.y),
                "r"(value.z), "r"(value.w))
DEFINE_STORE_IF(float4, "st.global.v4.f32 [%1], {%2, %3, %4, %5}", "f"(value.x), "f"(value.y),
                "f"(value.z), "f"(value.w))
