/* Marks an inline function that both C sources and CUDA kernels call. */
#pragma once

#ifdef __CUDACC__
#define HOST_AND_DEVICE __host__ __device__
#else
#define HOST_AND_DEVICE
#endif
