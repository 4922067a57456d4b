// The calls that examples/embed/pool.cu makes, for the CUDA emulator's view of a kernel.
#pragma once

#include <cstdlib>

#include "cuda_device.h"

decltype(emulator::current) emulator::current;

enum cudaError_t { cudaSuccess };

inline const char* cudaGetErrorString(cudaError_t) { return "no error"; }
inline cudaError_t cudaDeviceSynchronize() { return cudaSuccess; }

inline cudaError_t cudaMallocManaged(void** array, std::size_t size) {
    *array = std::malloc(size);
    return cudaSuccess;
}

inline cudaError_t cudaFree(void* array) {
    std::free(array);
    return cudaSuccess;
}

template <class Job>
cudaError_t cudaLaunchKernel(void (*kernel)(Job), unsigned blocks, unsigned threads, void** job) {
    gridDim.x = blocks;
    blockDim.x = threads;
    for (blockIdx.x = 0; blockIdx.x < blocks; ++blockIdx.x) {
        for (threadIdx.x = 0; threadIdx.x < threads; ++threadIdx.x) {
            kernel(*static_cast<Job*>(*job));
        }
    }
    return cudaSuccess;
}
