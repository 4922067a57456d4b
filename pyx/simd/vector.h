/* The vector interface, over GCC's and Clang's vector types.
 *
 * setup.py compiles an operation once per line of core/choice/variants.h and of instruction_sets.h.
 * PP_CELL is the type in the arrays and PP_LANE the type that the loop computes in. One `vec` holds
 * values (the v_ functions), or integers and true/false flags as wide as a lane (the i_ functions).
 *
 * A comparison gives flags, which have all bits set in each lane where it holds.
 *
 * Every operation here has a portable form. An instruction set's header replaces some, by defining
 * the macros that are tested below.
 */
#ifndef PYPOOL_VECTOR_H
#define PYPOOL_VECTOR_H

#include "core/cells.h"
#include "platform/float_state.h"

/* An INT128 takes a lane in each of two vectors. */
#define LANE_BYTES (PP_LANE == PP_INT128 ? 8 : PP_SIZE_OF(PP_LANE))
#define CELL_BYTES PP_SIZE_OF(PP_CELL)
#define FLOAT_LANES (PP_LANE == PP_FLOAT32 || PP_LANE == PP_FLOAT64)
/* Of integer cells, how many would fit side by side in a lane. */
#define CELLS_PER_LANE (FLOAT_LANES ? 1 : LANE_BYTES / CELL_BYTES)
/* Sums of narrower integers: see quotients.h. */
#if PP_LANE == PP_INT32 && PP_CELL != PP_INT32 && !PP_MASKING
#define STORES_QUOTIENTS 1
#else
#define STORES_QUOTIENTS 0
#endif
/* Means of bytes, or their sums: see reducers/byte_sums.pxd. */
#define STORES_BYTE_SUMS (PP_LANE == PP_UINT16)
/* 64-bit integers reach floating-point lanes as bits, since converting them would round them. */
#define LOADS_BITS (PP_CELL == PP_INT64 && FLOAT_LANES)
/* What v_store writes. */
#define STORES_LANES                                                  \
    (PP_CELL == PP_ANY || PP_LANE == PP_INT128 || STORES_QUOTIENTS || \
     (PP_CELL == PP_UINT8 && FLOAT_LANES) || LOADS_BITS)
#define STORED_TYPE (STORES_LANES ? PP_LANE : PP_CELL)

#if LANE_BYTES == 1
#define LANE_BITS 8
#define INTEGER_TYPE PP_INT8
#elif LANE_BYTES == 2
#define LANE_BITS 16
#define INTEGER_TYPE PP_INT16
#elif LANE_BYTES == 4
#define LANE_BITS 32
#define INTEGER_TYPE PP_INT32
#else
#define LANE_BITS 64
#define INTEGER_TYPE PP_INT64
#endif
#define LANES (VECTOR_BYTES * 8 / LANE_BITS)
#define LANE_LEVELS __builtin_ctz(LANES) /* of a tree over the lanes */

typedef PP_JOIN(PP_JOIN(int, LANE_BITS), _t) integer_t;
typedef PP_JOIN(PP_JOIN(uint, LANE_BITS), _t) unsigned_t;
#if PP_LANE == PP_FLOAT32
typedef float lane_t;
#elif PP_LANE == PP_FLOAT64
typedef double lane_t;
#else
typedef integer_t lane_t;
#endif

/* The extremum reducer loads all integers as signed, and flips the sign bit of unsigned ones. */
#if PP_CELL == PP_INT8
typedef int8_t cell_t;
#elif PP_CELL == PP_UINT8
typedef uint8_t cell_t;
#elif PP_CELL == PP_INT16
typedef int16_t cell_t;
#elif PP_CELL == PP_UINT16 || PP_CELL == PP_FLOAT16 || PP_CELL == PP_BFLOAT16
typedef uint16_t cell_t;
#elif PP_CELL == PP_FLOAT32
typedef float cell_t;
#else
typedef lane_t cell_t;
#endif

#define VECTOR_OF(type) type __attribute__((vector_size(LANES * sizeof(type)), may_alias))
typedef VECTOR_OF(lane_t) vec;
typedef VECTOR_OF(integer_t) integer_vec;
typedef VECTOR_OF(unsigned_t) unsigned_vec;
typedef VECTOR_OF(cell_t) cell_vec;

#include PP_ISA_HEADER

