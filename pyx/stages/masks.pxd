"""Reading masks. masks.pyx checks those that come from a caller."""

from libc.stdint cimport int32_t, int64_t, uint16_t, uint8_t

from core.cells cimport INT32, INT64, UINT16, UINT8, read_cell


cdef inline int64_t mask_entry(const char* mask, int type, int64_t at) noexcept nogil:
    """The mask must be pypool's own, or have been checked."""
    if type == UINT8:
        return (<const uint8_t*>mask)[at]
    if type == UINT16:
        return (<const uint16_t*>mask)[at]
    if type == INT32:
        return (<const int32_t*>mask)[at]
    if type == INT64:
        return (<const int64_t*>mask)[at]
    return <int64_t>read_cell(mask, type, at)
