/* Single array elements of every type that pypool takes. */
#ifndef PYPOOL_CELLS_H
#define PYPOOL_CELLS_H

#include <math.h>
#include <stdint.h>
#include <string.h>
#ifdef __F16C__
#include <immintrin.h>
#endif

#define PP_INLINE static inline __attribute__((always_inline))
#define PP_PASTE(a, b) a##b
#define PP_JOIN(a, b) PP_PASTE(a, b)

/* Macros, not an enum, since simd/vector.h tests them with #if. */
#define PP_ABSENT (-1)
#define PP_BOOL 0
#define PP_INT8 1
#define PP_UINT8 2
#define PP_INT16 3
#define PP_UINT16 4
#define PP_INT32 5
#define PP_UINT32 6
#define PP_INT64 7
#define PP_UINT64 8
#define PP_FLOAT16 9
#define PP_BFLOAT16 10
#define PP_FLOAT32 11
#define PP_FLOAT64 12
#define PP_ANY 13    /* for a variant that learns the type at run time */
#define PP_INT128 14 /* only in scratch */

#define PP_EACH_INTEGER(X)                                                                \
    X(PP_INT8, int8_t) X(PP_UINT8, uint8_t) X(PP_INT16, int16_t) X(PP_UINT16, uint16_t)   \
    X(PP_INT32, int32_t) X(PP_UINT32, uint32_t) X(PP_INT64, int64_t) X(PP_UINT64, uint64_t)

#define PP_SIZE_OF(type)                                            \
    ((type) <= PP_UINT8                                 ? 1         \
     : (type) == PP_INT128                              ? 16        \
     : (type) <= PP_UINT16                              ? 2         \
     : (type) <= PP_UINT32 || (type) == PP_FLOAT32      ? 4         \
     : (type) == PP_FLOAT16 || (type) == PP_BFLOAT16    ? 2         \
                                                        : 8)

PP_INLINE int64_t pp_size_of(int type) { return PP_SIZE_OF(type); }
PP_INLINE int pp_is_floating(int type) { return type >= PP_FLOAT16 && type <= PP_FLOAT64; }
PP_INLINE int pp_is_unsigned(int type) { return type <= PP_UINT64 && type % 2 == 0; }

PP_INLINE uint32_t pp_bits_of(float value) {
    uint32_t bits;
    memcpy(&bits, &value, 4);
    return bits;
}

PP_INLINE float pp_float_of(uint32_t bits) {
    float value;
    memcpy(&value, &bits, 4);
    return value;
}

PP_INLINE int64_t pp_bits_of_double(double value) {
    int64_t bits;
    memcpy(&bits, &value, 8);
    return bits;
}

PP_INLINE double pp_double_of(int64_t bits) {
    double value;
    memcpy(&value, &bits, 8);
    return value;
}

PP_INLINE float pp_from_half(uint16_t half) {
#ifdef __F16C__
    return _cvtsh_ss(half);
#elif defined __aarch64__
    __fp16 value;
    memcpy(&value, &half, 2);
    return value;
#else
    uint32_t magnitude = half & 0x7FFFu;
    uint32_t normal = (magnitude << 13) + (magnitude >= 0x7C00u ? 224u << 23 : 112u << 23);
    uint32_t subnormal = pp_bits_of((float)(int32_t)magnitude * 0x1p-24f);
    return pp_float_of((magnitude < 0x400u ? subnormal : normal) | (half & 0x8000u) << 16);
#endif
}

PP_INLINE uint16_t pp_to_half(float value) {
#ifdef __F16C__
    return _cvtss_sh(value, _MM_FROUND_TO_NEAREST_INT);
#elif defined __aarch64__
    __fp16 rounded = (__fp16)value;
    uint16_t half;
    memcpy(&half, &rounded, 2);
    return half;
#else
    uint32_t bits = pp_bits_of(value), magnitude = bits & 0x7FFFFFFFu;
    /* Adding 0.5 makes the hardware round a subnormal half into the low bits. */
    uint32_t subnormal = pp_bits_of(pp_float_of(magnitude) + 0.5f) - pp_bits_of(0.5f);
    uint32_t normal = (magnitude - (112u << 23) + 0xFFFu + (magnitude >> 13 & 1)) >> 13;
    uint32_t half = magnitude > 0x7F800000u    ? 0x7E00u
                    : magnitude >= 0x47800000u ? 0x7C00u
                    : magnitude < 0x38800000u  ? subnormal
                                               : normal;
    return (uint16_t)(half | (bits >> 16 & 0x8000u));
#endif
}

