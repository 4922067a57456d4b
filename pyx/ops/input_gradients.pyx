"""The gradients that depend on the input: of Lp, of an average that omits NaN, and Paddle's max."""

from libc.math cimport copysign, fabs, isnan
from libc.stdint cimport int64_t, uint64_t

from bands cimport cells_in, deliver_band, plan_bands
from cells cimport FLOAT64, read_cell
from interrupt cimport clear
from job cimport *
from norm cimport Norm, norm_of, power
from taps cimport *
from tiles cimport Tile, first_tile, next_tile, tile_offset
from windows cimport Span, outputs_over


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


cdef inline bint add_lp(const Window* window, void* band) noexcept nogil:
    cdef Norm norm = norm_of(window, window.buffers.x, window.job.x_type)
    cdef double dy = dy_of(window), p = window.job.rule.p, cell, size
    cdef Tap tap = first_tap(window)
    while tap.left and norm.root != 0:
        cell = input_at(window, tap)
        size = fabs(cell) if norm.scale == 1 else fabs(cell) / norm.scale
        if isnan(norm.root):
            add_to(<Band*>band, tap, norm.root)
        elif cell != 0:
            add_to(<Band*>band, tap, dy * copysign(power(size / norm.root, p - 1), cell))
        next_tap(window, &tap)
    return True


cdef inline bint add_omitting_average(const Window* window, void* band) noexcept nogil:
    cdef double divisor = divisor_of(window)
    cdef Tap tap = first_tap(window)
    while tap.left and not window.job.rule.divisor:
        divisor -= isnan(input_at(window, tap)) != 0
        next_tap(window, &tap)
    cdef double share = dy_of(window) / divisor
    tap = first_tap(window)
    while tap.left:
        if not isnan(input_at(window, tap)):
            add_to(<Band*>band, tap, share)
        next_tap(window, &tap)
    return True


cdef inline bint add_ties(const Window* window, void* band) noexcept nogil:
    cdef double peak = read_cell(window.buffers.y, window.job.y_type, window.output)
    cdef double dy = dy_of(window)
    cdef Tap tap = first_tap(window)
    while tap.left:
        add_to(<Band*>band, tap, dy if input_at(window, tap) == peak else 0)
        next_tap(window, &tap)
    return True


cdef int64_t input_gradient(
    const Job* job, const Buffers* buffers, int share, int shares, char* scratch
) noexcept nogil:
    cdef Tile tile = first_tile(&job.tiling, share, shares), outputs
    cdef Band band
    cdef Span over
    cdef int dim
    while tile.left:
        band = Band(<double*>scratch, tile_offset(&job.tiling, &tile), cells_in(&tile))
        clear(band.sums, band.cells * sizeof(double))
        outputs = tile
        for dim in range(DEPTH, CHANNEL):
            over = outputs_over(&job.axes[dim - DEPTH], tile.begin[dim], tile.end[dim])
            outputs.begin[dim] = over.first
            outputs.end[dim] = over.first + over.count
        if job.rule.kernel == LP_BACKWARD:
            visit_outputs(job, buffers, &outputs, add_lp, &band)
        elif job.rule.kernel == TIES:
            visit_outputs(job, buffers, &outputs, add_ties, &band)
        else:
            visit_outputs(job, buffers, &outputs, add_omitting_average, &band)
        deliver_band(job, buffers, &tile, scratch, FLOAT64)
        next_tile(&job.tiling, &tile)
    return NO_FAULT


cdef public bint pp_variant(void* opaque) noexcept nogil:
    cdef Job* job = <Job*>opaque
    cdef int kernel = job.rule.kernel
    if not (kernel in (LP_BACKWARD, TIES) or (kernel == AVERAGE_BACKWARD and job.rule.omit_nan)):
        return False
    plan_visits(job)  # for its estimate of the work
    job.scratch_bytes = plan_bands(job, 4) * sizeof(double)
    job.run = input_gradient
    return True
