"""Stochastic pooling. Cells are weighed against their window's peak, so that sums stay finite."""

from libc.math cimport INFINITY, ldexp
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy, memset

from core.cells cimport ABSENT, read_cell, size_of, write_cell
from core.job cimport Buffers, Job, Task, output_pixels, report_fault
from core.operations cimport STOCHASTIC, STOCHASTIC_INFERENCE
from loops.per_window.per_window cimport (
    Sum, Tap, Window, add_term, corrected, entry_of, first_tap, next_tap, plan_visits, visit_task,
)


cdef inline double cell_at(const Window* window, Tap tap) noexcept nogil:
    return read_cell(window.buffers.source, window.job.source_type, tap.cell)


cdef inline double draw(const Window* window) noexcept nogil:
    """SplitMix64 of the output's number, counted as if the pooled axes came last."""
    cdef int64_t pixels = output_pixels(window.job), inner = window.job.inner
    cdef uint64_t number = window.output
    if inner > 1:
        number = (window.plane * inner + window.channel) * pixels
        number += window.output // inner - window.plane * pixels
    cdef uint64_t bits = window.buffers.key + (number + 1) * 0x9E3779B97F4A7C15ULL
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9ULL
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBULL
    return <int64_t>((bits ^ (bits >> 31)) >> 11) * ldexp(1, -53)


cdef inline Tap choose(const Window* window, double peak, double threshold) noexcept nogil:
    cdef Tap tap = first_tap(window), chosen = tap
    cdef double cell, running = 0
    while tap.left and not running > threshold:
        cell = cell_at(window, tap)
        if cell > 0:
            running += cell / peak
            chosen = tap
        next_tap(window, &tap)
    return chosen


cdef inline void write_choice(const Window* window, Tap chosen) noexcept nogil:
    cdef const Job* job = window.job
    cdef int64_t size = size_of(job.source_type)
    cdef char* target = window.buffers.target + window.output * size
    cdef char* mask = window.buffers.mask
    if window.count:
        memcpy(target, window.buffers.source + chosen.cell * size, size)
    else:
        memset(target, 0, size)
    if job.mask_type == ABSENT:
        return
    if window.count:
        write_cell(mask, job.mask_type, window.output, entry_of(window, chosen))
    else:
        # The compact "no winner" is all ones, which is where saturation leads.
        write_cell(mask, job.mask_type, window.output, INFINITY if job.options.compact_mask else -1)


cdef inline void pool_window(const Window* window, void* _scratch) noexcept nogil:
    cdef double cell, peak = 0
    cdef Sum total = Sum(0, 0), squares = total
    cdef Tap tap = first_tap(window)
    while tap.left:
        cell = cell_at(window, tap)
        if not 0 <= cell < INFINITY:
            report_fault(window.buffers, tap.cell)
            return
        peak = max(peak, cell)
        next_tap(window, &tap)
    tap = first_tap(window)
    while tap.left and peak > 0:
        cell = cell_at(window, tap) / peak
        add_term(window, &total, cell)
        add_term(window, &squares, cell * cell)
        next_tap(window, &tap)
    if window.job.operation == STOCHASTIC:
        write_choice(window, choose(window, peak, draw(window) * total.value))
    else:
        cell = peak * (corrected(squares) / corrected(total)) if peak > 0 else 0
        write_cell(window.buffers.target, window.job.target_type, window.output, cell)


cdef void stochastic(const Job* job, const Buffers* buffers, const Task* task) noexcept nogil:
    visit_task(job, buffers, task, pool_window)


cdef public bint pp_variant(void* opaque) noexcept nogil:
    cdef Job* job = <Job*>opaque
    if job.operation != STOCHASTIC and job.operation != STOCHASTIC_INFERENCE:
        return False
    plan_visits(job)
    job.run = stochastic
    return True
