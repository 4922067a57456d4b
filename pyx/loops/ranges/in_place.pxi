# Join wide rows where they lie, such as those of a graph's nodes, and keep no summary of a cell.

from libc.stdint cimport int64_t

from core.cells cimport FLOAT32, INT64, size_of
from core.job cimport input_pixels
from core.tiles cimport Tile
from loops.ranges.lines cimport axis_of, windows_overlap
from platform.compiler cimport PREFETCH_BYTES, prefetch
from platform.interrupt cimport count_work
from reducers.interface cimport ANYTHING
from simd.vector cimport CELL_TYPE, LANES, MASKING, i_add, i_all, v_add, v_load_lanes, vec
from stages.boxes cimport stride_along

# From loops/ranges/summaries.pxi: Rows, Summary, no_cells, part_of, put_summary, v_load_floats
# From loops/ranges/cells.pxi: Run, Source, first_row_of, summary_of

cdef enum:
    CHAINS = 4  # vectors of a row that are joined side by side, since each join waits for the last


cdef inline bint can_join_in_place() noexcept nogil:
    return CELL_TYPE != INT64 and reducer.state_vectors() <= 2 and not weighs()


cdef void find_rows_in_place(Source* source) noexcept nogil:
    """Sets the source's `in_place` for a new tile. Its cells are NULL if the rows need pieces."""
    cdef int lead = source.lines.lead
    cdef Tile box = source.across
    box.begin[lead], box.end[lead] = 0, axis_of(&source.lines, lead).length
    source.in_place.cells = NULL
    if not can_join_in_place() or source.width < LANES or windows_overlap(&source.lines):
        return
    if source.lines.has_others or input_pixels(source.lines.job) != box.end[lead]:
        return
    source.in_place = first_row_of(source, &box)
    if source.in_place.cells != NULL:
        source.pitch = stride_along(&source.loader.cells, lead)
        source.in_place.ahead = source.pitch * (
            2 * PREFETCH_BYTES // (source.width * size_of(source.in_place.type)) + 1
        )


cdef inline Summary with_cells(
    Summary total, const Source* source, const reducer.Constants* constants, const char* cells,
    int size, vec position,
) noexcept nogil:
    cdef vec loaded = v_load_floats(cells) if size == 4 else v_load_lanes(cells)
    cdef Summary summary = summary_of(
        source, constants, &source.presence, Run(NULL, 0, NULL, NULL, 0, 0), loaded, 0
    )
    if MASKING:
        part_of(&summary, 1)[0] = i_add(part_of(&summary, 1)[0], position)
    total.state = reducer.combine(total.state, summary.state, ANYTHING)  # they come in order
    total.count = v_add(total.count, summary.count)
    return total


cdef inline void join_in_place_as(
    const Source* source, Rows total, int64_t first, int64_t stop, int size
) noexcept nogil:
    """The last vectors of a row move back to end with it, and so repeat some lanes."""
    cdef reducer.Constants constants = source.constants
    cdef int64_t lanes[CHAINS]
    cdef Summary totals[CHAINS]
    cdef int64_t at = 0, row, ahead = source.in_place.ahead, pitch = source.pitch
    cdef const char* cells
    cdef int chain
    while at < source.width:
        for chain in range(CHAINS):
            lanes[chain], totals[chain] = min(at + chain * LANES, source.width - LANES), no_cells()
        cells = source.in_place.cells + first * pitch
        for row in range(first, stop):
            for chain in range(CHAINS):
                if chain * LANES * size % 64 == 0:
                    prefetch(cells + lanes[chain] * size + ahead)
                totals[chain] = with_cells(
                    totals[chain], source, &constants, cells + lanes[chain] * size, size, i_all(row)
                )
            cells += pitch
        for chain in range(CHAINS):
            put_summary(total, lanes[chain], totals[chain])
        at += CHAINS * LANES


cdef void join_in_place(Source* source, Rows total, int64_t first, int64_t stop) noexcept nogil:
    if source.in_place.type == FLOAT32:
        join_in_place_as(source, total, first, stop, 4)
    else:
        join_in_place_as(source, total, first, stop, 8)
    count_work(&source.work, (stop - first) * source.width)
