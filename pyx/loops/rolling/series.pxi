# The cells along the width of one row and channel, read where they lie or else a run at a time.
#
# The gradient of an average is a rolling sum too. Its series has dy over the divisors, a stride
# apart, with zeros between.

from libc.stdint cimport int64_t, uintptr_t
from libc.string cimport memset

from core.cells cimport FLOAT64, size_of
from core.job cimport (
    DEPTH, HEIGHT, PLANE, SOURCE, WIDTH, Axis, Buffers, Job, is_backward, row_start,
)
from core.tiles cimport Tile, narrow_to
from core.windows cimport Span, ceil_div, counted_along
from simd.vector cimport CELL_BYTES, CELL_TYPE
from stages.boxes cimport Operand, corner_of, lies_in_rows, load_box, operand_of

cdef enum:
    RUN_CELLS = 4096  # loaded at once, and at least a block

cdef struct Series:
    const Job* job
    Operand operand
    Tile box
    int64_t length
    const char* cells  # NULL unless they can be read where they lie
    char* spare

# The cells from `first` to `stop` are in `room`.
cdef struct Run:
    char* room
    int64_t first, stop


cdef inline Span rolling_span(const Axis* axis, int64_t output) noexcept nogil:
    """As span_of, without its divisions. It gives only the counts."""
    cdef int64_t start = output * axis.stride - axis.before, stop = start + axis.kernel
    cdef int64_t count = max(min(stop, axis.length) - max(start, 0), 0)
    return Span(0, count, 0, max(min(stop, axis.length + axis.after) - start, 0))


cdef void open_series(Series* series, const Buffers* buffers, const Tile* tile) noexcept nogil:
    cdef const Job* job = series.job
    cdef int64_t pitches[3]
    cdef int dim
    series.operand, series.box, series.cells = operand_of(job, buffers, SOURCE), tile[0], NULL
    series.box.begin[WIDTH], series.box.end[WIDTH] = 0, series.operand.extent[WIDTH]
    if series.operand.view == NULL and not is_backward(job):
        # An operand knows nothing of gaps between rows.
        series.operand.cells += size_of(job.stored_type) * row_start(
            job, tile.begin[PLANE], tile.begin[DEPTH], tile.begin[HEIGHT]
        )
        for dim in range(WIDTH):
            narrow_to(&series.box, dim, 0)
    if job.stored_type == job.source_type and job.inner == 1 and not is_backward(job):
        if lies_in_rows(&series.operand, &series.box, pitches):
            series.cells = corner_of(&series.operand, &series.box)


cdef void spread_gradients(Series* series, const Run* run) noexcept nogil:
    cdef const Job* job = series.job
    cdef Axis axis = job.axes[2]
    cdef int64_t first = ceil_div(run.first, axis.stride), stop = ceil_div(run.stop, axis.stride)
    cdef double* terms = <double*>run.room
    cdef double divisor = job.options.divisor, term
    cdef int64_t output
    series.box.begin[WIDTH], series.box.end[WIDTH] = first, stop
    if first < stop:
        load_box(&series.operand, &series.box, run.room, FLOAT64, series.spare)
    memset(terms + (stop - first), 0, (run.stop - run.first - (stop - first)) * sizeof(double))
    for output in range(stop - 1, first - 1, -1):
        term, terms[output - first] = terms[output - first], 0
        term /= divisor if divisor else counted_along(job, rolling_span(&axis, output))
        terms[output * axis.stride - run.first] = term


cdef const char* fetch(Series* series, Run* run, int64_t first, int64_t stop) noexcept nogil:
    """Makes the real cells of a range readable, and gives the place that cell 0 would have."""
    if series.cells != NULL:
        return series.cells
    first, stop = max(first, 0), min(stop, series.length)
    if first < stop and not (run.first <= first and stop <= run.stop):
        run.first, run.stop = first, min(first + RUN_CELLS, series.length)
        if CELL_TYPE == FLOAT64 and is_backward(series.job):
            spread_gradients(series, run)
        else:
            series.box.begin[WIDTH], series.box.end[WIDTH] = run.first, run.stop
            load_box(&series.operand, &series.box, run.room, series.job.source_type, series.spare)
    return <const char*>(<uintptr_t>run.room - run.first * CELL_BYTES)
