# Fresh arrays. The C library returns large blocks to the system at once, and getting new pages for
# the next result can take longer than pooling it. So the last few large blocks are kept for reuse,
# marked as free for the system to take whenever it needs memory.

from collections import deque

from cpython.buffer cimport PyBuffer_FillInfo
from posix.mman cimport MADV_FREE, madvise

from core.cells cimport UINT8

# From python/operands.pxi: cells_of

from numpy import empty, ndarray


cdef enum:
    SMALLEST_KEPT = 32 << 20  # glibc itself reuses smaller blocks
    HUGE_PAGE = 2 << 20

cdef object kept_blocks = deque()
cdef Py_ssize_t most_kept = 256 << 20  # in all


def set_result_cache_size(Py_ssize_t size):
    global most_kept
    most_kept = size
    trim_kept_blocks()


def get_result_cache_size():
    return most_kept


cdef trim_kept_blocks():
    while sum(map(len, tuple(kept_blocks))) > most_kept:
        kept_blocks.popleft()


cdef class Lease:
    """A block of bytes, for as long as any array views it."""

    cdef object block
    cdef char* cells
    cdef Py_ssize_t size

    def __cinit__(self, Py_ssize_t size):
        self.block = take_block(size)
        self.cells, self.size = cells_of(self.block, UINT8, size, True), size

    def __getbuffer__(self, Py_buffer* view, int flags):
        PyBuffer_FillInfo(view, self, self.cells, self.size, False, flags)

    def __del__(self):
        if self.block is None:
            return
        cdef size_t skipped = -<size_t>self.cells % HUGE_PAGE
        madvise(self.cells + skipped, (self.size - skipped) // HUGE_PAGE * HUGE_PAGE, MADV_FREE)
        kept_blocks.append(self.block)
        trim_kept_blocks()


cdef object take_block(Py_ssize_t size):
    for _ in range(len(kept_blocks)):
        block = kept_blocks.popleft()
        if len(block) == size:
            return block
        kept_blocks.append(block)
    return empty(size, "u1")


cpdef object allocate(tuple shape, dtype, transposition):
    cdef double size = <Py_ssize_t>dtype.itemsize  # a double, which no shape can overflow
    for length in shape:
        size *= <Py_ssize_t>length
    if SMALLEST_KEPT <= size <= most_kept:
        array = ndarray(shape, dtype, Lease(<Py_ssize_t>size))
    else:
        array = empty(shape, dtype)
    return array if transposition is None else array.transpose(transposition)
