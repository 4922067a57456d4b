# The pixels of a tile's row, read where they lie or else a run at a time.
#
# The gradient of an average is a rolling sum too. Its series has dy over the divisors, a stride
# apart, with zeros between.

from libc.stdint cimport int64_t, uintptr_t
from libc.string cimport memcpy, memset

from core.cells cimport FLOAT64
from core.job cimport CHANNEL, SOURCE, WIDTH, Axis, Job, is_backward
from core.operands cimport Operands
from core.tiles cimport Tile, size_along
from core.windows cimport Span, ceil_div, counted_along
from simd.vector cimport CELL_BYTES, CELL_TYPE, v_all, v_divide, vec, vectors_for
from stages.boxes cimport Operand, corner_of, lies_in_rows, load_box, operand_of

cdef enum:
    SERIES_RUN = 4096  # pixels that are loaded at once, and at least a block

# The cells of one tile's row. `box` is the part that was last loaded.
cdef struct Series:
    const Job* job
    Operand operand
    Tile box
    int64_t length, pixel_bytes
    const char* end  # of what was last fetched
    const char* cells  # NULL unless they can be read where they lie
    char* spare
    char* terms  # of a gradient, before they are spread

# The cells from `first` to `stop` lie in `buffer`.
cdef struct Loaded:
    char* buffer
    int64_t first, stop


cdef inline Span rolling_span(const Axis* axis, int64_t output) noexcept nogil:
    """Gives the counts that span_of would give, without its divisions."""
    cdef int64_t start = output * axis.stride - axis.before, stop = start + axis.kernel
    cdef int64_t count = max(min(stop, axis.length) - max(start, 0), 0)
    return Span(0, count, 0, max(min(stop, axis.length + axis.after) - start, 0))


cdef inline bint has_full_windows(const Axis* axis, int64_t first, int64_t stop) noexcept nogil:
    """Whether the windows from `first` to `stop` hold no padding."""
    return rolling_span(axis, first).count == rolling_span(axis, stop - 1).count == axis.kernel


cdef void open_series(Series* series, const Operands* operands, const Tile* tile) noexcept nogil:
    """Points the series at a tile's row, and finds out whether it can be read where it lies."""
    cdef const Job* job = series.job
    cdef int64_t pitches[3]
    series.operand, series.box, series.cells = operand_of(job, operands, SOURCE), tile[0], NULL
    series.box.begin[WIDTH], series.box.end[WIDTH] = 0, series.operand.extent[WIDTH]
    series.pixel_bytes = size_along(tile, CHANNEL) * CELL_BYTES
    row = series.box
    row.begin[CHANNEL], row.end[CHANNEL] = 0, job.inner
    if job.stored_type == job.source_type and not is_backward(job):
        if lies_in_rows(&series.operand, &row, pitches):
            series.cells = corner_of(&series.operand, &series.box)
            series.pixel_bytes = job.inner * CELL_BYTES
            series.end = corner_of(&series.operand, &row) + series.length * series.pixel_bytes


cdef void divide_gradients(const Series* series, double* terms) noexcept nogil:
    """Divides the loaded values of dy by their windows' divisors, in place."""
    cdef const Job* job = series.job
    cdef Axis axis = job.axes[2]
    cdef int64_t first = series.box.begin[WIDTH], stop = series.box.end[WIDTH], output, at
    cdef int64_t channels = size_along(&series.box, CHANNEL)
    cdef double divisor = (
        job.options.average.divisor if job.options.average.divisor else axis.kernel
    )
    if job.options.average.divisor or has_full_windows(&axis, first, stop):
        for at in range(vectors_for((stop - first) * channels)):
            (<vec*>terms)[at] = v_divide((<vec*>terms)[at], v_all(divisor))
        return
    for output in range(first, stop):
        divisor = counted_along(job, rolling_span(&axis, output))
        for at in range(channels):
            terms[(output - first) * channels + at] /= divisor


cdef void spread_gradients(Series* series, const Loaded* run) noexcept nogil:
    """Fills a run with dy over its divisors, a stride apart, with zeros between."""
    cdef int64_t stride = series.job.axes[2].stride, size = series.pixel_bytes, output
    cdef int64_t first = ceil_div(run.first, stride), stop = ceil_div(run.stop, stride)
    cdef char* terms = run.buffer if stride == 1 else series.terms
    series.box.begin[WIDTH], series.box.end[WIDTH] = first, stop
    if first < stop:
        load_box(&series.operand, &series.box, terms, FLOAT64, series.spare)
        divide_gradients(series, <double*>terms)
    if stride > 1:
        memset(run.buffer, 0, (run.stop - run.first) * size)
        for output in range(first, stop):
            memcpy(run.buffer + (output * stride - run.first) * size, terms, size)
            terms += size


cdef const char* fetch(Series* series, Loaded* run, int64_t first, int64_t stop) noexcept nogil:
    """Makes the real cells from `first` to `stop` readable, loading them into `run` if need be.

    Gives the address that cell 0 would have, and sets series.end.
    """
    if series.cells != NULL:
        return series.cells
    first, stop = max(first, 0), min(stop, series.length)
    if first < stop and not (run.first <= first and stop <= run.stop):
        run.first, run.stop = first, min(first + SERIES_RUN, series.length)
        if CELL_TYPE == FLOAT64 and is_backward(series.job):
            spread_gradients(series, run)
        else:
            series.box.begin[WIDTH], series.box.end[WIDTH] = run.first, run.stop
            load_box(&series.operand, &series.box, run.buffer, series.job.source_type, series.spare)
    series.end = run.buffer + (run.stop - run.first) * series.pixel_bytes
    return <const char*>(<uintptr_t>run.buffer - run.first * series.pixel_bytes)
