/* FP8 products with a scale for each block, which need Hopper. */
#include "kernels/cuda/product/kernel.cuh"

const product_kernel *fp8_blocks_product_kernels(bool experts)
{
    return hopper_kernels<PRODUCT_FP8_BLOCKS>(experts);
}
