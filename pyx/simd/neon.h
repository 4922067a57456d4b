/* NEON on AArch64: the operations that it does better than their portable forms in vector.h. */
#include <arm_neon.h>

#define SELECT(flags, chosen, otherwise) \
    vbslq_u8((uint8x16_t)(flags), (uint8x16_t)(chosen), (uint8x16_t)(otherwise))

/* Floats compare and select, as in the portable form. FMAX and FMAXNM would rank the two zeros, give
 * another operand for a NaN, and raise no flag for a quiet one. */
#if !FLOAT_LANES && LANE_BYTES < 8
#define EXTREME(name, a, b) PP_JOIN(v##name##q_s, LANE_BITS)(a, b)
#endif

#if PP_LANE == PP_FLOAT64
#define SQUARE_ROOT(a) (vec) vsqrtq_f64((float64x2_t)(a))
#define WIDEN_FLOATS(a) (vec) vcvt_f64_f32((float32x2_t)(a))
#endif

#define MULTIPLY_HIGH(a, b) high_products((uint16x8_t)(a), (uint16x8_t)(b))
PP_INLINE uint16x8_t high_products(uint16x8_t a, uint16x8_t b) {
    return vuzp2q_u16((uint16x8_t)vmull_u16(vget_low_u16(a), vget_low_u16(b)),
                      (uint16x8_t)vmull_high_u16(a, b));
}

/* These read 2, 4 or 8 bytes and no more, at any alignment. */
#define LOW_8(cells) vld1_u8((const uint8_t *)(cells))
PP_INLINE uint8x8_t low_4(const char *cells) {
    uint32_t bytes;
    memcpy(&bytes, cells, sizeof bytes);
    return (uint8x8_t)(uint32x2_t){bytes, 0};
}
PP_INLINE uint8x8_t low_2(const char *cells) {
    uint16_t bytes;
    memcpy(&bytes, cells, sizeof bytes);
    return (uint8x8_t)(uint16x4_t){bytes, 0, 0, 0};
}

#define BYTES_AS_UINT32(bytes) vmovl_u16(vget_low_u16(vmovl_u8(bytes)))
#if LANE_BYTES == 2
#define LOAD_BYTES(place) vmovl_u8(LOW_8(place))
#elif LANE_BYTES == 4
#define LOAD_BYTES(place) BYTES_AS_UINT32(low_4(place))
#define LOAD_PAIRS(place) vmovl_u16((uint16x4_t)LOW_8(place))
#elif LANE_BYTES == 8
#define LOAD_BYTES(place) vmovl_u32(vget_low_u32(BYTES_AS_UINT32(low_2(place))))
#endif

#define FROM_HALVES(cells) vcvt_f32_f16((float16x4_t)LOW_8(cells))

#if PP_CELL == PP_LANE
#elif PP_CELL == PP_FLOAT16
#define LOAD FROM_HALVES
#define TO_HALVES(a) vcvt_f16_f32((float32x4_t)(a))
#elif PP_CELL == PP_BFLOAT16
#define LOAD(cells) vshll_n_u16((uint16x4_t)LOW_8(cells), 16)
#elif PP_CELL == PP_FLOAT32
#define LOAD(cells) WIDEN_FLOATS(LOW_8(cells))
#elif PP_CELL == PP_UINT8 && PP_LANE == PP_FLOAT64
#define LOAD(cells) vcvtq_f64_u64(LOAD_BYTES(cells))
#elif PP_CELL == PP_UINT8
#define LOAD LOAD_BYTES
#elif PP_CELL == PP_UINT16
#define LOAD LOAD_PAIRS
#elif PP_CELL == PP_INT8
#define LOAD(cells) vmovl_s16(vget_low_s16(vmovl_s8((int8x8_t)low_4(cells))))
#elif PP_CELL == PP_INT16
#define LOAD(cells) vmovl_s16((int16x4_t)LOW_8(cells))
#endif

#define PICK_BYTES(a, picks) vqtbl1q_u8((uint8x16_t)(a), (uint8x16_t)(picks))

#if PP_CELL == PP_UINT8 && LANE_BYTES == 2
/* The second load lies 8 bytes into the table. An index past the table clears a lane's high byte. */
#define PICK(first, second, picks)                       \
    PICK_BYTES(vcombine_u8(LOW_8(first), LOW_8(second)), \
               ((uint16x8_t)(picks) + (uint16x8_t){0, 0, 0, 0, 8, 8, 8, 8}) | 0xFF00)
#endif

#define PERMUTED_UNIT uint8_t
#define PERMUTE_ONE(a, picks) vqtbl1q_u8((uint8x16_t)(a), (uint8x16_t)(picks))
#define PERMUTE(a, b, picks) \
    vqtbl2q_u8(((uint8x16x2_t){{(uint8x16_t)(a), (uint8x16_t)(b)}}), (uint8x16_t)(picks))

#define HALF_OF(a, second) (second ? vget_high_s32((int32x4_t)(a)) : vget_low_s32((int32x4_t)(a)))
#define AS_DOUBLES(half) (double_vec) vcvtq_f64_s64(vmovl_s32(half))
#define AS_INT64 vmovl_s32

#define EIGHT_FROM_HALVES eight_from_halves
PP_INLINE void eight_from_halves(float *floats, const char *halves) {
    float16x8_t eight = (float16x8_t)vld1q_u8((const uint8_t *)halves);
    vst1q_f32(floats, vcvt_f32_f16(vget_low_f16(eight)));
    vst1q_f32(floats + 4, vcvt_high_f32_f16(eight));
}

#define EIGHT_TO_HALVES eight_to_halves
PP_INLINE void eight_to_halves(char *halves, const float *floats) {
    float16x8_t eight = vcvt_high_f16_f32(vcvt_f16_f32(vld1q_f32(floats)), vld1q_f32(floats + 4));
    vst1q_u8((uint8_t *)halves, (uint8x16_t)eight);
}

#if LANE_BYTES > 1
#define NARROWED narrowed
PP_INLINE uint8x16_t narrowed(vec a, int bytes) {
    uint8x16_t lanes = (uint8x16_t)a;
    if (LANE_BYTES == 8) lanes = (uint8x16_t)vuzp1q_u32((uint32x4_t)lanes, (uint32x4_t)lanes);
    if (LANE_BYTES >= 4) lanes = (uint8x16_t)vuzp1q_u16((uint16x8_t)lanes, (uint16x8_t)lanes);
    return bytes == 1 ? vuzp1q_u8(lanes, lanes) : lanes;
}
#endif
