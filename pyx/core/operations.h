/* The one table of operations, which the C library, the Python layer and the CUDA host code read. */
#ifndef PYPOOL_OPERATIONS_H
#define PYPOOL_OPERATIONS_H

/* The source has the input's shape and the target the output's, or the other way round, or all
 * operands have one shape. A mask and y always have the output's shape, and x the input's. */
enum { PP_TO_OUTPUTS, PP_TO_CELLS, PP_ELEMENTWISE };
/* The target's type, unless the caller chooses: the source's, numpy.mean's, numpy.sum's or int64. */
enum { PP_SAME, PP_AS_MEAN, PP_AS_SUM, PP_AS_COUNT };
/* A mask that is written is optional. An entry that is read must be -1, or lie in its own window,
 * or else be any index of the plane or the number of any input. */
enum { PP_NO_MASK, PP_WRITES_MASK, PP_MASK_IN_WINDOW, PP_MASK_IN_RANGE };
/* What it reads of the forward pass. The x of an elementwise operation is all of its inputs. */
enum { PP_NOTHING, PP_X_IF_OMITTING, PP_X, PP_X_AND_Y };

/*    name                   direction    result   mask            reads          gradient */
#define PP_EACH_OPERATION(X)                                                                          \
    X(EXTREMUM,              TO_OUTPUTS,  SAME,    WRITES_MASK,    NOTHING,       EXTREMUM_BACKWARD)  \
    X(AVERAGE,               TO_OUTPUTS,  AS_MEAN, NO_MASK,        NOTHING,       AVERAGE_BACKWARD)   \
    X(SUM,                   TO_OUTPUTS,  AS_SUM,  NO_MASK,        NOTHING,       AVERAGE_BACKWARD)   \
    X(LP,                    TO_OUTPUTS,  AS_MEAN, NO_MASK,        NOTHING,       LP_BACKWARD)        \
    X(STOCHASTIC,            TO_OUTPUTS,  SAME,    WRITES_MASK,    NOTHING,       EXTREMUM_BACKWARD)  \
    X(STOCHASTIC_INFERENCE,  TO_OUTPUTS,  AS_MEAN, NO_MASK,        NOTHING,       NO_OPERATION)       \
    X(UNPOOL,                TO_CELLS,    SAME,    MASK_IN_RANGE,  NOTHING,       UNPOOL_BACKWARD)    \
    X(EXTREMUM_BACKWARD,     TO_CELLS,    SAME,    MASK_IN_WINDOW, NOTHING,       NO_OPERATION)       \
    X(AVERAGE_BACKWARD,      TO_CELLS,    SAME,    NO_MASK,        X_IF_OMITTING, NO_OPERATION)       \
    X(LP_BACKWARD,           TO_CELLS,    SAME,    NO_MASK,        X,             NO_OPERATION)       \
    X(ALL_TIES_BACKWARD,     TO_CELLS,    SAME,    NO_MASK,        X_AND_Y,       NO_OPERATION)       \
    X(UNPOOL_BACKWARD,       TO_OUTPUTS,  SAME,    MASK_IN_RANGE,  NOTHING,       NO_OPERATION)       \
    X(ELTWISE_SUM,           ELEMENTWISE, AS_MEAN, NO_MASK,        X,        ELTWISE_SUM_BACKWARD)    \
    X(ELTWISE_PROD,          ELEMENTWISE, AS_MEAN, NO_MASK,        X,        ELTWISE_PROD_BACKWARD)   \
    X(ELTWISE_MAX,           ELEMENTWISE, SAME,    WRITES_MASK,    X,        ELTWISE_MAX_BACKWARD)    \
    X(ELTWISE_SUM_BACKWARD,  ELEMENTWISE, SAME,    NO_MASK,        NOTHING,       NO_OPERATION)       \
    X(ELTWISE_PROD_BACKWARD, ELEMENTWISE, SAME,    NO_MASK,        X,             NO_OPERATION)       \
    X(ELTWISE_MAX_BACKWARD,  ELEMENTWISE, SAME,    MASK_IN_RANGE,  NOTHING,       NO_OPERATION)       \
    X(COUNT,                 TO_OUTPUTS,  AS_COUNT, NO_MASK,       NOTHING,       NO_OPERATION)       \
    X(VARIANCE,              TO_OUTPUTS,  AS_MEAN, NO_MASK,        NOTHING,       NO_OPERATION)       \
    X(QUANTILE,              TO_OUTPUTS,  AS_MEAN, NO_MASK,        NOTHING,       NO_OPERATION)       \
    X(MODE,                  TO_OUTPUTS,  SAME,    NO_MASK,        NOTHING,       NO_OPERATION)

#define X(name, ...) PP_##name,
enum { PP_NO_OPERATION = -1, PP_EACH_OPERATION(X) PP_OPERATION_COUNT };
#undef X

typedef struct {
    const char *name;
    int direction, result, mask, reads, gradient;
} pp_operation;

#define X(name, direction, result, mask, reads, gradient) \
    {#name, PP_##direction, PP_##result, PP_##mask, PP_##reads, PP_##gradient},
static const pp_operation pp_operations[] = {PP_EACH_OPERATION(X)};
#undef X

#endif
