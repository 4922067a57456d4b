# Windows over a line of states at a cost that does not depend on their length.
#
# This is van Herk's and Gil and Werman's method, with the blocks placed on demand so that it also
# serves strides, dilation and clipped windows. A window is the suffix of one block joined with a
# prefix of the next. Nothing is ever subtracted, so sums do not drift and a NaN stays local.

cdef struct Line:
    const Span* spans  # one per result; `first` counts from the line's start
    int64_t results
    int64_t step  # between the cells of a window
    int64_t period  # results this far apart draw on the same cells, and no others do


cdef inline void join_rows(
    vec* joint, const vec* earlier, const vec* later, int64_t width
) noexcept nogil:
    cdef int64_t at
    for at in range(width):
        put_state(joint, at, combine(get_state(earlier, at), get_state(later, at), True))


cdef inline void copy_row(vec* target, const vec* source, int64_t width) noexcept nogil:
    cdef int64_t at
    for at in range(width):
        put_state(target, at, get_state(source, at))


cdef inline void run_line(
    Line line, vec* cells, vec* results, vec* prefix, int64_t width
) noexcept nogil:
    """Cells, results and the scratch `prefix` are rows of `width` states. It spoils the cells."""
    cdef int64_t pitch = width * state_vectors(), jump = line.step * pitch
    cdef int64_t phase, number, at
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
            if first == stop:
                for at in range(width):
                    put_state(results + number * pitch, at, empty())
            else:
                if first >= block_end:
                    block_end = joined_end = stop
                    cell = stop - jump
                    copy_row(prefix, cell, width)
                    while cell != first:
                        cell -= jump
                        join_rows(prefix, cell, prefix, width)
                        copy_row(cell, prefix, width)
                if stop == block_end:
                    copy_row(results + number * pitch, first, width)
                else:
                    if joined_end == block_end:
                        copy_row(prefix, joined_end, width)
                        joined_end += jump
                    while joined_end < stop:
                        join_rows(prefix, prefix, joined_end, width)
                        joined_end += jump
                    join_rows(results + number * pitch, first, prefix, width)
            number += line.period


cdef void run_windows(
    const Line* line, vec* cells, vec* results, vec* prefix, int64_t width
) noexcept nogil:
    cdef vec in_registers[2]
    if width == 1:
        run_line(line[0], cells, results, in_registers, 1)
    else:
        run_line(line[0], cells, results, prefix, width)
