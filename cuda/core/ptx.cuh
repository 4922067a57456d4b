// The instructions that C++ cannot express. CUDA's headers have them, but NVRTC has no headers.
// A pair is two 16-bit numbers in a word. Comparing pairs gives all ones in each half that holds.
#pragma once

#define DEVICE __device__ __forceinline__

#ifndef __CUDACC__
#include <emulated_ptx.h>  // the same functions for a host compiler: tests/cuda/emulator/include
#else
namespace ptx {

// Call an instruction only from the compute capability that is named above it.
#ifdef __CUDA_ARCH__
constexpr int capability = __CUDA_ARCH__ / 10;
#else
constexpr int capability = 0;
#endif

DEVICE float from_float16(unsigned short bits) {
    float number;
    asm("cvt.f32.f16 %0, %1;" : "=f"(number) : "h"(bits));
    return number;
}

DEVICE unsigned short to_float16(float number) {
    unsigned short bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(number));
    return bits;
}

// Hides where a number comes from, so that the compiler computes it once, as it is written.
DEVICE int opaque(int number) {
    asm("" : "+r"(number));
    return number;
}

// Each nibble of `selectors` picks one of the eight bytes, or with its top bit the byte's sign.
DEVICE unsigned permute(unsigned low, unsigned high, unsigned selectors) {
    asm("prmt.b32 %0, %0, %1, %2;" : "+r"(low) : "r"(high), "r"(selectors));
    return low;
}

// Within a unit in the last place, for a number far from both ends of the range.
DEVICE float reciprocal(float number) {
    asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(number));
    return number;
}

// 80
template <bool BFLOAT>
DEVICE unsigned to_pair(float low, float high) {
    unsigned pair;
    if constexpr (BFLOAT) {
        asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    } else {
        asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    }
    return pair;
}

// 53, and 90 for bfloat16
template <bool BFLOAT>
DEVICE unsigned at_least(unsigned pair, unsigned other) {
    unsigned holds;
    if constexpr (BFLOAT) {
        asm("set.ge.u32.bf16x2 %0, %1, %2;" : "=r"(holds) : "r"(pair), "r"(other));
    } else {
        asm("set.ge.u32.f16x2 %0, %1, %2;" : "=r"(holds) : "r"(pair), "r"(other));
    }
    return holds;
}

// 53. Whether each half of a pair of small whole numbers equals the other's.
DEVICE void equal(unsigned pair, unsigned other, bool& low, bool& high) {
    int first, second;
    asm("{ .reg .pred p, q; setp.eq.f16x2 p|q, %2, %3;"
        "selp.b32 %0, 1, 0, p; selp.b32 %1, 1, 0, q; }"
        : "=r"(first), "=r"(second)
        : "r"(pair), "r"(other));
    low = first, high = second;
}

// An address in shared memory, in bytes. A pointer would be computed anew under each condition.
DEVICE int shared_address(const void* shared) {
    return opaque(int(__cvta_generic_to_shared(shared)));
}

// Without a branch. The address may be anything unless it is `wanted`.
DEVICE void add_if(bool wanted, int address, float term) {
    asm volatile(
        "{ .reg .pred p; .reg .f32 sum; setp.ne.b32 p, %0, 0; @p ld.shared.f32 sum, [%1];"
        "add.rn.f32 sum, sum, %2; @p st.shared.f32 [%1], sum; }" ::"r"(int(wanted)),
        "r"(address), "f"(term)
        : "memory");
}

// 80. It starts to copy 16 aligned bytes to shared memory, past the registers.
template <class T>
DEVICE void start_copy(T* shared, const T* global) {
    const int address = int(__cvta_generic_to_shared(shared));
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(address), "l"(global)
                 : "memory");
}

// Waits for the copies that this thread has started.
DEVICE void finish_copies() {
    if constexpr (capability >= 80) asm volatile("cp.async.wait_all;" ::: "memory");
}

}  // namespace ptx
#endif
