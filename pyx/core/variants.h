/* Every compiled variant of the operations. A job goes to the first that accepts it.
 *
 * setup.py compiles ops/UNIT.pyx once per line and instruction set, with the next columns as
 * PP_CELL (the type in the arrays), PP_LANE (the type computed in), PP_MASKING (tracks the
 * winner), PP_OMITTING (passes over NaN), PP_COMPENSATED (keeps a sum's rounding error) and
 * PP_UNROLLED (has bodies for literal windows of 2 to 4).
 * A job that none takes is widened by stages/blocks.pyx, and a PP_CELL of ANY is read at run time.
 * An optional variant gives the results of another, only faster. To save build time, only the
 * tuned instruction sets have it. A wide one is also built for the widest vectors.
 */

/*      unit               cell      lane     masking omitting compensated unrolled optional wide */
VARIANT(extremum,          FLOAT32,  FLOAT32, 0, 0, 0, 1, 0, 1)
VARIANT(extremum,          FLOAT32,  FLOAT32, 1, 0, 0, 1, 0, 1)
VARIANT(extremum,          FLOAT32,  FLOAT32, 0, 1, 0, 1, 1, 0)
VARIANT(extremum,          FLOAT32,  FLOAT32, 1, 1, 0, 1, 1, 0)
VARIANT(extremum,          FLOAT64,  FLOAT64, 0, 0, 0, 1, 1, 0)
VARIANT(extremum,          FLOAT64,  FLOAT64, 1, 0, 0, 0, 0, 0)
VARIANT(extremum,          FLOAT64,  FLOAT64, 1, 1, 0, 0, 0, 0)
VARIANT(extremum,          FLOAT16,  FLOAT32, 0, 0, 0, 1, 1, 1)
VARIANT(extremum,          FLOAT16,  FLOAT32, 1, 0, 0, 0, 1, 0)
VARIANT(extremum,          BFLOAT16, FLOAT32, 0, 0, 0, 0, 1, 0)
VARIANT(extremum,          BFLOAT16, FLOAT32, 1, 0, 0, 0, 1, 0)
VARIANT(extremum,          INT8,     INT8,    0, 0, 0, 1, 0, 0)
VARIANT(extremum,          INT8,     INT32,   1, 0, 0, 1, 1, 0)
VARIANT(extremum,          INT16,    INT16,   0, 0, 0, 0, 1, 0)
VARIANT(extremum,          INT16,    INT32,   1, 0, 0, 0, 1, 0)
VARIANT(extremum,          INT32,    INT32,   1, 0, 0, 0, 1, 0)
VARIANT(extremum,          INT64,    INT64,   1, 0, 0, 0, 0, 0)
VARIANT(exact_sum,         INT64,    INT128,  0, 0, 0, 0, 0, 0)
VARIANT(exact_average,     INT64,    INT128,  0, 0, 0, 0, 0, 0)
VARIANT(average,           FLOAT32,  FLOAT32, 0, 0, 0, 1, 0, 1)
VARIANT(average,           FLOAT32,  FLOAT32, 0, 1, 0, 1, 1, 0)
VARIANT(average,           FLOAT32,  FLOAT64, 0, 0, 0, 0, 1, 0)
VARIANT(average,           FLOAT64,  FLOAT64, 0, 0, 0, 1, 0, 0)
VARIANT(average,           FLOAT16,  FLOAT32, 0, 0, 0, 1, 1, 1)
VARIANT(average,           BFLOAT16, FLOAT32, 0, 0, 0, 0, 0, 0)
VARIANT(integer_average,   UINT8,    UINT16,  0, 0, 0, 1, 0, 1)
VARIANT(integer_average,   UINT8,    INT32,   0, 0, 0, 1, 1, 0)
VARIANT(integer_average,   UINT16,   INT32,   0, 0, 0, 1, 1, 1)
VARIANT(integer_average,   INT16,    INT32,   0, 0, 0, 1, 1, 0)
VARIANT(average,           UINT8,    FLOAT64, 0, 0, 0, 0, 1, 0)
VARIANT(average,           FLOAT64,  FLOAT64, 0, 1, 0, 0, 0, 0)
VARIANT(average,           FLOAT64,  FLOAT64, 0, 0, 1, 0, 0, 0)
VARIANT(average,           FLOAT64,  FLOAT64, 0, 1, 1, 0, 0, 0)
VARIANT(extremum_backward, FLOAT32,  FLOAT32, 1, 0, 0, 0, 0, 0)
VARIANT(extremum_backward, FLOAT64,  FLOAT64, 1, 0, 0, 0, 0, 0)
VARIANT(extremum_backward, FLOAT16,  FLOAT32, 1, 0, 0, 0, 0, 0)
VARIANT(extremum_backward, BFLOAT16, FLOAT32, 1, 0, 0, 0, 0, 0)
VARIANT(average_backward,  FLOAT32,  FLOAT32, 0, 0, 0, 1, 0, 0)
VARIANT(average_backward,  FLOAT16,  FLOAT32, 0, 0, 0, 0, 0, 0)
VARIANT(average_backward,  BFLOAT16, FLOAT32, 0, 0, 0, 0, 0, 0)
VARIANT(average_backward,  FLOAT64,  FLOAT64, 0, 0, 0, 0, 0, 0)
VARIANT(average_backward,  FLOAT64,  FLOAT64, 0, 0, 1, 0, 0, 0)
VARIANT(eltwise,           FLOAT32,  FLOAT32, 0, 0, 0, 0, 0, 0)
VARIANT(eltwise,           FLOAT64,  FLOAT64, 0, 0, 0, 0, 0, 0)
VARIANT(eltwise,           FLOAT16,  FLOAT32, 0, 0, 0, 0, 0, 0)
VARIANT(eltwise,           BFLOAT16, FLOAT32, 0, 0, 0, 0, 0, 0)
VARIANT(eltwise,           ANY,      FLOAT64, 0, 0, 0, 0, 0, 0)
VARIANT(lp,                ANY,      FLOAT64, 0, 0, 0, 0, 0, 1)
VARIANT(stochastic,        ANY,      FLOAT64, 0, 0, 0, 0, 0, 0)
VARIANT(input_gradients,   ANY,      FLOAT64, 0, 0, 0, 0, 0, 0)
VARIANT(unpool,            ANY,      FLOAT64, 0, 0, 0, 0, 0, 0)
