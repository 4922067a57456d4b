/* Every compiled variant of the operations. A job goes to the first row whose unit accepts it.
 *
 * The build compiles ops/UNIT.pyx once for each row and instruction set. The columns are:
 *   cell         the type in the arrays; a variant for ANY reads the type at run time
 *   lane         the type in which the variant computes
 *   masking      it tracks which cell won
 *   omitting     it passes over NaN and nodata in its lanes
 *   compensated  it keeps the rounding error of a sum
 *   unrolled     it has unrolled bodies for windows of 2 to 4 cells
 *   optional     it only adds speed, since another variant gives its results, up to the last bits
 *                of sums; to save build time, only the tuned instruction sets have it
 *   wide         it is also built for the widest vectors
 * The units see the first six as the macros PP_CELL, PP_LANE and so on.
 *
 * If no row takes a job, dispatch.pyx tries wider types, and stages/blocks.pyx converts the cells.
 * The units for regions and ranges come first, and take all such jobs, which the others could not
 * run. The _running and _planes units come next, as their loops do in loops.h. docs/loops.md gives
 * what each optional variant gains.
 */

/*      unit                     cell      lane     and the six flags, in the order above */
VARIANT(regions,                 FLOAT32,  FLOAT32, 0, 0, 0, 0, 0, 1)
VARIANT(regions,                 FLOAT64,  FLOAT64, 0, 0, 0, 0, 0, 0)
VARIANT(extremum_ranges,         FLOAT64,  FLOAT64, 0, 0, 0, 1, 1, 1)
VARIANT(extremum_ranges,         FLOAT64,  FLOAT64, 1, 0, 0, 0, 0, 1)
VARIANT(extremum_ranges,         INT64,    INT64,   1, 0, 0, 0, 0, 0)
VARIANT(exact_sum_ranges,        INT64,    INT128,  0, 0, 0, 0, 0, 0)
VARIANT(average_ranges,          FLOAT64,  FLOAT64, 0, 0, 0, 1, 1, 1)
VARIANT(average_ranges,          FLOAT64,  FLOAT64, 0, 1, 0, 1, 1, 1)
VARIANT(weighted_ranges,         FLOAT64,  FLOAT64, 0, 1, 0, 0, 0, 0)
VARIANT(variance_ranges,         FLOAT64,  FLOAT64, 0, 1, 0, 0, 0, 1)
VARIANT(variance_ranges,         INT64,    FLOAT64, 0, 1, 0, 0, 0, 0)
VARIANT(order_ranges,            INT64,    INT64,   0, 0, 0, 0, 0, 1)
VARIANT(integer_average_running, ANY,      INT32,   0, 0, 0, 1, 1, 1)
VARIANT(integer_average_running, ANY,      INT32,   0, 1, 0, 1, 1, 1)
VARIANT(average_running,         ANY,      FLOAT64, 0, 0, 0, 1, 1, 1)
VARIANT(average_running,         ANY,      FLOAT64, 0, 1, 0, 1, 1, 1)
VARIANT(variance_running,        ANY,      FLOAT64, 0, 1, 0, 1, 1, 1)
VARIANT(extremum_planes,         FLOAT32,  FLOAT32, 0, 0, 0, 1, 1, 1)
VARIANT(extremum_planes,         FLOAT32,  FLOAT32, 1, 0, 0, 1, 1, 1)
VARIANT(extremum_planes,         FLOAT16,  FLOAT32, 0, 0, 0, 1, 1, 1)
VARIANT(extremum_planes,         FLOAT16,  FLOAT32, 1, 0, 0, 1, 1, 1)
VARIANT(extremum_planes,         BFLOAT16, FLOAT32, 0, 0, 0, 1, 1, 1)
VARIANT(extremum_planes,         BFLOAT16, FLOAT32, 1, 0, 0, 1, 1, 1)
VARIANT(average_planes,          FLOAT32,  FLOAT32, 0, 0, 0, 1, 1, 1)
VARIANT(average_planes,          FLOAT16,  FLOAT32, 0, 0, 0, 1, 1, 1)
VARIANT(average_planes,          BFLOAT16, FLOAT32, 0, 0, 0, 1, 1, 1)
VARIANT(extremum,                FLOAT32,  FLOAT32, 0, 0, 0, 1, 1, 1)
VARIANT(extremum,                FLOAT32,  FLOAT32, 1, 0, 0, 1, 0, 1)
VARIANT(extremum,                FLOAT32,  FLOAT32, 0, 1, 0, 1, 1, 1)
VARIANT(extremum,                FLOAT32,  FLOAT32, 1, 1, 0, 1, 1, 1)
VARIANT(extremum,                FLOAT64,  FLOAT64, 0, 0, 0, 1, 1, 0)
VARIANT(extremum,                FLOAT64,  FLOAT64, 1, 0, 0, 0, 0, 0)
VARIANT(extremum,                FLOAT64,  FLOAT64, 1, 1, 0, 0, 0, 0)
VARIANT(extremum,                FLOAT16,  FLOAT32, 1, 0, 0, 1, 1, 1)
VARIANT(extremum,                BFLOAT16, FLOAT32, 1, 0, 0, 1, 1, 1)
VARIANT(extremum,                INT8,     INT8,    0, 0, 0, 1, 0, 0)
VARIANT(extremum,                INT8,     INT32,   1, 0, 0, 1, 1, 0)
VARIANT(extremum,                INT16,    INT16,   0, 0, 0, 0, 1, 0)
VARIANT(extremum,                INT32,    INT32,   1, 0, 0, 0, 1, 0)
VARIANT(extremum,                INT64,    INT64,   1, 0, 0, 0, 0, 0)
VARIANT(exact_sum,               INT64,    INT128,  0, 0, 0, 0, 0, 0)
VARIANT(exact_average,           INT64,    INT128,  0, 0, 0, 0, 0, 0)
VARIANT(average,                 FLOAT32,  FLOAT32, 0, 0, 0, 1, 0, 1)
VARIANT(average,                 FLOAT32,  FLOAT32, 0, 1, 0, 1, 1, 0)
VARIANT(average,                 FLOAT32,  FLOAT64, 0, 0, 0, 0, 1, 0)
VARIANT(average,                 FLOAT64,  FLOAT64, 0, 0, 0, 1, 0, 0)
VARIANT(average,                 FLOAT16,  FLOAT32, 0, 0, 0, 1, 1, 1)
VARIANT(average,                 BFLOAT16, FLOAT32, 0, 0, 0, 1, 1, 1)
VARIANT(integer_average,         UINT8,    UINT16,  0, 0, 0, 1, 0, 1)
VARIANT(integer_average,         UINT8,    INT32,   0, 0, 0, 1, 1, 0)
VARIANT(integer_average,         UINT16,   INT32,   0, 0, 0, 1, 1, 1)
VARIANT(integer_average,         INT16,    INT32,   0, 0, 0, 1, 1, 0)
VARIANT(integer_average,         UINT8,    INT32,   0, 1, 0, 1, 1, 0)
VARIANT(integer_average,         UINT16,   INT32,   0, 1, 0, 1, 1, 0)
VARIANT(integer_average,         INT16,    INT32,   0, 1, 0, 1, 1, 0)
VARIANT(average,                 FLOAT64,  FLOAT64, 0, 1, 0, 0, 0, 0)
VARIANT(average,                 FLOAT64,  FLOAT64, 0, 0, 1, 0, 0, 0)
VARIANT(average,                 FLOAT64,  FLOAT64, 0, 1, 1, 0, 0, 0)
VARIANT(variance,                FLOAT64,  FLOAT64, 0, 1, 0, 0, 0, 0)
VARIANT(variance,                INT64,    FLOAT64, 0, 1, 0, 0, 0, 0)
VARIANT(order,                   INT8,     INT8,    0, 0, 0, 0, 0, 1)
VARIANT(order,                   INT16,    INT16,   0, 0, 0, 0, 0, 1)
VARIANT(order,                   INT32,    INT32,   0, 0, 0, 0, 0, 1)
VARIANT(order,                   INT64,    INT64,   0, 0, 0, 0, 0, 1)
VARIANT(extremum_backward,       FLOAT32,  FLOAT32, 1, 0, 0, 0, 0, 1)
VARIANT(extremum_backward,       FLOAT64,  FLOAT64, 1, 0, 0, 0, 0, 0)
VARIANT(extremum_backward,       FLOAT16,  FLOAT32, 1, 0, 0, 0, 0, 1)
VARIANT(extremum_backward,       BFLOAT16, FLOAT32, 1, 0, 0, 0, 0, 1)
VARIANT(average_backward,        FLOAT32,  FLOAT32, 0, 0, 0, 1, 0, 0)
VARIANT(average_backward,        FLOAT16,  FLOAT32, 0, 0, 0, 0, 0, 0)
VARIANT(average_backward,        BFLOAT16, FLOAT32, 0, 0, 0, 0, 0, 0)
VARIANT(average_backward,        FLOAT64,  FLOAT64, 0, 0, 0, 0, 0, 0)
VARIANT(average_backward,        FLOAT64,  FLOAT64, 0, 0, 1, 0, 0, 0)
VARIANT(eltwise,                 FLOAT32,  FLOAT32, 0, 0, 0, 0, 0, 0)
VARIANT(eltwise,                 FLOAT64,  FLOAT64, 0, 0, 0, 0, 0, 0)
VARIANT(eltwise,                 FLOAT16,  FLOAT32, 0, 0, 0, 0, 0, 0)
VARIANT(eltwise,                 BFLOAT16, FLOAT32, 0, 0, 0, 0, 0, 0)
VARIANT(eltwise,                 ANY,      FLOAT64, 0, 0, 0, 0, 0, 0)
VARIANT(lp,                      ANY,      FLOAT64, 0, 0, 0, 0, 0, 1)
VARIANT(stochastic,              ANY,      FLOAT64, 0, 0, 0, 0, 0, 0)
VARIANT(input_gradients,         ANY,      FLOAT64, 0, 0, 0, 0, 0, 0)
VARIANT(unpool,                  ANY,      FLOAT64, 0, 0, 0, 0, 0, 0)
