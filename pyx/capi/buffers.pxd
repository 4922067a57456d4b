"""A caller's buffers: that they are there, are aligned and do not overlap."""

from libc.stdint cimport int64_t, uintptr_t

from capi.plan cimport fail, null_pointer
from core.cells cimport ABSENT, size_of
from pypool cimport capi as api

# A caller's buffer. One that the call does not use has no bytes.
cdef struct Array:
    const char* name
    uintptr_t address, size, alignment


cdef inline Array array(
    const char* name, const void* address, int64_t cells, int type
) noexcept nogil:
    return Array(
        name, <uintptr_t>address, 0 if type == ABSENT else cells * size_of(type), size_of(type)
    )


cdef inline int check_place(Array buffer) noexcept nogil:
    if buffer.size and not buffer.address:
        return null_pointer(buffer.name)
    if buffer.size and buffer.address & (buffer.alignment - 1):
        return fail(
            api.PYPOOL_BAD_BUFFER, "%s is at %p, which is not aligned to %zu bytes",
            buffer.name, <void*>buffer.address, buffer.alignment,
        )
    return api.PYPOOL_OK


cdef inline int check_apart(Array written, Array other) noexcept nogil:
    # A negative distance wraps to one that is larger than any buffer.
    if written.size and other.size and (
        other.address - written.address < written.size
        or written.address - other.address < other.size
    ):
        return fail(api.PYPOOL_BAD_BUFFER, "%s overlaps %s", written.name, other.name)
    return api.PYPOOL_OK


cdef inline int check_input(Array read, Array written) noexcept nogil:
    return check_place(read) or check_apart(written, read)


cdef inline int check_same_or_apart(Array written, Array read) noexcept nogil:
    if written.address == read.address and written.size == read.size:
        return api.PYPOOL_OK
    return check_apart(written, read)
