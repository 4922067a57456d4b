"""Stochastic pooling. Cells are weighed against their window's peak, so that sums stay finite."""

from libc.math cimport INFINITY, ldexp
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy

from core.cells cimport ABSENT, FLOAT64, size_of
from core.job cimport CHANNEL, DEPTH, PLANE, Job
from core.operands cimport Operands, report_fault
from core.operations cimport OPERATIONS, STOCHASTIC
from core.schedule cimport Schedule, Task
from core.windows cimport entry_scale
from loops.per_window.per_window cimport (
    RUN_VECTORS, Run, Tap, entry_of, fill, first_tap, i_any, next_tap, plan_visits, position_of,
    read_tap, step_along, visit_task, write_outputs,
)
from loops.per_window.sums cimport Sums, add_term, finish_sums, is_long, join_lanes, start_sums
from simd.vector cimport (
    LANES, i_all, i_and, i_not, i_or, v_above, v_add, v_all, v_at_least, v_divide, v_highest, v_max,
    v_multiply, v_select, vec,
)

cdef struct Scratch:
    Sums totals, squares
    vec cells[RUN_VECTORS]
    vec peaks[RUN_VECTORS]
    vec running[RUN_VECTORS]
    vec chosen[RUN_VECTORS]  # cells, as integers
    vec entries[RUN_VECTORS]


cdef inline void read_cells(const Run* run, Scratch* scratch, Tap tap) noexcept nogil:
    read_tap(run, scratch.cells, run.operands.source, run.job.source_type, tap)


cdef inline vec is_allowed(vec cells) noexcept nogil:
    """Flags the cells that can be weights, which are finite and not negative."""
    return i_and(v_at_least(cells, v_all(0)), v_above(v_highest(), cells))


cdef void report_bad_cells(const Run* run, Scratch* scratch) noexcept nogil:
    """Reports each cell of the run that cannot be a weight."""
    cdef Tap tap = first_tap(run)
    cdef int64_t number
    while tap.left:
        read_cells(run, scratch, tap)
        for number in range(run.count):
            if not i_any(is_allowed(v_all((<double*>scratch.cells)[number]))):
                report_fault(run.operands, position_of(run, tap, number))
        next_tap(run, &tap)


cdef inline void find_peaks(const Run* run, Scratch* scratch) noexcept nogil:
    """Writes each window's greatest cell to scratch.peaks, or 1 for a window of zeros."""
    cdef Tap tap = first_tap(run)
    cdef int64_t at
    fill(run, scratch.peaks, 0)
    while tap.left:
        read_cells(run, scratch, tap)
        for at in range(run.vectors):
            scratch.peaks[at] = v_max(scratch.cells[at], scratch.peaks[at])
        next_tap(run, &tap)
    join_lanes(run, scratch.peaks, True)
    for at in range(run.vectors):
        peak = scratch.peaks[at]
        scratch.peaks[at] = v_select(v_above(peak, v_all(0)), peak, v_all(1))


cdef inline void add_weights(
    const Run* run, Scratch* scratch, bint scaled, bint squares
) noexcept nogil:
    """Sums each window's cells into scratch.totals, and reports those that cannot be weights.

    If `scaled`, it first divides them by their peak. If `squares`, it also sums their squares.
    """
    cdef bint compensated = is_long(run) and squares
    cdef Tap tap = first_tap(run)
    cdef vec weights, allowed = i_all(-1)
    cdef int64_t at
    if scaled:
        find_peaks(run, scratch)
    start_sums(run, &scratch.totals)
    if squares:
        start_sums(run, &scratch.squares)
    while tap.left:
        read_cells(run, scratch, tap)
        for at in range(run.vectors):
            weights = scratch.cells[at]
            allowed = i_and(allowed, is_allowed(weights))
            if scaled:
                weights = v_divide(weights, scratch.peaks[at])
            add_term(&scratch.totals, at, weights, compensated)
            if squares:
                add_term(&scratch.squares, at, v_multiply(weights, weights), compensated)
        next_tap(run, &tap)
    if i_any(i_not(allowed)):
        report_bad_cells(run, scratch)


cdef inline void write_means(const Run* run, Scratch* scratch, bint scaled) noexcept nogil:
    """Writes the expected value of each window's draw, which is sum(x * x) / sum(x)."""
    cdef vec totals, means
    cdef int64_t at
    add_weights(run, scratch, scaled, True)
    finish_sums(run, &scratch.totals)
    finish_sums(run, &scratch.squares)
    for at in range(run.vectors):
        totals = scratch.totals.values[at]
        means = i_and(v_above(totals, v_all(0)), v_divide(scratch.squares.values[at], totals))
        scratch.cells[at] = v_multiply(scratch.peaks[at], means) if scaled else means
    write_outputs(run, run.operands.target, run.job.target_type, scratch.cells)


