# Windows over a line of states at a cost that does not depend on their length.
#
# This is van Herk's and Gil and Werman's method, with the blocks placed on demand so that it also
# serves strides, dilation and clipped windows. A window is the suffix of one block joined with a
# prefix of the next. Nothing is ever subtracted, so sums do not drift and a NaN stays local.

from libc.stdint cimport int64_t

from core.windows cimport Span
from platform.interrupt cimport count_work
from reducers.interface cimport ANYTHING
from simd.vector cimport vec

# From loops/states.pxi: State, state_vectors
# From loops/states_x4.pxi: StateX4, combine_x4, get_x4, put_x4

# The windows along one axis of a tile.
cdef struct Line:
    const Span* spans  # one per result; `first` counts from the line's start
    int64_t results
    int64_t step  # between the cells of a window
    int64_t period  # results this far apart draw on the same cells, and no others do


cdef inline void pool_columns(
    Line line, vec* cells, vec* results, int64_t pitch, bint four, bint quick
) noexcept nogil:
    """Pools down one column of states, or down `four` side by side, whose rows lie `pitch` apart.

    A window that starts after the last block makes a new block, whose cells it overwrites with
    their suffixes. `running` then grows the prefix of the cells after that block.
    """
    cdef int64_t jump = line.step * pitch, phase, number, work = 0
    cdef State empty = reducer.empty(ANYTHING)
    cdef StateX4 nothing = StateX4(empty, empty, empty, empty), running = nothing, result
    cdef vec* first
    cdef vec* stop
    cdef vec* block_end
    cdef vec* joined_end
    cdef vec* cell
    for phase in range(min(line.period, line.results)):
        block_end = joined_end = cells
        number = phase
        while number < line.results:
            first = cells + line.spans[number].first * pitch
            stop = first + line.spans[number].count * jump
            if first >= block_end and first != stop:
                count_work(&work, line.spans[number].count)
                block_end = joined_end = stop
                cell = stop - jump
                running = get_x4(cell, four)
                while cell != first:
                    cell -= jump
                    running = combine_x4(get_x4(cell, four), running, quick)
                    put_x4(cell, four, running)
            if first == stop:
                result = nothing
            elif stop == block_end:
                result = get_x4(first, four)
            else:
                if joined_end == block_end:
                    running = get_x4(joined_end, four)
                    joined_end += jump
                while joined_end < stop:
                    running = combine_x4(running, get_x4(joined_end, four), quick)
                    joined_end += jump
                result = combine_x4(get_x4(first, four), running, quick)
            put_x4(results + number * pitch, four, result)
            number += line.period


cdef void pool_line(
    const Line* line, vec* cells, vec* results, int64_t width, bint careful
) noexcept nogil:
    """Pools along the line, where the cells and the results are rows of `width` states.

    It overwrites the cells.
    """
    cdef int64_t pitch = width * state_vectors(), at = 0, work = 0
    while at < pitch:
        count_work(&work, line.results + line.spans[0].count)
        if reducer.quick_fears_nan() and careful:
            pool_columns(line[0], cells + at, results + at, pitch, False, False)
        elif at + 4 * state_vectors() <= pitch:
            pool_columns(line[0], cells + at, results + at, pitch, True, True)
            at += 3 * state_vectors()
        else:
            pool_columns(line[0], cells + at, results + at, pitch, False, True)
        at += state_vectors()