#define EACH_2(f, n, i) f(n, i), f(n, i + 1)
#define EACH_4(f, n, i) EACH_2(f, n, i), EACH_2(f, n, i + 2)
#define EACH_8(f, n, i) EACH_4(f, n, i), EACH_4(f, n, i + 4)
#define EACH_16(f, n, i) EACH_8(f, n, i), EACH_8(f, n, i + 8)
#define EACH_32(f, n, i) EACH_16(f, n, i), EACH_16(f, n, i + 16)
#define EACH_64(f, n, i) EACH_32(f, n, i), EACH_32(f, n, i + 32)
#if LANES == 2
#define EACH_LANE(f, n) EACH_2(f, n, 0)
#elif LANES == 4
#define EACH_LANE(f, n) EACH_4(f, n, 0)
#elif LANES == 8
#define EACH_LANE(f, n) EACH_8(f, n, 0)
#elif LANES == 16
#define EACH_LANE(f, n) EACH_16(f, n, 0)
#elif LANES == 32
#define EACH_LANE(f, n) EACH_32(f, n, 0)
#else
#define EACH_LANE(f, n) EACH_64(f, n, 0)
#endif

/* Lane i of the result is lane f(n, i) of a followed by b. */
#ifdef __clang__
#define SHUFFLE(a, b, f, n) __builtin_shufflevector(a, b, EACH_LANE(f, n))
#else
#define SHUFFLE(a, b, f, n) __builtin_shuffle(a, b, (integer_vec){EACH_LANE(f, n)})
#endif

#define SAME(n, i) n
#define NUMBER(n, i) (i)
/* v_all and i_all put one value in every lane. i_ramp gives 0, 1, 2 and so on. */
PP_INLINE vec v_all(lane_t value) { return (vec){EACH_LANE(SAME, value)}; }
PP_INLINE vec i_all(int64_t position) {
    return (vec)(integer_vec){EACH_LANE(SAME, (integer_t)position)};
}
PP_INLINE vec v_nan(void) { return i_all((unsigned_t)-1 >> 1); }
#if FLOAT_LANES
PP_INLINE vec v_lowest(void) { return v_all(-INFINITY); }
#else
PP_INLINE vec v_lowest(void) { return v_all(PP_JOIN(PP_JOIN(INT, LANE_BITS), _MIN)); }
#endif
PP_INLINE vec v_highest(void) { return FLOAT_LANES ? -v_lowest() : (vec)~(integer_vec)v_lowest(); }
PP_INLINE vec i_ramp(void) { return (vec)(integer_vec){EACH_LANE(NUMBER, 0)}; }
PP_INLINE lane_t v_first(vec a) { return a[0]; }
PP_INLINE integer_t i_first(vec a) { return ((integer_vec)a)[0]; }
PP_INLINE void v_set(vec *a, int64_t lane, lane_t value) { ((lane_t *)a)[lane] = value; }
PP_INLINE void i_set(vec *a, int64_t lane, int64_t position) {
    ((integer_t *)a)[lane] = (integer_t)position;
}

PP_INLINE vec v_add(vec a, vec b) { return a + b; }
PP_INLINE vec v_subtract(vec a, vec b) { return a - b; }
PP_INLINE vec v_multiply(vec a, vec b) { return a * b; }
PP_INLINE vec v_divide(vec a, vec b) { return a / b; }
PP_INLINE vec v_at_least(vec a, vec b) { return (vec)(a >= b); }
PP_INLINE vec v_above(vec a, vec b) { return (vec)(a > b); }
PP_INLINE vec v_equal(vec a, vec b) { return (vec)(a == b); }
PP_INLINE vec v_is_nan(vec a) { return (vec)(a != a); }
PP_INLINE vec i_add(vec a, vec b) { return (vec)((unsigned_vec)a + (unsigned_vec)b); }
PP_INLINE vec i_subtract(vec a, vec b) { return (vec)((unsigned_vec)a - (unsigned_vec)b); }
PP_INLINE vec i_multiply(vec a, vec b) { return (vec)((unsigned_vec)a * (unsigned_vec)b); }
PP_INLINE vec i_half(vec a) { return (vec)((unsigned_vec)a >> 1); }
PP_INLINE vec i_below(vec a, vec b) { return (vec)((integer_vec)a < (integer_vec)b); }
PP_INLINE vec i_equal(vec a, vec b) { return (vec)((integer_vec)a == (integer_vec)b); }
PP_INLINE vec i_and(vec a, vec b) { return (vec)((integer_vec)a & (integer_vec)b); }
PP_INLINE vec i_or(vec a, vec b) { return (vec)((integer_vec)a | (integer_vec)b); }
PP_INLINE vec i_xor(vec a, vec b) { return (vec)((integer_vec)a ^ (integer_vec)b); }
PP_INLINE vec i_not(vec a) { return (vec)~(integer_vec)a; }

