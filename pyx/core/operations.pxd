"""The table of operations: see operations.h, which explains each column.

An operation needs a name here only if code other than its own unit refers to it.
"""

cdef extern from "core/operations.h" nogil:
    enum:
        EXTREMUM "PP_EXTREMUM", AVERAGE "PP_AVERAGE", SUM "PP_SUM", LP "PP_LP"
        STOCHASTIC "PP_STOCHASTIC", STOCHASTIC_INFERENCE "PP_STOCHASTIC_INFERENCE"
        UNPOOL "PP_UNPOOL", EXTREMUM_BACKWARD "PP_EXTREMUM_BACKWARD"
        AVERAGE_BACKWARD "PP_AVERAGE_BACKWARD", LP_BACKWARD "PP_LP_BACKWARD"
        ALL_TIES_BACKWARD "PP_ALL_TIES_BACKWARD", UNPOOL_BACKWARD "PP_UNPOOL_BACKWARD"
        ELTWISE_SUM "PP_ELTWISE_SUM", ELTWISE_PROD "PP_ELTWISE_PROD", ELTWISE_MAX "PP_ELTWISE_MAX"
        ELTWISE_SUM_BACKWARD "PP_ELTWISE_SUM_BACKWARD"
        ELTWISE_PROD_BACKWARD "PP_ELTWISE_PROD_BACKWARD"
        ELTWISE_MAX_BACKWARD "PP_ELTWISE_MAX_BACKWARD", NO_OPERATION "PP_NO_OPERATION"
        COUNT "PP_COUNT", VARIANCE "PP_VARIANCE", QUANTILE "PP_QUANTILE", MODE "PP_MODE"
        OPERATION_COUNT "PP_OPERATION_COUNT"
    enum:
        TO_OUTPUTS "PP_TO_OUTPUTS", TO_CELLS "PP_TO_CELLS", ELEMENTWISE "PP_ELEMENTWISE"
    enum:
        SAME "PP_SAME", AS_MEAN "PP_AS_MEAN", AS_SUM "PP_AS_SUM", AS_COUNT "PP_AS_COUNT"
    enum:
        NO_MASK "PP_NO_MASK", WRITES_MASK "PP_WRITES_MASK", MASK_IN_WINDOW "PP_MASK_IN_WINDOW"
        MASK_IN_RANGE "PP_MASK_IN_RANGE"
    enum:
        NOTHING "PP_NOTHING", X_IF_OMITTING "PP_X_IF_OMITTING"
        ALWAYS_X "PP_X", X_AND_Y "PP_X_AND_Y"
    enum:
        NO_STAND_IN "PP_NO_STAND_IN", PRESENCE_FLAG "PP_PRESENCE_FLAG", NEVER_WINS "PP_NEVER_WINS"
        SORTS_LAST "PP_SORTS_LAST", SPARE_VALUE "PP_SPARE_VALUE"
    ctypedef struct Operation "pp_operation":
        const char* name
        int direction, result, mask, reads, gradient, stand_in
        bint takes_dtype, takes_times, takes_complex, reads_wide_integers, sorts, adds, blends
        bint like_cells, must_fit, takes_no_cells, weighs_by_value
    const Operation OPERATIONS "pp_operations"[]
