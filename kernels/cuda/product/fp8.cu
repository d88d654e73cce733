/* FP8 products, which need Hopper. */
#include "kernels/cuda/product/kernel.cuh"

const product_kernel *fp8_product_kernels(bool experts)
{
    return hopper_kernels<PRODUCT_FP8>(experts);
}