/* Whether the compiler can tell that every lane is true. */
PP_INLINE int i_known_true(vec a) {
    return __builtin_constant_p(((integer_vec)a)[0]) && ((integer_vec)a)[0] == -1;
}

PP_INLINE vec v_select(vec flags, vec chosen, vec otherwise) {
#ifdef SELECT
    if (!__builtin_constant_p(((integer_vec)flags)[0]))
        return (vec)SELECT(flags, chosen, otherwise);
#endif
    return i_or(i_and(flags, chosen), i_and(i_not(flags), otherwise));
}

/* Both give b on a tie. Where either is NaN they give b, and raise the "invalid" flag. */
#ifdef EXTREME
PP_INLINE vec v_max(vec a, vec b) { return (vec)EXTREME(max, a, b); }
PP_INLINE vec v_min(vec a, vec b) { return (vec)EXTREME(min, a, b); }
#else
PP_INLINE vec v_max(vec a, vec b) { return v_select(v_above(a, b), a, b); }
PP_INLINE vec v_min(vec a, vec b) { return v_select(v_above(b, a), a, b); }
#endif

/* For float64 lanes. */
PP_INLINE vec v_sqrt(vec a) {
#ifdef SQUARE_ROOT
    return SQUARE_ROOT(a);
#else
    for (int i = 0; i < LANES; i++) a[i] = sqrt(a[i]);
    return a;
#endif
}

/* Lowers the flag, and tells whether it can be trusted: some emulators never raise it. */
static __attribute__((noinline, unused)) int flags_show_nan(void) {
    volatile vec nan = v_nan(), zero = i_all(0);
    pp_took_flag(PP_INVALID);
    zero = v_max(nan, zero);
    return pp_took_flag(PP_INVALID);
}

/* The high half of an unsigned product, for 16-bit lanes. */
PP_INLINE vec i_multiply_high(vec a, vec b) {
#ifdef MULTIPLY_HIGH
    return (vec)MULTIPLY_HIGH(a, b);
#else
    unsigned_vec x = (unsigned_vec)a, y = (unsigned_vec)b;
    for (int i = 0; i < LANES; i++) x[i] = (unsigned_t)((uint32_t)x[i] * y[i] >> 16);
    return (vec)x;
#endif
}

/* v_evens and v_odds move lanes only within blocks of SHUFFLE_BYTES, and so may leave them out of
 * order. A loop calls v_reorder once, after it has combined them. v_unorder is its inverse. */
#ifndef SHUFFLE_BYTES
#define SHUFFLE_BYTES VECTOR_BYTES
#define REORDER(a) a
#endif
#ifndef UNORDER
#define UNORDER REORDER
#endif
#define BLOCK (SHUFFLE_BYTES / LANE_BYTES)
#define ALTERNATE(odd, i) \
    ((i) / BLOCK * BLOCK + 2 * (i) % BLOCK + odd + ((i) % BLOCK >= BLOCK / 2 ? LANES : 0))
PP_INLINE vec v_evens(vec a, vec b) { return SHUFFLE(a, b, ALTERNATE, 0); }
PP_INLINE vec v_odds(vec a, vec b) { return SHUFFLE(a, b, ALTERNATE, 1); }
PP_INLINE vec v_reorder(vec a) { return (vec)REORDER(a); }
PP_INLINE vec v_unorder(vec a) { return (vec)UNORDER(a); }

/* The inverse of v_evens and v_odds: lanes from v_unorder in, the first or second vector out. */
#define INTERLEAVE(second, i) \
    ((i) / BLOCK * BLOCK + (i) % BLOCK / 2 + second * BLOCK / 2 + (i) % 2 * LANES)
PP_INLINE vec v_zip_first(vec evens, vec odds) { return SHUFFLE(evens, odds, INTERLEAVE, 0); }
PP_INLINE vec v_zip_second(vec evens, vec odds) { return SHUFFLE(evens, odds, INTERLEAVE, 1); }

#define PARTNER(distance, i) (((i) ^ distance) % LANES)
/* Swaps each lane with the one at this distance, which is a power of two. */
PP_INLINE vec v_swap(vec a, int distance) {
    switch (distance) {
    case 1: return SHUFFLE(a, a, PARTNER, 1);
    case 2: return SHUFFLE(a, a, PARTNER, 2);
    case 4: return SHUFFLE(a, a, PARTNER, 4);
    case 8: return SHUFFLE(a, a, PARTNER, 8);
    case 16: return SHUFFLE(a, a, PARTNER, 16);
    default: return SHUFFLE(a, a, PARTNER, 32);
    }
}