cdef inline uint64_t output_number(const Run* run, int64_t window) noexcept nogil:
    """Gives a window's number in the whole job, as if the pooled axes came last.

    So its draw depends neither on the layout nor on the blocks.
    """
    cdef const Job* job = run.job
    cdef uint64_t number = job.place.first_plane + run.place[PLANE] + step_along(run, PLANE, window)
    cdef int axis
    number *= job.place.all_channels
    number += job.place.first_channel + run.place[CHANNEL] + step_along(run, CHANNEL, window)
    for axis in range(3):
        number = number * job.axes[axis].place.all_outputs + job.axes[axis].place.first_output
        number += run.place[DEPTH + axis] + step_along(run, DEPTH + axis, window)
    return number


cdef inline double draw(uint64_t key, uint64_t number) noexcept nogil:
    """Gives the uniform number in [0, 1) for an output, by SplitMix64."""
    cdef uint64_t bits = key + (number + 1) * 0x9E3779B97F4A7C15ULL
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9ULL
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBULL
    return <int64_t>((bits ^ (bits >> 31)) >> 11) * ldexp(1, -53)


cdef inline void choose(const Run* run, Scratch* scratch) noexcept nogil:
    """Draws a cell of each window, and writes its place and its mask entry to the scratch memory.

    It takes the last positive cell before which the running sum has not passed the window's
    threshold. Places and entries are given as if each window were the run's first.
    """
    cdef uint64_t first = output_number(run, 0), step = output_number(run, 1) - first
    cdef uint64_t key = run.operands.key
    cdef vec* thresholds = scratch.totals.values
    cdef Tap tap = first_tap(run)
    cdef vec cell, entry, taken, undecided
    cdef int64_t at
    add_weights(run, scratch, True, False)
    for at in range(run.vectors * LANES):
        (<double*>thresholds)[at] *= draw(key, first + at * step)
    fill(run, scratch.running, 0)
    while tap.left:
        read_cells(run, scratch, tap)
        cell, undecided = i_all(tap.cell), i_all(0)
        entry = v_all(0 if run.job.mask_type == ABSENT else entry_of(run, tap))
        for at in range(run.vectors):
            taken = v_at_least(thresholds[at], scratch.running[at])
            undecided = i_or(undecided, taken)
            taken = i_and(taken, v_above(scratch.cells[at], v_all(0)))
            if tap.left == run.taps:
                taken = i_all(-1)
            scratch.chosen[at] = v_select(taken, cell, scratch.chosen[at])
            scratch.entries[at] = v_select(taken, entry, scratch.entries[at])
            weights = v_divide(scratch.cells[at], scratch.peaks[at])
            scratch.running[at] = v_add(scratch.running[at], weights)
        if not i_any(undecided):
            break
        next_tap(run, &tap)


cdef inline void copy_chosen(const Run* run, const int64_t* chosen, int64_t size) noexcept nogil:
    """Copies each window's chosen cell to the target, bit for bit."""
    cdef const char* source = run.operands.source
    cdef char* target = run.operands.target + run.output * size
    cdef int64_t at, pitch = run.pitch, output_pitch = run.output_pitch * size
    for at in range(run.count):
        memcpy(target + at * output_pitch, source + (chosen[at] + at * pitch) * size, size)


cdef inline void write_choices(const Run* run, Scratch* scratch) noexcept nogil:
    """Draws a cell of each window, and writes it and its mask entry. An empty window gives 0."""
    cdef const Job* job = run.job
    cdef int64_t at, step = 0
    if not run.taps:
        fill(run, scratch.cells, 0)
        write_outputs(run, run.operands.target, job.target_type, scratch.cells)
        # The compact "no winner" is all ones, which is where saturation leads.
        fill(run, scratch.entries, INFINITY if job.compact_mask else -1)
    else:
        choose(run, scratch)
        if size_of(job.source_type) == 4:
            copy_chosen(run, <int64_t*>scratch.chosen, 4)
        else:
            copy_chosen(run, <int64_t*>scratch.chosen, size_of(job.source_type))
    if job.mask_type == ABSENT:
        return
    if DEPTH <= run.dim < CHANNEL and not job.compact_mask:
        step = job.axes[run.dim - DEPTH].stride * entry_scale(job, run.dim - DEPTH)
    if run.taps and step:
        for at in range(run.count):
            (<double*>scratch.entries)[at] += at * step
    write_outputs(run, run.operands.mask, job.mask_type, scratch.entries)


cdef inline void pool_run(const Run* run, void* scratch) noexcept nogil:
    if run.job.operation == STOCHASTIC:
        write_choices(run, <Scratch*>scratch)
    elif FLOAT64 in (run.job.source_type, run.job.target_type):
        write_means(run, <Scratch*>scratch, True)
    else:  # the squares are exact, and cannot leave the range
        write_means(run, <Scratch*>scratch, False)


cdef void stochastic(
    const Job* job, const Schedule* schedule, const Operands* operands, const Task* task
) noexcept nogil:
    visit_task(job, &schedule.tiling, operands, task, pool_run)


cdef bint take_job(const Job* job, Schedule* schedule) noexcept nogil:
    if not OPERATIONS[job.operation].weighs_by_value:
        return False
    plan_visits(job, schedule, sizeof(Scratch))
    schedule.run = stochastic
    return True


include "core/choice/entry.pxi"
