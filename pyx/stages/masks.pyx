"""Check a caller's mask before a loop trusts it.

Entries are compared as floating-point numbers, in which every index of the plane is exact and
every entry too large for one stays too large.
"""

from libc.math cimport NAN, floor, floorf
from libc.stdint cimport int32_t, int64_t

from core.cells cimport INT32, read_many, size_of
from core.job cimport Axis, Job, input_pixels, is_elementwise, output_pixels
from core.operands cimport NO_FAULT, Operands, report_fault
from core.operations cimport MASK_IN_WINDOW, OPERATIONS
from core.schedule cimport Schedule, Task, task_begin, task_end
from core.windows cimport Span, span_of
from platform.interrupt cimport count_work

cdef enum:
    BATCH = 512
    # Below this, dividing an index in float32 finds its row.
    SMALL_PLANE = 1 << 21

ctypedef fused real:
    float
    double


cdef inline real whole_part(real value) noexcept nogil:
    if real is float:
        return floorf(value)
    else:
        return floor(value)


cdef void list_bounds(
    real* low, real* high, const Axis* axis, int64_t first, int count, int64_t repeats
) noexcept nogil:
    """The first and last real cell of each entry's window. Outputs have `repeats` entries each."""
    cdef int64_t output = first // repeats % axis.outputs, left = repeats - first % repeats
    cdef int at = 0, stop
    cdef real first_cell, last_cell
    cdef Span span
    while at < count:
        span = span_of(axis, output)
        first_cell, last_cell = span.first, span.first + (span.count - 1) * axis.dilation
        stop = <int>min(at + left, <int64_t>count)
        for at in range(at, stop):
            low[at], high[at] = first_cell, last_cell
        at = stop
        left = repeats
        output = output + 1 if output + 1 < axis.outputs else 0


cdef inline void check_axis(
    const real* low, const real* high, const Axis* axis, real* indices, int count
) noexcept nogil:
    """Splits off this axis's coordinate. Leaves the index along the slower axes, or NaN if bad."""
    cdef real length = axis.length, per_length = 1 / length, dilation = axis.dilation
    cdef real slower, cell, taps, half = 0.5, bad = NAN
    cdef int at
    if axis.dilation > 1:
        for at in range(count):
            cell = indices[at] - whole_part((indices[at] + half) * per_length) * length
            taps = (cell - low[at]) / dilation
            indices[at] = indices[at] if taps == whole_part(taps) else bad
    for at in range(count):
        slower = whole_part((indices[at] + half) * per_length)
        cell = indices[at] - slower * length
        indices[at] = slower if (cell >= low[at]) & (cell <= high[at]) else bad


cdef inline void read_entries(real* entries, const char* mask, int type, int count) noexcept nogil:
    cdef int at
    if real is float:
        for at in range(count):
            entries[at] = (<const int32_t*>mask)[at]
    else:
        read_many(entries, mask, type, count)


cdef int64_t first_bad_entry(
    const Job* job, const char* mask, int64_t first, int64_t stop, real limit, real* scratch
) noexcept nogil:
    cdef int64_t capacity = BATCH, work = 0
    cdef real* entries = scratch
    cdef real* indices = scratch + capacity
    cdef real* low
    cdef int64_t listed[3]  # where along each axis the batch of those bounds began
    cdef int64_t repeats, phase, row = job.axes[2].outputs * job.inner
    # Batches of whole rows all have the same bounds along the width. None outgrows the last.
    cdef int64_t batch = capacity // row * row if row <= capacity else capacity
    cdef real entry, bad = NAN, skipped = -1
    cdef int at, axis, count, found
    listed[0] = listed[1] = listed[2] = -1
    while first < stop:
        count = <int>min(stop - first, batch)
        read_entries(entries, mask + first * size_of(job.mask_type), job.mask_type, count)
        for at in range(count):
            entry = entries[at]
            indices[at] = (
                entry if (entry == whole_part(entry)) & (entry > skipped) & (entry < limit) else bad
            )
        repeats = job.inner
        for axis in range(2, -1 if OPERATIONS[job.operation].mask == MASK_IN_WINDOW else 2, -1):
            if job.axes[axis].length > 1 or job.has_empty_windows:
                phase = first % (repeats * job.axes[axis].outputs)
                low = scratch + (2 + 2 * axis) * capacity
                if phase != listed[axis]:
                    listed[axis] = phase
                    list_bounds(low, low + capacity, &job.axes[axis], first, count, repeats)
                check_axis(low, low + capacity, &job.axes[axis], indices, count)
            repeats *= job.axes[axis].outputs
        found = 0
        for at in range(count):
            found += (indices[at] != indices[at]) & (entries[at] != skipped)
        for at in range(count if found else 0):
            if indices[at] != indices[at] and entries[at] != skipped:
                return first + at
        first += count
        count_work(&work, count)
    return NO_FAULT


cdef void check_mask(
    const Job* job, const Schedule* schedule, const Operands* operands, const Task* task
) noexcept nogil:
    cdef bint eltwise = is_elementwise(job)
    cdef int64_t limit = job.terms if eltwise else input_pixels(job)
    cdef int64_t total = job.outer * output_pixels(job) * job.inner
    cdef int64_t first = task_begin(task, total), stop = task_end(task, total), bad
    if job.mask_type == INT32 and limit < SMALL_PLANE:
        bad = first_bad_entry[float](job, operands.mask, first, stop, limit, <float*>task.scratch)
    else:
        bad = first_bad_entry[double](job, operands.mask, first, stop, limit, <double*>task.scratch)
    if bad != NO_FAULT:
        report_fault(operands, bad)


cdef bint take_job(const Job* job, Schedule* schedule) noexcept nogil:
    """Adds the check to a schedule that already has its loop."""
    schedule.check = check_mask
    schedule.scratch_bytes = max(schedule.scratch_bytes, 8 * BATCH * <int64_t>sizeof(double))
    return True


include "core/choice/entry.pxi"
