"""Where windows lie along an axis, and what divides their sums."""

from libc.stdint cimport int64_t

from job cimport Axis, Job

cdef struct Span:
    int64_t first  # cell; 0 if there is none
    int64_t count  # of real cells
    int64_t tap  # the first real cell's number in the window
    int64_t declared  # real cells and declared padding, without any overhang


cdef inline int64_t ceil_div(int64_t amount, int64_t step) noexcept nogil:
    """Negative amounts give 0. C division alone would round them toward zero."""
    if amount <= 0:
        return 0
    return amount if step == 1 else (amount - 1) // step + 1


cdef inline int64_t extent_of(const Axis* axis) noexcept nogil:
    return (axis.kernel - 1) * axis.dilation + 1


cdef inline int64_t start_of(const Axis* axis, int64_t output) noexcept nogil:
    if axis.adaptive:
        return output * axis.length // axis.outputs
    return output * axis.stride - axis.before


cdef inline int64_t overhang_of(const Axis* axis) noexcept nogil:
    """How far the last window of a sliding axis reaches past the data."""
    return max(start_of(axis, axis.outputs - 1) + extent_of(axis) - axis.length, 0)


cdef inline Span span_from(const Axis* axis, int64_t start) noexcept nogil:
    cdef Span span
    cdef int64_t taps_before_end = min(ceil_div(axis.length - start, axis.dilation), axis.kernel)
    span.declared = min(ceil_div(axis.length + axis.after - start, axis.dilation), axis.kernel)
    span.tap = ceil_div(-start, axis.dilation)
    span.count = taps_before_end - span.tap
    span.first = start + span.tap * axis.dilation
    if span.count <= 0:
        span.first = span.count = span.tap = 0
    return span


cdef inline Span span_of(const Axis* axis, int64_t output) noexcept nogil:
    cdef Span span
    if not axis.adaptive:
        return span_from(axis, start_of(axis, output))
    span.first = start_of(axis, output)
    span.count = span.declared = ceil_div((output + 1) * axis.length, axis.outputs) - span.first
    span.tap = 0
    return span


cdef inline Span cells_under(const Axis* axis, int64_t begin, int64_t end) noexcept nogil:
    """A range of cells that holds all those of the outputs from `begin` to `end`."""
    cdef Span cells
    cells.first = min(max(start_of(axis, begin), 0), axis.length)
    cells.count = max(min(start_of(axis, end - 1) + extent_of(axis), axis.length) - cells.first, 0)
    cells.tap = cells.declared = 0
    return cells


cdef inline Span outputs_over(const Axis* axis, int64_t begin, int64_t end) noexcept nogil:
    """A range of outputs that holds all those with a cell from `begin` to `end`."""
    cdef Span outputs
    cdef int64_t stop
    if axis.adaptive:
        outputs.first = begin * axis.outputs // axis.length
        stop = ceil_div(end * axis.outputs, axis.length)
    else:
        outputs.first = ceil_div(begin + axis.before - extent_of(axis) + 1, axis.stride)
        stop = min(ceil_div(end + axis.before, axis.stride), axis.outputs)
    outputs.count = max(stop - outputs.first, 0)
    outputs.first = min(outputs.first, axis.outputs)
    outputs.tap = outputs.declared = 0
    return outputs


cdef inline int64_t most_cells_under(const Axis* axis, int64_t outputs) noexcept nogil:
    cdef int64_t travel = (outputs - 1) * axis.stride
    if axis.adaptive:
        travel = ceil_div((outputs - 1) * axis.length, axis.outputs)
    return min(travel + extent_of(axis), axis.length)


cdef inline int64_t most_outputs_over(const Axis* axis, int64_t cells) noexcept nogil:
    if axis.adaptive:
        return min(ceil_div(cells * axis.outputs, axis.length) + 1, axis.outputs)
    return min(ceil_div(cells + extent_of(axis) - 1, axis.stride), axis.outputs)


cdef inline int64_t cover_step(const Axis* axis) noexcept nogil:
    """The distance between the outputs that share a cell."""
    return axis.dilation // axis.common


cdef inline Span cover_of(const Axis* axis, int64_t cell) noexcept nogil:
    """The outputs whose windows hold `cell`, `cover_step` apart."""
    cdef Span outputs = outputs_over(axis, cell, cell + 1)
    if axis.dilation == 1:
        return outputs
    # Solve output * stride = cell + before, modulo the dilation.
    cdef int64_t step = cover_step(axis), padded = cell + axis.before
    cdef int64_t residue = padded // axis.common % step * axis.inverse % step
    cdef int64_t skipped = (residue - outputs.first % step + step) % step
    outputs.count = 0 if padded % axis.common else ceil_div(outputs.count - skipped, step)
    if outputs.count:
        outputs.first += skipped
    return outputs


cdef inline double divisor_along(const Job* job, int axis, Span span) noexcept nogil:
    """One axis's factor of an average's divisor. It is never 0, so an empty window gives 0."""
    if job.rule.divisor:
        return job.rule.divisor if axis == 0 else 1
    return max(span.declared if job.rule.count_padding else span.count, 1)


cdef inline int64_t code_scale(const Job* job, int axis) noexcept nogil:
    """What one step along `axis` adds to a mask entry: a tap if it is compact, else a cell."""
    cdef int64_t scale = 1
    cdef int later
    for later in range(axis + 1, 3):
        scale *= job.axes[later].kernel if job.rule.compact_mask else job.axes[later].length
    return scale


cdef inline int64_t code_per_tap(const Job* job, int axis) noexcept nogil:
    return code_scale(job, axis) * (1 if job.rule.compact_mask else job.axes[axis].dilation)


cdef inline int64_t code_along(const Job* job, int axis, Span span) noexcept nogil:
    """One axis's part of the mask entry of a window's first real cell."""
    return code_scale(job, axis) * (span.tap if job.rule.compact_mask else span.first)
