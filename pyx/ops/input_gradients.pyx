"""The gradients that depend on the input: of Lp, of an average that omits NaN, and Paddle's max."""

from libc.math cimport copysign, fabs, isnan
from libc.stdint cimport int64_t, uint64_t

from core.cells cimport FLOAT64, read_cell
from core.job cimport CHANNEL, DEPTH, Buffers, Job, Task, is_backward, reads_x
from core.operations cimport ALL_TIES_BACKWARD, LP_BACKWARD
from core.tiles cimport Tile, first_tile, next_tile, tile_offset
from core.windows cimport Span, outputs_over
from loops.backward.bands cimport cells_in, plan_bands, store_band
from loops.per_window.per_window cimport (
    Tap, Window, divisor_of, first_tap, next_tap, plan_visits, visit_outputs,
)
from platform.interrupt cimport clear
from reducers.norm cimport Norm, norm_of, power

cdef struct Band:
    double* sums
    int64_t first
    uint64_t cells


cdef inline double input_at(const Window* window, Tap tap) noexcept nogil:
    return read_cell(window.buffers.x, window.job.x_type, tap.cell)


cdef inline double dy_of(const Window* window) noexcept nogil:
    return read_cell(window.buffers.source, window.job.source_type, window.output)


cdef inline void add_to(Band* band, Tap tap, double gradient) noexcept nogil:
    if <uint64_t>(tap.cell - band.first) < band.cells:
        band.sums[tap.cell - band.first] += gradient


cdef inline void add_lp(const Window* window, void* band) noexcept nogil:
    cdef Norm norm = norm_of(window, window.buffers.x, window.job.x_type)
    cdef double dy = dy_of(window), p = window.job.options.p, cell, size
    cdef Tap tap = first_tap(window)
    while tap.left and norm.root != 0:
        cell = input_at(window, tap)
        size = fabs(cell) if norm.scale == 1 else fabs(cell) / norm.scale
        if isnan(norm.root):
            add_to(<Band*>band, tap, norm.root)
        elif cell != 0:
            add_to(<Band*>band, tap, dy * copysign(power(size / norm.root, p - 1), cell))
        next_tap(window, &tap)


cdef inline void add_omitting_average(const Window* window, void* band) noexcept nogil:
    cdef double divisor = divisor_of(window)
    cdef Tap tap = first_tap(window)
    while tap.left and not window.job.options.divisor:
        divisor -= isnan(input_at(window, tap)) != 0
        next_tap(window, &tap)
    cdef double share = dy_of(window) / divisor
    tap = first_tap(window)
    while tap.left:
        if not isnan(input_at(window, tap)):
            add_to(<Band*>band, tap, share)
        next_tap(window, &tap)


cdef inline void add_ties(const Window* window, void* band) noexcept nogil:
    cdef double peak = read_cell(window.buffers.y, window.job.y_type, window.output)
    cdef double dy = dy_of(window)
    cdef Tap tap = first_tap(window)
    while tap.left:
        add_to(<Band*>band, tap, dy if input_at(window, tap) == peak else 0)
        next_tap(window, &tap)


cdef void input_gradient(const Job* job, const Buffers* buffers, const Task* task) noexcept nogil:
    cdef Tile tile = first_tile(&job.tiling, task), outputs
    cdef Band band
    cdef Span over
    cdef int dim
    while tile.left:
        band = Band(<double*>task.scratch, tile_offset(&job.tiling, &tile), cells_in(&tile))
        clear(band.sums, band.cells * sizeof(double))
        outputs = tile
        for dim in range(DEPTH, CHANNEL):
            over = outputs_over(&job.axes[dim - DEPTH], tile.begin[dim], tile.end[dim])
            outputs.begin[dim] = over.first
            outputs.end[dim] = over.first + over.count
        if job.operation == LP_BACKWARD:
            visit_outputs(job, buffers, &outputs, add_lp, &band)
        elif job.operation == ALL_TIES_BACKWARD:
            visit_outputs(job, buffers, &outputs, add_ties, &band)
        else:
            visit_outputs(job, buffers, &outputs, add_omitting_average, &band)
        store_band(job, buffers, &tile, task.scratch, FLOAT64)
        next_tile(&job.tiling, &tile)


cdef public bint pp_variant(void* opaque) noexcept nogil:
    cdef Job* job = <Job*>opaque
    if not (is_backward(job) and reads_x(job)):
        return False
    plan_visits(job)  # for its estimate of the work
    job.scratch_bytes = plan_bands(job, 4) * sizeof(double)
    job.run = input_gradient
    return True
