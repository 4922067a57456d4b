/* The one table of operations. Code in C, Cython and Python asks it what an operation is like,
 * rather than comparing the operation with named ones. */
#ifndef PYPOOL_OPERATIONS_H
#define PYPOOL_OPERATIONS_H

/* The source has the input's shape and the target the output's, or the other way round, or all
 * operands have one shape. A mask and y always have the output's shape, and x the input's. */
enum { PP_TO_OUTPUTS, PP_TO_CELLS, PP_ELEMENTWISE };
/* The target's default type: the source's, numpy.mean's, numpy.sum's or int64. */
enum { PP_SAME, PP_AS_MEAN, PP_AS_SUM, PP_AS_COUNT };
/* A mask that is written is optional. An entry that is read must be -1, or lie in its own window,
 * or else be any index of the plane or the number of any term. */
enum { PP_NO_MASK, PP_WRITES_MASK, PP_MASK_IN_WINDOW, PP_MASK_IN_RANGE };
/* What it reads of the forward pass. The x of an elementwise operation is all of its terms. */
enum { PP_NOTHING, PP_X_IF_OMITTING, PP_X, PP_X_AND_Y };
/* What stands in for a missing cell: see stages/missing/statistics.pxi. */
enum {
    PP_NO_STAND_IN,   /* the operation takes neither missing cells nor edge modes */
    PP_PRESENCE_FLAG, /* only the cells' presence matters, and not their values */
    PP_NEVER_WINS,    /* the value that loses to every other */
    PP_SORTS_LAST,    /* the value that sorts after every other */
    PP_SPARE_VALUE    /* a value that no other cell has, which the loop passes over */
};

typedef struct {
    const char *name;
    int direction, result, mask, reads, gradient, stand_in;
    int takes_dtype;         /* the caller may choose the result's type */
    int takes_times;         /* x may hold datetime64 or timedelta64 */
    int takes_complex;       /* x may be complex, and each part is pooled by itself */
    int reads_wide_integers; /* its reducer reads 64-bit integers without rounding them */
    int sorts;               /* it orders each window's cells, so its windows must be regular */
    int adds;                /* it is a sum or a mean, which is exact for integers */
    int blends;              /* a result may be a value that no cell has */
    int like_cells;          /* results are in the cells' unit, so nodata can mark their gaps */
    int must_fit;            /* an integer result that is out of range is refused, not clipped */
    int takes_no_cells;      /* a window without cells has a value, which is 0 */
    int weighs_by_value;     /* cells act as probabilities, so must be finite and not negative */
} pp_operation;

/* A column that a row leaves out is 0: the first value of its enum, or false. */
#define PP_EACH_OPERATION(X)                                                                      \
    X(EXTREMUM, .mask = PP_WRITES_MASK, .gradient = PP_EXTREMUM_BACKWARD,                         \
      .stand_in = PP_NEVER_WINS, .takes_times = 1, .like_cells = 1)                               \
    X(AVERAGE, .result = PP_AS_MEAN, .gradient = PP_AVERAGE_BACKWARD, .stand_in = PP_SPARE_VALUE, \
      .takes_dtype = 1, .takes_complex = 1, .adds = 1, .blends = 1, .like_cells = 1)              \
    X(SUM, .result = PP_AS_SUM, .gradient = PP_AVERAGE_BACKWARD, .stand_in = PP_SPARE_VALUE,      \
      .takes_dtype = 1, .takes_complex = 1, .adds = 1, .blends = 1, .like_cells = 1,              \
      .must_fit = 1, .takes_no_cells = 1)                                                         \
    X(COUNT, .result = PP_AS_COUNT, .stand_in = PP_PRESENCE_FLAG, .takes_dtype = 1,               \
      .takes_times = 1, .must_fit = 1, .takes_no_cells = 1)                                       \
    X(VARIANCE, .result = PP_AS_MEAN, .stand_in = PP_SPARE_VALUE, .takes_dtype = 1,               \
      .reads_wide_integers = 1, .blends = 1)                                                      \
    X(QUANTILE, .result = PP_AS_MEAN, .stand_in = PP_SORTS_LAST, .takes_dtype = 1,                \
      .takes_times = 1, .sorts = 1, .blends = 1, .like_cells = 1)                                 \
    X(MODE, .stand_in = PP_SPARE_VALUE, .takes_times = 1, .sorts = 1, .like_cells = 1)            \
    X(LP, .result = PP_AS_MEAN, .gradient = PP_LP_BACKWARD)                                       \
    X(STOCHASTIC, .mask = PP_WRITES_MASK, .gradient = PP_EXTREMUM_BACKWARD, .weighs_by_value = 1) \
    X(STOCHASTIC_INFERENCE, .result = PP_AS_MEAN, .weighs_by_value = 1)                           \
    X(UNPOOL, .direction = PP_TO_CELLS, .mask = PP_MASK_IN_RANGE, .gradient = PP_UNPOOL_BACKWARD) \
    X(UNPOOL_BACKWARD, .mask = PP_MASK_IN_RANGE)                                                  \
    X(EXTREMUM_BACKWARD, .direction = PP_TO_CELLS, .mask = PP_MASK_IN_WINDOW)                     \
    X(AVERAGE_BACKWARD, .direction = PP_TO_CELLS, .reads = PP_X_IF_OMITTING,                      \
      .stand_in = PP_PRESENCE_FLAG)                                                               \
    X(LP_BACKWARD, .direction = PP_TO_CELLS, .reads = PP_X)                                       \
    X(ALL_TIES_BACKWARD, .direction = PP_TO_CELLS, .reads = PP_X_AND_Y)                           \
    X(ELTWISE_SUM, .direction = PP_ELEMENTWISE, .result = PP_AS_MEAN, .reads = PP_X,              \
      .gradient = PP_ELTWISE_SUM_BACKWARD)                                                        \
    X(ELTWISE_PROD, .direction = PP_ELEMENTWISE, .result = PP_AS_MEAN, .reads = PP_X,             \
      .gradient = PP_ELTWISE_PROD_BACKWARD)                                                       \
    X(ELTWISE_MAX, .direction = PP_ELEMENTWISE, .mask = PP_WRITES_MASK, .reads = PP_X,            \
      .gradient = PP_ELTWISE_MAX_BACKWARD)                                                        \
    X(ELTWISE_SUM_BACKWARD, .direction = PP_ELEMENTWISE)                                          \
    X(ELTWISE_PROD_BACKWARD, .direction = PP_ELEMENTWISE, .reads = PP_X)                          \
    X(ELTWISE_MAX_BACKWARD, .direction = PP_ELEMENTWISE, .mask = PP_MASK_IN_RANGE)

#define X(operation, ...) PP_##operation,
enum { PP_NO_OPERATION, PP_EACH_OPERATION(X) PP_OPERATION_COUNT };
#undef X

#define X(operation, ...) {.name = #operation, __VA_ARGS__},
static const pp_operation pp_operations[] = {{.name = "NO_OPERATION"}, PP_EACH_OPERATION(X)};
#undef X

#endif
