"""Check a caller's mask before a kernel trusts it.

Entries are compared as float64, in which every index of a real array is exact and every entry too
large for one stays too large.
"""

from libc.math cimport floor
from libc.stdint cimport int64_t

from cells cimport read_many, size_of
from job cimport ELTWISE_BACKWARD, NO_FAULT, ROUTE, Axis, Buffers, Job, input_pixels, output_pixels
cimport masks  # no-cython-lint: it gives pp_check_mask its name per instruction set
from tiles cimport share_begin
from windows cimport Span, span_of

cdef enum:
    BATCH = 512


# The real cells of the window of each entry of a batch, along one axis.
cdef struct Bounds:
    double first[BATCH]
    double last[BATCH]
    int64_t phase  # where along the axis the batch began, or -1 before the first


cdef void list_bounds(
    Bounds* bounds, const Axis* axis, int64_t first, int count, int64_t repeats
) noexcept nogil:
    """Each output along the axis has `repeats` entries in a row. No batch outgrows the last."""
    if bounds.phase == first % (repeats * axis.outputs):
        return
    bounds.phase = first % (repeats * axis.outputs)
    cdef int64_t output = first // repeats % axis.outputs, left = repeats - first % repeats
    cdef int at = 0, stop
    cdef double low, high
    cdef Span span
    while at < count:
        span = span_of(axis, output)
        stop = <int>min(at + left, <int64_t>count)
        low = bounds.first[at] = span.first
        high = bounds.last[at] = span.first + (span.count - 1) * axis.dilation
        for at in range(at + 1, stop):
            bounds.first[at], bounds.last[at] = low, high
        at = stop
        left = repeats
        output = output + 1 if output + 1 < axis.outputs else 0


cdef void check_axis(
    const Bounds* bounds, const Axis* axis, double* indices, double* faults, int count
) noexcept nogil:
    """Splits off this axis's coordinate, and leaves the index along the slower axes."""
    cdef double length = axis.length, per_length = 1 / length, dilation = axis.dilation
    cdef double slower, cell, taps
    cdef int at
    if axis.dilation > 1:
        for at in range(count):
            cell = indices[at] - floor((indices[at] + 0.5) * per_length) * length
            taps = (cell - bounds.first[at]) / dilation
            faults[at] = faults[at] if taps == floor(taps) else 1
    for at in range(count):
        slower = floor((indices[at] + 0.5) * per_length)
        cell = indices[at] - slower * length
        faults[at] = faults[at] if (cell >= bounds.first[at]) & (cell <= bounds.last[at]) else 1
        indices[at] = slower


cdef public int64_t pp_check_mask(
    const Job* job, const Buffers* buffers, int share, int shares, char* scratch
) noexcept nogil:
    cdef double entries[BATCH]
    cdef double indices[BATCH]
    cdef double faults[BATCH]
    cdef Bounds bounds[3]
    cdef bint eltwise = job.rule.kernel == ELTWISE_BACKWARD
    cdef double limit = job.rule.inputs if eltwise else input_pixels(job)
    cdef int64_t total = job.outer * output_pixels(job) * job.inner, repeats
    cdef int64_t first = share_begin(total, share, shares)
    cdef int64_t stop = share_begin(total, share + 1, shares)
    cdef int at, axis, count, found
    # Batches of whole rows all have the same bounds along the width.
    cdef int64_t row = job.axes[2].outputs * job.inner
    cdef int64_t batch = BATCH // row * row if row <= BATCH else BATCH
    for axis in range(3):
        bounds[axis].phase = -1
    while first < stop:
        count = <int>min(stop - first, batch)
        read_many(entries, buffers.mask + first * size_of(job.mask_type), job.mask_type, count)
        for at in range(count):
            indices[at] = floor(entries[at])
            faults[at] = (
                0 if (indices[at] == entries[at]) & (entries[at] >= 0) & (entries[at] < limit)
                else 1
            )
        repeats = job.inner
        for axis in range(2, -1 if job.rule.kernel == ROUTE else 2, -1):
            if job.axes[axis].length > 1 or job.has_empty_windows:
                list_bounds(&bounds[axis], &job.axes[axis], first, count, repeats)
                check_axis(&bounds[axis], &job.axes[axis], indices, faults, count)
            repeats *= job.axes[axis].outputs
        found = 0
        for at in range(count):
            found += (faults[at] != 0) & (entries[at] != -1)
        for at in range(count if found else 0):
            if faults[at] != 0 and entries[at] != -1:
                return first + at
        first += count
    return NO_FAULT
