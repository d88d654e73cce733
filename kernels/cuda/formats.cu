#include "kernels/cuda/formats.h"

#include <cuda_bf16.h>
#include <cuda_fp16.h>

uint16_t narrow_value(float value, bool half)
{
    return half ? __half_raw(__float2half(value)).x : __nv_bfloat16_raw(__float2bfloat16(value)).x;
}

float widen_value(uint16_t bits, bool half)
{
    return half ? __half2float(__half_raw{bits}) : __bfloat162float(__nv_bfloat16_raw{bits});
}