PP_INLINE float pp_from_bfloat(uint16_t half) { return pp_float_of((uint32_t)half << 16); }

PP_INLINE uint16_t pp_to_bfloat(float value) {
    uint32_t bits = pp_bits_of(value);
    return (uint16_t)(value != value ? 0x7FC0u : (bits + 0x7FFFu + (bits >> 16 & 1)) >> 16);
}

/* Rounds to odd, so that a second rounding to a half type gives what one rounding would. */
PP_INLINE float pp_to_odd_float(double value) {
    float rounded = (float)value;
    uint32_t bits = pp_bits_of(rounded) - (fabs((double)rounded) > fabs(value));
    return pp_float_of(bits | ((double)rounded != value));
}

/* The least value of an integer type, or one more than its greatest. Both are exact as doubles. */
PP_INLINE double pp_limit(int type, int upper) {
    double half = (double)((uint64_t)1 << (8 * pp_size_of(type) - 1));
    return 2 * upper * half - (pp_is_unsigned(type) ? 0 : half);
}

/* Few processors convert vectors of 64-bit integers. But a double under 2**51 in size that is added
 * to this one is rounded to an integer, and that lies in the sum's low bits. */
#define PP_ROUNDER 0x1.8p52
#define PP_ROUNDER_BITS 0x4338000000000000

PP_INLINE double pp_small_to_double(int64_t value) {
    return pp_double_of(value + PP_ROUNDER_BITS) - PP_ROUNDER;
}

PP_INLINE int64_t pp_small_to_integer(double value) {
    return pp_bits_of_double(value + PP_ROUNDER) - PP_ROUNDER_BITS;
}

/* A UINT64 keeps its bits. */
PP_INLINE int64_t pp_read_integer(const char *array, int type, int64_t at) {
    switch (type) {
#define X(number, name) \
    case number:        \
        return (int64_t)((const name *)array)[at];
        PP_EACH_INTEGER(X)
#undef X
    default:
        return array[at] != 0;
    }
}

/* The type must hold the value. */
PP_INLINE void pp_write_integer(char *array, int type, int64_t at, int64_t value) {
    switch (type) {
#define X(number, name)                    \
    case number:                           \
        ((name *)array)[at] = (name)value; \
        break;
        PP_EACH_INTEGER(X)
#undef X
    default:
        array[at] = value > 0;
    }
}

PP_INLINE void pp_write_half(char *array, int type, int64_t at, float value) {
    ((uint16_t *)array)[at] = type == PP_FLOAT16 ? pp_to_half(value) : pp_to_bfloat(value);
}

PP_INLINE double pp_integer_to_double(int64_t value, int type) {
    if (type <= PP_INT32) return (int32_t)value;
    if (type == PP_UINT32) return (int32_t)((uint32_t)value ^ 1u << 31) + 0x1p31;
    uint64_t bias = type == PP_INT64 ? 1u << 31 : 0, upper = (uint64_t)value >> 32 ^ bias;
    double lower = pp_small_to_double(value & UINT32_MAX);
    return pp_small_to_double((int64_t)(upper - bias)) * 0x1p32 + lower;
}

PP_INLINE double pp_read(const char *array, int type, int64_t at) {
    switch (type) {
#define X(number, name) \
    case number:        \
        return pp_integer_to_double(pp_read_integer(array, number, at), number);
        PP_EACH_INTEGER(X)
        X(PP_BOOL, )
#undef X
    case PP_FLOAT16:
        return pp_from_half(((const uint16_t *)array)[at]);
    case PP_BFLOAT16:
        return pp_from_bfloat(((const uint16_t *)array)[at]);
    case PP_FLOAT32:
        return ((const float *)array)[at];
    default:
        return ((const double *)array)[at];
    }
}

