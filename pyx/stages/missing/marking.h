/* The loops of marking.pyx: one body, which the compiler vectorises for each size of cell. */
#include "core/cells.h"
#include "platform/vectorise.h"

enum { PP_FOUND_MISSING = 1, PP_FOUND_NAN = 2, PP_FOUND_STAND_IN = 4 };
enum { PP_REPLACE, PP_FLAG_PRESENT, PP_FLAG_NAN };

/* Tests on a cell's bits, so that the loops need not know its type. */
typedef struct {
    int size, omits_nan, where_hides;
    int64_t magnitude, flip, greatest; /* a NaN has ((bits & magnitude) ^ flip) > greatest */
    int64_t compared, nodata;          /* nodata has (bits & compared) == nodata */
} pp_cell_test;

/* `target` may be `cells`, or with flags `where`. */
#define DEFINE(type)                                                                              \
    PP_INLINE int mark_##type(void *target, const type *cells, const uint8_t *where, int count,   \
                                pp_cell_test test, type stand_in, int action, int has_nan,        \
                                int has_where) {                                                  \
        type magnitude = test.magnitude, flip = test.flip, greatest = test.greatest;              \
        type compared = test.compared, nodata = test.nodata, omits = -test.omits_nan;             \
        type hides = -test.where_hides, any_missing = 0, any_nan = 0, any_stand_in = 0;           \
        INDEPENDENT for (int at = 0; at < count; at++) {                                          \
            type bits = cells[at];                                                                \
            type nan = has_nan ? -(type)((type)((bits & magnitude) ^ flip) > greatest) : 0;       \
            type missing = -(type)((type)(bits & compared) == nodata) | (nan & omits);            \
            if (has_where) missing |= -(type)(where[at] == 0) ^ hides;                            \
            any_missing |= missing, any_nan |= nan & ~missing;                                    \
            if (action == PP_REPLACE) {                                                           \
                any_stand_in |= -(type)(bits == stand_in) & ~missing;                             \
                ((type *)target)[at] = (bits & ~missing) | (stand_in & missing);                  \
            } else {                                                                              \
                ((uint8_t *)target)[at] = ~missing & (action == PP_FLAG_NAN ? nan : -1) & 1;      \
            }                                                                                     \
        }                                                                                         \
        return (any_missing & PP_FOUND_MISSING) | (any_nan & PP_FOUND_NAN) |                      \
               (any_stand_in & PP_FOUND_STAND_IN);                                                \
    }
DEFINE(int8_t) DEFINE(int16_t) DEFINE(int32_t) DEFINE(int64_t)

#define AS(type, action, has_nan)                                                                 \
    (where ? mark_##type(target, cells, where, count, *test, stand_in, action, has_nan, 1)        \
           : mark_##type(target, cells, where, count, *test, stand_in, action, has_nan, 0))
#define BODY(type, may_have_nan)                                                                  \
    (action == PP_FLAG_NAN                ? AS(type, PP_FLAG_NAN, may_have_nan)                   \
     : action == PP_FLAG_PRESENT          ? AS(type, PP_FLAG_PRESENT, may_have_nan)               \
     : may_have_nan && test->magnitude    ? AS(type, PP_REPLACE, 1)                               \
                                          : AS(type, PP_REPLACE, 0))

static __attribute__((noinline, unused)) int pp_mark_run(void *target, const void *cells,
                                                           const uint8_t *where, int count,
                                                           const pp_cell_test *test, int64_t stand_in,
                                                           int action) {
    return test->size == 1   ? BODY(int8_t, 0)
           : test->size == 2 ? BODY(int16_t, 1)
           : test->size == 4 ? BODY(int32_t, 1)
                             : BODY(int64_t, 1);
}
#undef DEFINE
#undef AS
#undef BODY
