// Max pooling on a GPU with pypool's CUDA templates, compiled by the host program.
//
//     nvcc -std=c++17 -I"$(pypool-config --cuda-dir)" pool.cu $(pypool-config --cflags) \
//         "$(pypool-config --library)" -Xlinker -rpath="$(dirname "$(pypool-config --library)")"
//
// libpypool supplies the output shape, and the CPU's result to compare with.
#include <cuda_runtime.h>
#include <pypool.h>

#include <cstdio>
#include <cstdlib>
#include <vector>

#include "extremum.cu"  // the arithmetic
#include "slide.cuh"    // the walk over small windows

constexpr int KERNEL = 3, STRIDE = 2, PAD = 1, BLOCK = 256;

// What is compiled in. Sizes are not: they come in the job.
struct Spec {
    using Index = int32;  // for arrays of fewer than 2^30 elements
    using Source = float32;
    using Target = float32;
    using Mask = int32;
    using Depth = AbsentAxis<Index>;
    using Height = Axis<Index, KERNEL, STRIDE, 1, PAD>;
    using Width = Height;
    static constexpr int has_inner = 0, compact_mask = 0, minimum = 0, omit_nan = 0;
    static constexpr int lanes = 1, run = 1, vector = 1;  // one window per thread: any shape
};

__global__ void max_pool(const TiledJob job) { slide<Spec, Extremum<Spec>>(job); }

Divisor divisor(int64 value) {
    int64 shift = 0;
    while ((int64(1) << shift) < value) ++shift;
    return {value, (((uint64(1) << shift) - value) << 32) / value + 1, shift};
}

AxisNumbers axis(int64 length, int64 outputs, int64 kernel, int64 stride, int64 pad) {
    return {divisor(length), divisor(outputs), divisor(stride), divisor(1), kernel, pad, pad, 0};
}

TiledJob job_for(const pypool_params& params, const int64_t* outputs) {
    const int64_t* lengths = params.input_shape;
    TiledJob job{};
    job.depth = axis(1, 1, 1, 1, 0);
    job.height = axis(lengths[0], outputs[0], KERNEL, STRIDE, PAD);
    job.width = axis(lengths[1], outputs[1], KERNEL, STRIDE, PAD);
    job.inner = job.depth_tiles = job.inner_tiles = divisor(1);
    job.plane_cells = divisor(lengths[0] * lengths[1]);
    job.plane_outputs = divisor(outputs[0] * outputs[1]);
    job.height_tiles = job.height.outputs;
    job.width_tiles = job.width.outputs;
    job.items = params.outer * outputs[0] * outputs[1];
    return job;
}

void require(bool holds, const char* otherwise) {
    if (holds) return;
    std::fprintf(stderr, "%s\n", otherwise);
    std::exit(EXIT_FAILURE);
}

void check(cudaError_t error) { require(error == cudaSuccess, cudaGetErrorString(error)); }
void check(int status) { require(status == PYPOOL_OK, pypool_last_error()); }

int main() {
    pypool_params params;
    pypool_plan* plan;
    int64_t outputs[2];
    check(pypool_params_init(&params, sizeof params));
    params.mask = PYPOOL_EXPOSED_MASK;
    params.outer = 6;
    for (int n = 0; n < 2; ++n) {
        params.input_shape[n] = 29 + 8 * n;
        params.kernel[n] = KERNEL;
        params.stride[n] = STRIDE;
        params.pad_before[n] = params.pad_after[n] = PAD;
    }
    check(pypool_plan_create(&params, &plan));
    check(pypool_output_shape(plan, outputs));

    TiledJob job = job_for(params, outputs);
    const int64 cells = params.outer * job.plane_cells.value;
    check(cudaMallocManaged(&job.source, cells * sizeof(float)));
    check(cudaMallocManaged(&job.target, job.items * sizeof(float)));
    check(cudaMallocManaged(&job.mask, job.items * sizeof(int32)));
    for (int64 n = 0; n < cells; ++n) static_cast<float*>(job.source)[n] = float(std::rand() % 50);

    void* arguments[] = {&job};
    check(cudaLaunchKernel(max_pool, unsigned(job.items / BLOCK + 1), BLOCK, arguments));
    check(cudaDeviceSynchronize());

    std::vector<float> y(job.items);
    std::vector<int32> mask(job.items);
    check(pypool_forward(plan, job.source, y.data(), mask.data()));
    for (int64 n = 0; n < job.items; ++n) {
        require(y[n] == static_cast<float*>(job.target)[n], "wrong result");
        require(mask[n] == static_cast<int32*>(job.mask)[n], "wrong mask");
    }
    pypool_plan_destroy(plan);
    for (void* array : {job.source, job.target, job.mask}) check(cudaFree(array));
    std::printf("ok: %lld outputs equal the CPU's\n", job.items);
}
