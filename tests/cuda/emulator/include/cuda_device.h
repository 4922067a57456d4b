// The part of CUDA C++ that pypool's kernels use, for a host compiler. It includes no library
// header, because the tests compile hundreds of kernels.
#pragma once

#include "../interface.h"

#define __device__
#define __global__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __shared__ static  // blocks run one at a time

#define threadIdx emulator::current.thread
#define blockIdx emulator::current.block
#define blockDim emulator::current.block_size
#define gridDim emulator::current.grid_size

extern "C" {
double fabs(double), floor(double), ceil(double), rint(double), sqrt(double), pow(double, double);
double fma(double, double, double);
float fmaf(float, float, float);
void* memcpy(void*, const void*, unsigned long) noexcept;
}

template <class T>
T min(T a, T b) {
    return b < a ? b : a;
}

template <class T>
T max(T a, T b) {
    return a < b ? b : a;
}

// Threads run one at a time.
template <class T>
void atomicMax(T* place, T value) {
    *place = max(*place, value);
}

inline void atomicXor(unsigned* place, unsigned bits) { *place ^= bits; }

inline int __popc(unsigned bits) { return __builtin_popcount(bits); }
inline int __ffs(unsigned bits) { return __builtin_ffs(bits); }
inline float __uint_as_float(unsigned bits) { return __builtin_bit_cast(float, bits); }
inline unsigned __float_as_uint(float value) { return __builtin_bit_cast(unsigned, value); }
inline unsigned __umulhi(unsigned a, unsigned b) { return (unsigned long long)a * b >> 32; }

inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
    return (unsigned __int128)a * b >> 64;
}

inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) {
    return ((unsigned long long)high << 32 | low) >> shift % 32;
}

inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selectors) {
    const unsigned long long bytes = (unsigned long long)high << 32 | low;
    unsigned word = 0;
    for (int n = 0; n < 4; ++n) {
        word |= unsigned(bytes >> 8 * (selectors >> 4 * n & 7) & 255) << 8 * n;
    }
    return word;
}

inline void __syncthreads() { emulator::barrier(); }

inline bool __syncthreads_or(bool holds) {
    static bool any;
    any |= holds;
    emulator::barrier();
    const bool result = any;
    emulator::barrier();
    any = false;
    emulator::barrier();
    return result;
}

template <class Word>
Word __shfl_xor_sync(unsigned lanes, Word word, int lane_mask) {
    if (lanes != ~0u) __builtin_trap();
    return Word(emulator::shuffle(word, lane_mask));
}

inline void __syncwarp() { __shfl_xor_sync(~0u, 0u, 0); }

inline unsigned __ballot_sync(unsigned lanes, bool holds) {
    unsigned bits = unsigned(holds) << threadIdx.x % 32;
    for (int step = 1; step < 32; step *= 2) bits |= __shfl_xor_sync(lanes, bits, step);
    return bits;
}

namespace emulator {

template <class Job>
Job argument_of(void (*)(Job));

template <auto kernel>
constexpr Kernel exported() {
    using Job = decltype(argument_of(kernel));
    return {[](const void* argument) { kernel(*static_cast<const Job*>(argument)); }, sizeof(Job)};
}

}  // namespace emulator
