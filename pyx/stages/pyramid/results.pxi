# Turn the states of one level in one block into that level's results.

from libc.stdint cimport int64_t

from core.cells cimport FLOAT64, INT32, UINT16, size_of
from core.job cimport CHANNEL, DEPTH, HEIGHT, PLANE, WIDTH, Axis, Job, real_taps
from core.missing cimport rounds_floats
from core.operands cimport NO_FAULT
from core.operations cimport AVERAGE
from core.tiles cimport Tile, cells_in, size_along
from core.windows cimport span_of
from stages.boxes cimport convert
from stages.missing.marking cimport flag_other_cells, test_for_value
from stages.missing.results cimport (
    REAL_CELLS, Results, divide_totals, finish_results, flag_gaps, list_window_sizes, write_means,
)

# From stages/pyramid/states.pxi: States


cdef inline bint has_plain_means(const Job* level, const States* states) noexcept nogil:
    """Whether the results are means that need no last step, since none can be a gap or a marker."""
    if level.operation != AVERAGE or states.counted or rounds_floats(level):
        return False
    return level.missing.min_count <= 1 and not level.missing.avoids


cdef inline bint has_short_window(const Axis* axis, int64_t outputs) noexcept nogil:
    """Whether the last of so many windows is cut short by the end of the axis."""
    return outputs * axis.kernel > axis.length


cdef void write_plain_means(const Job* level, const States* states, char* means) noexcept nogil:
    """A block at an edge goes row by row, and in each row only the last window can be short."""
    cdef const Tile* box = &states.box
    cdef const Axis* axes = &level.axes[0]
    cdef const char* totals = states.totals
    cdef int type = states.type
    cdef int64_t channels = size_along(box, CHANNEL), count = size_along(box, WIDTH) * channels
    cdef int64_t last = span_of(&axes[2], box.end[WIDTH] - 1).count, _plane, depth, height
    cdef int64_t full = count if last == axes[2].kernel else count - channels
    cdef int64_t size = size_of(level.target_type)
    cdef double weight = real_taps(level) / states.scale
    if not (
        has_short_window(&axes[0], box.end[DEPTH]) or has_short_window(&axes[1], box.end[HEIGHT])
        or full < count
    ):
        write_means(level, means, totals, type, cells_in(box), weight)
        return
    for _plane in range(size_along(box, PLANE)):
        for depth in range(box.begin[DEPTH], box.end[DEPTH]):
            for height in range(box.begin[HEIGHT], box.end[HEIGHT]):
                weight = span_of(&axes[0], depth).count * span_of(&axes[1], height).count
                weight /= states.scale
                write_means(level, means, totals, type, full, weight * axes[2].kernel)
                if full < count:
                    write_means(
                        level, means + full * size, totals + full * size_of(type), type, channels,
                        weight * last,
                    )
                means, totals = means + count * size, totals + count * size_of(type)


cdef int64_t finish_level(
    const Job* level, States* states, Results* results, double* spare
) noexcept nogil:
    """Writes results.finished, and gives any fault. It may overwrite the totals."""
    results.count, results.has_gaps = cells_in(&states.box), False
    results.values, results.value_type = states.totals, states.type
    if has_plain_means(level, states):
        write_plain_means(level, states, results.finished)
        return NO_FAULT
    cdef bint may_have_gaps = states.counted or level.missing.min_count > 1
    if not states.counted and (may_have_gaps or level.operation == AVERAGE):
        list_window_sizes(states.counts, level, &states.box, REAL_CELLS)
    if level.operation == AVERAGE and level.options.average.has_weights:
        results.has_gaps = flag_other_cells(
            results.enough, <char*>states.counts, results.count, test_for_value(0, FLOAT64)
        )
    elif may_have_gaps:
        flag_gaps(results, states.counts, level.missing.min_count)
    if level.operation == AVERAGE and states.type in (UINT16, INT32):
        convert(<char*>spare, FLOAT64, states.totals, states.type, results.count)
        results.values, results.value_type = <char*>spare, FLOAT64
    if level.operation == AVERAGE or states.scale != 1:
        divide_totals(level, results, states.counts, states.scale)
    return finish_results(level, results)