/* Transposes LANES vectors in place: perfect shuffles within blocks, then of whole blocks. */
#define BLOCKS(second, i) \
    ((i) % BLOCK + (i) / BLOCK / 2 * BLOCK + second * LANES / 2 + (i) / BLOCK % 2 * LANES)
PP_INLINE void v_transpose(vec *rows) {
#ifdef TRANSPOSE
    TRANSPOSE(rows);
#else
    vec zipped[LANES];
#pragma GCC unroll 6
    for (int round = 1; round < LANES; round *= 2) {
#pragma GCC unroll 32
        for (int i = 0; i < LANES / 2; i++) {
            if (round < BLOCK) {
                int upper = 2 * i / BLOCK * BLOCK + i % (BLOCK / 2);
                zipped[2 * i] = v_zip_first(rows[upper], rows[upper + BLOCK / 2]);
                zipped[2 * i + 1] = v_zip_second(rows[upper], rows[upper + BLOCK / 2]);
            } else {
                int upper = i + i / BLOCK * BLOCK;
                zipped[upper] = SHUFFLE(rows[i], rows[i + LANES / 2], BLOCKS, 0);
                zipped[(upper + BLOCK) % LANES] = SHUFFLE(rows[i], rows[i + LANES / 2], BLOCKS, 1);
            }
        }
#pragma GCC unroll 64
        for (int i = 0; i < LANES; i++) rows[i] = zipped[i];
    }
#endif
}

/* The first few are written out, so that a struct of vectors stays in registers at -O1 too. */
PP_INLINE void v_copy(vec *target, const vec *source, int count) {
    target[0] = source[0];
    if (count > 1) target[1] = source[1];
    for (int i = 2; i < count; i++) target[i] = source[i];
}

/* Keeps a loaded vector in its register; GCC would read it again for each use. */
PP_INLINE vec v_held(vec a) {
#ifdef HOLD
    HOLD(a);
#endif
    return a;
}

/* These two move a vector as it is, without converting it. */
PP_INLINE vec v_load_lanes(const void *lanes) {
    vec a;
    memcpy(&a, lanes, sizeof a);
    return a;
}

PP_INLINE void v_store_lanes(void *lanes, vec a) { memcpy(lanes, &a, sizeof a); }

/* Lane after lane, its value in the first vector and then in the second. */
PP_INLINE void v_store_pairs(char *place, vec first, vec second) {
    v_store_lanes(place, v_zip_first(v_unorder(first), v_unorder(second)));
    v_store_lanes(place + VECTOR_BYTES, v_zip_second(v_unorder(first), v_unorder(second)));
}

/* True in the first `count` lanes; count is at most LANES. */
PP_INLINE vec i_leading(int64_t count) { return i_below(i_ramp(), i_all(count)); }

/* Loads LANES cells of a type that is known only at run time, and converts them to lanes. */
static __attribute__((noinline, unused)) vec v_load_as(const char *cells, int type) {
#define READ(literal, i) (lane_t) pp_read(cells, literal, i)
#define BODY(literal) return (vec){EACH_LANE(READ, literal)}
    PP_SWITCH_TYPE(type, BODY)
#undef BODY
}

/* Loads LANES cells of PP_CELL from any address, and converts them to lanes. */
PP_INLINE vec v_load(const char *cells) {
#if PP_CELL == PP_ANY || PP_LANE == PP_INT128 || LOADS_BITS
    return v_load_lanes(cells);
#elif defined LOAD
    return (vec)LOAD(cells);
#else
    cell_vec raw;
    memcpy(&raw, cells, sizeof raw);
#if PP_CELL == PP_LANE
    return raw;
#elif PP_CELL == PP_FLOAT16
    vec a;
    for (int i = 0; i < LANES; i++) a[i] = pp_from_half(raw[i]);
    return a;
#elif PP_CELL == PP_BFLOAT16
    return (vec)(__builtin_convertvector(raw, unsigned_vec) << 16);
#else
    return __builtin_convertvector(raw, vec);
#endif
#endif
}

/* Loads an unsigned pair of bytes into each lane. */
PP_INLINE vec i_load_pairs(const char *place) {
#ifdef LOAD_PAIRS
    return (vec)LOAD_PAIRS(place);
#else
    VECTOR_OF(uint16_t) pairs;
    memcpy(&pairs, place, sizeof pairs);
    return (vec)__builtin_convertvector(pairs, unsigned_vec);
#endif
}