/* Here and below, masks take the place of choices, which vectorise badly. */
PP_INLINE double pp_round_half_up(double value) {
    int64_t up = -(int64_t)(value - floor(value) >= 0.5);
    return floor(value) + pp_double_of(pp_bits_of_double(1) & up);
}

/* The nearest whole number that an integer type holds, or 0 for NaN. No double is the greatest of
 * 64 bits, so one more stands for that. */
PP_INLINE double pp_saturate(double whole, int type) {
    double low = pp_limit(type, 0), high = pp_limit(type, 1) - (pp_size_of(type) < 8);
    int64_t bits = pp_bits_of_double(whole) & -(int64_t)(whole == whole);
    bits ^= (bits ^ pp_bits_of_double(low)) & -(int64_t)(whole < low);
    return pp_double_of(bits ^ ((bits ^ pp_bits_of_double(high)) & -(int64_t)(whole > high)));
}

/* For what pp_saturate gives. */
PP_INLINE int64_t pp_whole_to_integer(double whole, int type) {
    if (type <= PP_INT32) return (int32_t)whole;
    if (type == PP_UINT32) return pp_small_to_integer(whole);
    double upper = floor(whole * 0x1p-32);
    uint64_t lower = (uint64_t)pp_small_to_integer(whole - upper * 0x1p32);
    lower -= whole == pp_limit(type, 1);
    return (int64_t)(((uint64_t)pp_small_to_integer(upper) << 32) + lower);
}

/* Integer types round half up and saturate, and take NaN as 0. */
PP_INLINE void pp_write(char *array, int type, int64_t at, double value) {
    switch (type) {
#define X(number, name)                                                         \
    case number:                                                                \
        value = pp_saturate(pp_round_half_up(value), number);                   \
        pp_write_integer(array, number, at, pp_whole_to_integer(value, number)); \
        break;
        PP_EACH_INTEGER(X)
#undef X
    case PP_BOOL:
        array[at] = value > 0;
        break;
    case PP_FLOAT16:
    case PP_BFLOAT16:
        pp_write_half(array, type, at, pp_to_odd_float(value));
        break;
    case PP_FLOAT32:
        ((float *)array)[at] = (float)value;
        break;
    default:
        ((double *)array)[at] = value;
    }
}

/* Runs BODY(type) with the type as a literal, so that a loop inside it can be vectorised. */
#define PP_CASE(type, BODY) \
    case type:              \
        BODY(type);         \
        break;
#define PP_SWITCH_TYPE(type, BODY)                                                      \
    switch (type) {                                                                     \
        PP_CASE(PP_BOOL, BODY) PP_CASE(PP_INT8, BODY) PP_CASE(PP_UINT8, BODY)           \
        PP_CASE(PP_INT16, BODY) PP_CASE(PP_UINT16, BODY) PP_CASE(PP_INT32, BODY)        \
        PP_CASE(PP_UINT32, BODY) PP_CASE(PP_INT64, BODY) PP_CASE(PP_UINT64, BODY)       \
        PP_CASE(PP_FLOAT16, BODY) PP_CASE(PP_BFLOAT16, BODY) PP_CASE(PP_FLOAT32, BODY)  \
    default:                                                                            \
        BODY(PP_FLOAT64);                                                               \
    }

static inline void pp_read_many(double *restrict values, const char *array, int type, int count) {
#define BODY(literal) for (int i = 0; i < count; i++) values[i] = pp_read(array, literal, i)
    PP_SWITCH_TYPE(type, BODY)
#undef BODY
}

/* Holds the sum of any window of 64-bit integers. */
typedef __int128 pp_wide;

PP_INLINE double pp_lowest_finite(int type) {
    return type == PP_FLOAT16    ? -65504.0
           : type == PP_BFLOAT16 ? -0x1.FEp127
           : type == PP_FLOAT32  ? -0x1.FFFFFEp127
                                 : -0x1.FFFFFFFFFFFFFp1023;
}

#endif
