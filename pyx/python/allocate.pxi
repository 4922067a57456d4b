# Fresh arrays. The C library returns large blocks to the system at once, and getting new pages for
# the next result can take longer than pooling it. So the last few large blocks are kept for reuse,
# marked as free for the system to take whenever it needs memory. Marking a block makes its next use
# up to a third slower, so that waits for a second, within which a loop has taken it again.
#
# There may be no GIL. A block belongs to the thread that popped it, and only one thread can.

from _thread import start_new_thread
from collections import deque
from time import sleep

from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_FillInfo, PyBuffer_Release, PyObject_GetBuffer

from numpy import empty, ndarray

# From python/threads.pxi: call_in_forked_child

cdef extern from "platform/pages.h":
    void pp_offer_pages(void* start, size_t bytes)

cdef extern from *:
    int IN_ORDER "__ATOMIC_SEQ_CST"
    bint exchange "__atomic_exchange_n"(bint* place, bint value, int order)

cdef enum:
    SMALLEST_KEPT = 32 << 20  # glibc itself reuses smaller blocks
    HUGE_PAGE = 2 << 20
    LINE = 64  # of the cache. A block has one to spare, so that its cells can start at one

cdef object kept_blocks = deque()
cdef Py_ssize_t most_kept = 256 << 20  # in all


def set_result_cache_size(Py_ssize_t size):
    global most_kept
    most_kept = size
    trim_kept_blocks()


def get_result_cache_size():
    return most_kept


cdef object pop_oldest_block():
    try:
        return kept_blocks.popleft()
    except IndexError:  # other threads hold them all
        return None


cdef trim_kept_blocks():
    while sum([len(block) - LINE for block in kept_blocks.copy()]) > most_kept:
        pop_oldest_block()


cdef bint release_kept_blocks() except -1:
    """Gives whether there were any, and so whether an allocation that failed may now succeed."""
    cdef bint held_any = len(kept_blocks) > 0
    kept_blocks.clear()
    return held_any


cdef object new_array(shape, dtype):
    try:
        return empty(shape, dtype)
    except MemoryError:
        if not release_kept_blocks():
            raise
    return empty(shape, dtype)


cdef keep_block(block):
    kept_blocks.append(block)
    trim_kept_blocks()


cdef bint marking_is_due = False


def _mark_kept_blocks(double delay=0):
    cdef char* cells
    cdef size_t skipped
    if delay:
        sleep(delay)
    exchange(&marking_is_due, False, IN_ORDER)
    for _ in range(len(kept_blocks)):
        block = pop_oldest_block()
        if block is None:
            return
        cells = <char*>aligned_cells(block)
        skipped = -<size_t>cells % HUGE_PAGE
        pp_offer_pages(cells + skipped, (len(block) - LINE - skipped) // HUGE_PAGE * HUGE_PAGE)
        keep_block(block)


call_in_forked_child(_mark_kept_blocks)  # the waiting thread is not in the child


cdef void mark_later() except *:
    if exchange(&marking_is_due, True, IN_ORDER):
        return
    try:
        start_new_thread(_mark_kept_blocks, (1,))
    except RuntimeError:  # no thread can start while Python exits
        _mark_kept_blocks()


cdef size_t aligned_cells(block) except 0:
    cdef Py_buffer view
    PyObject_GetBuffer(block, &view, PyBUF_SIMPLE)
    PyBuffer_Release(&view)
    return (<size_t>view.buf + LINE - 1) // LINE * LINE


cdef class Lease:
    """A block of bytes, for as long as any array views it."""

    cdef object block
    cdef char* cells
    cdef Py_ssize_t size

    def __cinit__(self, Py_ssize_t size):
        self.block = take_block(size + LINE)
        self.cells, self.size = <char*>aligned_cells(self.block), size

    def __getbuffer__(self, Py_buffer* view, int flags):
        PyBuffer_FillInfo(view, self, self.cells, self.size, False, flags)

    def __del__(self):
        if self.block is None:
            return
        keep_block(self.block)
        mark_later()


cdef object take_block(Py_ssize_t size):
    for _ in range(len(kept_blocks)):
        block = pop_oldest_block()
        if block is None:
            break
        if len(block) == size:
            return block
        keep_block(block)
    block = None  # or this frame would hold its memory after the cache has let it go
    return new_array(size, "u1")


cpdef object allocate(tuple shape, dtype, transposition):
    cdef double size = <Py_ssize_t>dtype.itemsize  # a double, which no shape can overflow
    for length in shape:
        size *= <Py_ssize_t>length
    if SMALLEST_KEPT <= size <= most_kept:
        array = ndarray(shape, dtype, Lease(<Py_ssize_t>size))
    else:
        array = new_array(shape, dtype)
    return array if transposition is None else array.transpose(transposition)
