"""Where windows lie along an axis, and what divides their sums.

Loops and stages ask these functions which cells make an output, and which outputs hold a cell.
Ranges are known only once a job runs, so their loops ask loops/ranges/lines.pxd instead.
"""

from libc.stdint cimport int64_t

from core.job cimport Axis, Job

cdef public struct Span:
    int64_t first  # cell; 0 if there is none
    int64_t count  # of real cells
    int64_t tap  # the first real cell's number in the window
    int64_t declared  # real cells and declared padding, without any overhang

# windows.pyx
cdef extern Span span_from "pp_span_from"(const Axis* axis, int64_t start) noexcept nogil
cdef extern Span span_of "pp_span_of"(const Axis* axis, int64_t output) noexcept nogil
cdef extern Span cells_under "pp_cells_under"(
    const Axis* axis, int64_t begin, int64_t end
) noexcept nogil
cdef extern Span outputs_over "pp_outputs_over"(
    const Axis* axis, int64_t begin, int64_t end
) noexcept nogil
cdef extern int64_t most_cells_under "pp_most_cells_under"(
    const Axis* axis, int64_t outputs
) noexcept nogil
cdef extern int64_t most_outputs_over "pp_most_outputs_over"(
    const Axis* axis, int64_t cells
) noexcept nogil
cdef extern Span cover_of "pp_cover_of"(const Axis* axis, int64_t cell) noexcept nogil


cdef inline int64_t ceil_div(int64_t amount, int64_t step) noexcept nogil:
    """Negative amounts give 0. C division alone would round them toward zero."""
    if amount <= 0:
        return 0
    return amount if step == 1 else (amount - 1) // step + 1


cdef inline int64_t extent_of(const Axis* axis) noexcept nogil:
    return (axis.kernel - 1) * axis.dilation + 1


cdef inline int64_t start_of(const Axis* axis, int64_t output) noexcept nogil:
    if axis.adaptive:
        return (output * axis.units.window + axis.units.offset) // axis.units.cell
    return output * axis.stride - axis.before


cdef inline int64_t overhang_of(const Axis* axis) noexcept nogil:
    """How far the last window of a sliding axis reaches past the data."""
    if axis.listed:
        return 0
    return max(start_of(axis, axis.outputs - 1) + extent_of(axis) - axis.length, 0)


cdef inline Span inner_outputs(const Axis* axis) noexcept nogil:
    """The outputs of a sliding axis whose windows hold only real cells."""
    cdef int64_t first = min(ceil_div(axis.before, axis.stride), axis.outputs)
    cdef int64_t stop = ceil_div(axis.length + axis.before - extent_of(axis) + 1, axis.stride)
    return Span(first, max(min(stop, axis.outputs) - first, 0), 0, 0)


cdef inline int64_t cover_step(const Axis* axis) noexcept nogil:
    """The distance between the outputs that share a cell."""
    return axis.dilation // axis.common


cdef inline int64_t overlap_of(const Axis* axis) noexcept nogil:
    """The most windows over one cell."""
    if axis.adaptive:
        return min(ceil_div(axis.units.cell, axis.units.window) + 1, axis.outputs)
    return min(ceil_div(axis.kernel, axis.stride // axis.common), axis.outputs)


cdef inline bint has_only_full_windows(const Job* job) noexcept nogil:
    cdef int axis
    for axis in range(3):
        if job.axes[axis].adaptive or job.axes[axis].before or overhang_of(&job.axes[axis]):
            return False
    return True


cdef inline int64_t counted_along(const Job* job, Span span) noexcept nogil:
    """One axis's factor of an average's divisor, unless the caller chose that. It is never 0, so
    an empty window gives 0."""
    if job.options.average.divisor:
        return 1
    return max(span.declared if job.options.average.count_padding else span.count, 1)


cdef inline double divisor_along(const Job* job, int axis, Span span) noexcept nogil:
    return (
        job.options.average.divisor
        if job.options.average.divisor and axis == 0 else counted_along(job, span)
    )


cdef inline double first_divisor(const Job* job) noexcept nogil:
    cdef double divisor = 1
    cdef int axis
    for axis in range(3):
        divisor *= divisor_along(job, axis, span_of(&job.axes[axis], 0))
    return divisor


cdef inline int64_t entry_scale(const Job* job, int axis) noexcept nogil:
    """What one step along `axis` adds to a mask entry: a tap if it is compact, else a cell."""
    cdef int64_t scale = 1
    cdef int later
    for later in range(axis + 1, 3):
        scale *= job.axes[later].kernel if job.compact_mask else job.axes[later].place.all_cells
    return scale


cdef inline int64_t first_entry(const Job* job) noexcept nogil:
    """What a block adds to its mask entries, so that they are indices in the whole plane."""
    cdef int64_t entry = 0
    cdef int axis
    for axis in range(0 if job.compact_mask else 3):
        entry += job.axes[axis].place.first_cell * entry_scale(job, axis)
    return entry


cdef inline int64_t entry_per_tap(const Job* job, int axis) noexcept nogil:
    return entry_scale(job, axis) * (1 if job.compact_mask else job.axes[axis].dilation)


cdef inline int64_t entry_along(const Job* job, int axis, Span span) noexcept nogil:
    """One axis's part of the mask entry of a window's first real cell."""
    return entry_scale(job, axis) * (span.tap if job.compact_mask else span.first)


cdef inline double weight_of_taps(const Axis* axis, int64_t first, int64_t count) noexcept nogil:
    """The total weight of some adjacent taps along a sliding axis."""
    cdef double total = 0
    cdef int64_t tap
    if axis.weights == NULL:
        return count
    if count == axis.kernel:
        return axis.weights.total
    for tap in range(first, first + count):
        total += axis.weights.values[tap]
    return total