/* Lane i takes cell gap * i + offset, for a gap from 2 to CELLS_PER_LANE. It needs no shuffle. */
PP_INLINE vec i_load_every(const char *cells, int gap, int offset) {
    const int bits = 8 * CELL_BYTES, spare = LANE_BITS > bits ? LANE_BITS - bits : 0;
    unsigned_vec groups =
        (unsigned_vec)(gap == CELLS_PER_LANE ? v_load_lanes(cells) : i_load_pairs(cells));
    if (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__) offset = gap - 1 - offset;
    if (!pp_is_unsigned(PP_CELL))
        return (vec)((integer_vec)(groups << (spare - bits * offset)) >> spare);
    groups >>= bits * offset;
    return offset == gap - 1 ? (vec)groups : i_and((vec)groups, i_all((unsigned_t)-1 >> spare));
}

/* Copies to `buffer` those of `size` bytes that lie in [begin, end), and 0 for the others. */
static __attribute__((noinline, unused)) const char *copy_within(
    void *buffer, const char *cells, int64_t size, const char *begin, const char *end) {
    const char *low = cells < begin ? begin : cells;
    const char *high = cells + size < end ? cells + size : end;
    memset(buffer, 0, (size_t)size);
    if (low < high) memcpy((char *)buffer + (low - cells), low, (size_t)(high - low));
    return buffer;
}

/* Loads a vector that may run past the array's `end`. */
PP_INLINE vec v_load_before(const char *cells, const char *end) {
    vec buffer;
    int64_t size = LANES * CELL_BYTES;
    if (__builtin_expect(cells + size > end, 0))
        cells = copy_within(&buffer, cells, size, cells, end);
    return v_load(cells);
}

/* Each half of the lanes takes any of the 16 bytes at its own address. */
#ifdef PICK
#define CAN_PICK 1
#define v_pick(first, second, picks) (vec) PICK((first), (second), (picks))
#else
#define CAN_PICK 0
#define v_pick(first, second, picks) (__builtin_unreachable(), picks)
#endif

/* Stores every lane as an unsigned integer of 1 or 2 `bytes`, which must hold it. */
PP_INLINE void i_store_narrow(char *place, vec a, int bytes) {
#ifdef NARROWED
    __auto_type packed = NARROWED(a, bytes);
    memcpy(place, &packed, (size_t)(LANES * bytes));
#else
    typedef VECTOR_OF(uint8_t) single;
    typedef VECTOR_OF(uint16_t) pair;
    single singles = __builtin_convertvector((unsigned_vec)a, single);
    pair pairs = __builtin_convertvector((unsigned_vec)a, pair);
    memcpy(place, bytes == 1 ? (void *)&singles : (void *)&pairs, (size_t)(LANES * bytes));
#endif
}

/* Loads an unsigned byte into each lane. */
PP_INLINE vec i_load_bytes(const char *place) {
#ifdef LOAD_BYTES
    return (vec)LOAD_BYTES(place);
#else
    VECTOR_OF(uint8_t) bytes;
    memcpy(&bytes, place, sizeof bytes);
    return (vec)__builtin_convertvector(bytes, integer_vec);
#endif
}

/* Writes LANES cells of STORED_TYPE. */
PP_INLINE void v_store(char *cells, vec a) {
#if PP_CELL == PP_LANE || STORES_LANES
    v_store_lanes(cells, a);
#elif PP_CELL == PP_UINT8
    i_store_narrow(cells, a, 1);
#elif !FLOAT_LANES
    i_store_narrow(cells, i_and(a, i_all((1 << 8 * sizeof(cell_t)) - 1)), sizeof(cell_t));
#elif PP_CELL == PP_BFLOAT16
    unsigned_vec bits = (unsigned_vec)a;
    vec rounded = (vec)((bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
    i_store_narrow(cells, v_select(v_is_nan(a), i_all(0x7FC0), rounded), 2);
#else
    cell_vec raw;
#ifdef TO_HALVES
    raw = (cell_vec)TO_HALVES(a);
#elif PP_CELL == PP_FLOAT16
    for (int i = 0; i < LANES; i++) raw[i] = pp_to_half(a[i]);
#else
    raw = __builtin_convertvector(a, cell_vec);
#endif
    memcpy(cells, &raw, sizeof raw);
#endif
}

#endif
