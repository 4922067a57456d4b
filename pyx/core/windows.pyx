"""The cells of a window, and the windows over a cell."""

from libc.stdint cimport int64_t

from core.job cimport Axis
from core.windows cimport Span, ceil_div, cover_step, extent_of, outputs_over, span_from, start_of


cdef public Span pp_span_from(const Axis* axis, int64_t start) noexcept nogil:
    cdef Span span
    cdef int64_t taps_before_end = min(ceil_div(axis.length - start, axis.dilation), axis.kernel)
    span.declared = min(ceil_div(axis.length + axis.after - start, axis.dilation), axis.kernel)
    span.tap = ceil_div(-start, axis.dilation)
    span.count = taps_before_end - span.tap
    span.first = start + span.tap * axis.dilation
    if span.count <= 0:
        span.first = span.count = span.tap = 0
    return span


cdef public Span pp_span_of(const Axis* axis, int64_t output) noexcept nogil:
    cdef Span span
    if not axis.adaptive:
        return span_from(axis, start_of(axis, output))
    span.first = start_of(axis, output)
    span.count = ceil_div((output + 1) * axis.units.window + axis.units.offset, axis.units.cell)
    span.count = span.declared = span.count - span.first
    span.tap = 0
    return span


cdef public Span pp_cells_under(const Axis* axis, int64_t begin, int64_t end) noexcept nogil:
    """A range of cells that holds all those of the outputs from `begin` to `end`."""
    cdef Span cells
    cells.first = min(max(start_of(axis, begin), 0), axis.length)
    cells.count = max(min(start_of(axis, end - 1) + extent_of(axis), axis.length) - cells.first, 0)
    cells.tap = cells.declared = 0
    return cells


cdef public Span pp_outputs_over(const Axis* axis, int64_t begin, int64_t end) noexcept nogil:
    """A range of outputs that holds all those with a cell from `begin` to `end`."""
    cdef Span outputs
    cdef int64_t stop
    if axis.adaptive:
        outputs.first = max(begin * axis.units.cell - axis.units.offset, 0) // axis.units.window
        stop = ceil_div(end * axis.units.cell - axis.units.offset, axis.units.window)
        stop = min(stop, axis.outputs)
    else:
        outputs.first = ceil_div(begin + axis.before - extent_of(axis) + 1, axis.stride)
        stop = min(ceil_div(end + axis.before, axis.stride), axis.outputs)
    outputs.count = max(stop - outputs.first, 0)
    outputs.first = min(outputs.first, axis.outputs)
    outputs.tap = outputs.declared = 0
    return outputs


cdef public int64_t pp_most_cells_under(const Axis* axis, int64_t outputs) noexcept nogil:
    cdef int64_t travel = (outputs - 1) * axis.stride
    if axis.adaptive:
        travel = ceil_div((outputs - 1) * axis.units.window, axis.units.cell)
    return min(travel + extent_of(axis), axis.length)


cdef public int64_t pp_most_outputs_over(const Axis* axis, int64_t cells) noexcept nogil:
    if axis.adaptive:
        return min(ceil_div(cells * axis.units.cell, axis.units.window) + 1, axis.outputs)
    return min(ceil_div(cells + extent_of(axis) - 1, axis.stride), axis.outputs)


cdef public Span pp_cover_of(const Axis* axis, int64_t cell) noexcept nogil:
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
