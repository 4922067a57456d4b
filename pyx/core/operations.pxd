"""The table of operations (operations.h), and the types of their results and masks."""

from libc.stdint cimport INT64_MAX, int64_t

from core.cells cimport (
    ABSENT, BFLOAT16, BOOL, FLOAT16, FLOAT32, FLOAT64, INT32, INT64, UINT16, UINT64, UINT8,
    is_floating, is_unsigned, size_of,
)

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
    ctypedef struct Operation "pp_operation":
        const char* name
        int direction, result, mask, reads, gradient
    const Operation OPERATIONS "pp_operations"[]

# A quantile's methods. Those from LOWER on pick a cell, and so keep the source's type.
cdef enum:
    LINEAR, MIDPOINT, LOWER, HIGHER, NEAREST


cdef inline int result_type(int operation, int source_type, int method) noexcept nogil:
    if OPERATIONS[operation].result == AS_COUNT:
        return INT64
    if operation == QUANTILE and method >= LOWER:
        return source_type
    if OPERATIONS[operation].result == SAME or is_floating(source_type):
        return source_type
    if OPERATIONS[operation].result == AS_MEAN:
        return FLOAT64
    return UINT64 if is_unsigned(source_type) and source_type != BOOL else INT64


cdef inline int compact_mask_type(double taps) noexcept nogil:
    """For tap numbers, with all ones for "no winner". ABSENT where indices would be no larger."""
    return UINT8 if taps <= 0xFF else UINT16 if taps <= 0xFFFF else ABSENT


cdef inline int index_mask_type(int64_t cells) noexcept nogil:
    return INT32 if cells - 1 <= largest_index(INT32) else INT64


cdef inline int64_t largest_index(int type) noexcept nogil:
    """The type holds every whole number from 0 to this one."""
    if type in (INT64, UINT64):
        return INT64_MAX
    if not is_floating(type):
        return (<int64_t>1 << (8 * size_of(type) - (not is_unsigned(type)))) - 1
    return <int64_t>1 << (
        8 if type == BFLOAT16 else 11 if type == FLOAT16 else 24 if type == FLOAT32 else 53
    )
