# The rolling loop's totals, suffixes and prefixes, where the lanes hold channels.
#
# With one channel, long_window/rows.pxi and scan.pxi make those instead.

from libc.stdint cimport int64_t, uint64_t

from platform.compiler cimport prefetch, unlikely
from reducers.interface cimport ANYTHING
from simd.vector cimport i_all, v_load_before, vec

# From loops/states.pxi: State, get_state, load_all, put_state

cdef enum:
    PIXELS_AHEAD = 64

cdef struct Pixels:
    reducer.Constants constants
    const char* cells  # the place that pixel 0 would have
    const char* end
    int64_t length, pitch


cdef inline State load_pixel(const Pixels* pixels, int64_t at) noexcept nogil:
    """Gives the state of one pixel, which is empty outside the series."""
    if unlikely(<uint64_t>at >= <uint64_t>pixels.length):
        return reducer.empty(ANYTHING)
    cdef const char* cells = pixels.cells + at * pixels.pitch
    prefetch(cells + PIXELS_AHEAD * pixels.pitch)
    return load_all(&pixels.constants, v_load_before(cells, pixels.end), i_all(at))


cdef inline State append_pixels(
    Pixels pixels, int64_t first, int64_t stop, State state
) noexcept nogil:
    """Gives `state` combined with the pixels from `first` to `stop`."""
    cdef int64_t at
    for at in range(first, stop):
        state = reducer.combine(state, load_pixel(&pixels, at), ANYTHING)
    return state


cdef inline void set_suffixes(
    Pixels pixels, int64_t first, int64_t count, State between, vec* windows
) noexcept nogil:
    """Starts each of `count` windows with its suffix of a block, followed by the state `between`.
    """
    cdef State passed = reducer.empty(ANYTHING)
    cdef int64_t at
    for at in range(count - 1, -1, -1):
        passed = reducer.combine(load_pixel(&pixels, first + at), passed, ANYTHING)
        put_state(windows, at, reducer.combine(passed, between, ANYTHING))


cdef inline void add_prefixes(
    Pixels pixels, int64_t first, int64_t count, vec* windows
) noexcept nogil:
    """Ends each of `count` windows with its prefix of the pixels from `first` on."""
    cdef State passed = reducer.empty(ANYTHING)
    cdef int64_t at
    for at in range(count):
        passed = reducer.combine(passed, load_pixel(&pixels, first + at), ANYTHING)
        put_state(windows, at, reducer.combine(get_state(windows, at), passed, ANYTHING))
