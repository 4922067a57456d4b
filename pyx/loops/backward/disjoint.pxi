# The loop for the gradient of windows that do not overlap. Each cell has one window at most, so
# whole vectors are written, once. With MASKING a cell gets dy if it is the winner, and otherwise
# dy / divisor. A vector holds channels or, for one channel and windows two wide, part of a row.

from libc.stdint cimport int64_t
from libc.string cimport memcpy, memset

from core.cells cimport size_of
from core.job cimport HEIGHT, PLANE, Axis, Job
from core.operands cimport Operands
from core.schedule cimport Schedule, Task
from core.tiles cimport Tile, cells_in, first_tile, next_tile, tile_offset
from core.windows cimport first_divisor
from platform.compiler cimport PREFETCH_BYTES, prefetch
from platform.interrupt cimport count_work
from simd.vector cimport (
    CELL_TYPE, LANES, MASKING, VECTOR_BYTES, copy_within, i_add, i_all, i_and, i_equal,
    i_load_bytes, lane_t, v_all, v_divide, v_load, v_store, v_unorder, v_zip_first, v_zip_second,
    vec,
)

# One row of the target, with the row of dy and of the mask whose windows cover it.
cdef struct DisjointRow:
    char* cells
    const char* dy
    const char* mask
    int64_t tap  # of the row's first cell
    lane_t divisor


cdef inline void write_vector(const DisjointRow* row, int64_t at, vec values) noexcept nogil:
    prefetch(row.cells + at * size_of(CELL_TYPE) + 2 * PREFETCH_BYTES)
    v_store(row.cells + at * size_of(CELL_TYPE), values)


cdef inline vec read_dy(const DisjointRow* row, int64_t at) noexcept nogil:
    """Reads a vector of dy. For an average it also divides it."""
    prefetch(row.dy + at * size_of(CELL_TYPE) + PREFETCH_BYTES)
    cdef vec dy = v_load(row.dy + at * size_of(CELL_TYPE))
    return dy if MASKING else v_divide(dy, v_all(row.divisor))


cdef inline vec read_winners(const DisjointRow* row, int64_t at) noexcept nogil:
    return i_load_bytes(row.mask + at) if MASKING else i_all(0)


cdef inline vec part_of(vec dy, vec winners, vec tap) noexcept nogil:
    """Gives the gradient of the cells at this tap of their windows."""
    return i_and(dy, i_equal(winners, tap)) if MASKING else dy


cdef inline void write_pairs(const DisjointRow* row, int64_t outputs) noexcept nogil:
    """Writes a row of one channel, whose windows are two cells wide.

    A row that is shorter than a vector runs on into later rows, which then overwrite the excess.
    """
    cdef int64_t at = 0, last = max(outputs - LANES, 0)
    cdef vec dy, winners, left, right, tap = i_all(row.tap)
    while True:
        dy, winners = v_unorder(read_dy(row, at)), v_unorder(read_winners(row, at))
        left, right = part_of(dy, winners, tap), part_of(dy, winners, i_add(tap, i_all(1)))
        write_vector(row, 2 * at, v_zip_first(left, right))
        write_vector(row, 2 * at + LANES, v_zip_second(left, right))
        if at == last:
            return
        at = min(at + LANES, last)


cdef void write_last_pairs(DisjointRow row, int64_t outputs) noexcept nogil:
    """Does write_pairs through copies, for a short row that is too near the end of an array or a
    band.
    """
    cdef vec dy, mask
    cdef vec cells[2]
    cdef char* target = row.cells
    cdef int64_t size = outputs * size_of(CELL_TYPE)
    row.dy = copy_within(&dy, row.dy, VECTOR_BYTES, row.dy, row.dy + size)
    if MASKING:
        row.mask = copy_within(&mask, row.mask, LANES, row.mask, row.mask + outputs)
    row.cells = <char*>cells
    write_pairs(&row, outputs)
    memcpy(target, cells, 2 * size)


cdef inline void write_channels(
    const DisjointRow* row, int64_t outputs, int64_t kernel, int64_t channels
) noexcept nogil:
    """Writes a row whose vectors hold channels.

    A pixel's last vector overlaps the one before it.
    """
    cdef int64_t output, tap, at, last, cell
    cdef vec dy, winners, taps, first_tap = i_all(row.tap)
    for output in range(outputs):
        at, last = output * channels, (output + 1) * channels - LANES
        while True:
            dy, winners, taps = read_dy(row, at), read_winners(row, at), first_tap
            cell = at + output * (kernel - 1) * channels
            for tap in range(kernel):
                write_vector(row, cell + tap * channels, part_of(dy, winners, taps))
                taps = i_add(taps, i_all(1))
            if at == last:
                break
            at = min(at + LANES, last)


cdef void run_disjoint(
    const Job* job, const Schedule* schedule, const Operands* operands, const Task* task
) noexcept nogil:
    """Writes the task's bands row by row. Cells that no window covers get 0."""
    cdef Axis tall = job.axes[1], wide = job.axes[2]
    cdef Operands arrays = operands[0]
    cdef Tile band = first_tile(&schedule.tiling, task)
    cdef int64_t inner = job.inner, size = size_of(CELL_TYPE), across = wide.outputs * inner
    cdef int64_t all_outputs = job.outer * tall.outputs * across, plane, _row, output, plane_end
    cdef int64_t row_bytes = wide.length * inner * size, written = across * wide.kernel * size
    cdef int64_t work = 0
    cdef DisjointRow row
    cdef char* stop
    row.divisor = first_divisor(job)
    while band.left:
        row.cells = arrays.target + tile_offset(&schedule.tiling, &band) * size
        stop = row.cells + cells_in(&band) * size
        for plane in range(band.begin[PLANE], band.end[PLANE]):
            output, row.tap = plane * tall.outputs * across, 0
            plane_end = output + tall.outputs * across
            if band.begin[HEIGHT]:
                output += band.begin[HEIGHT] // tall.kernel * across
                row.tap = band.begin[HEIGHT] % tall.kernel * wide.kernel
            for _row in range(band.begin[HEIGHT], band.end[HEIGHT]):
                row.dy = arrays.source + output * size
                row.mask = arrays.mask + output if MASKING else NULL
                if output >= plane_end:
                    memset(row.cells, 0, written)
                elif inner > 1:
                    write_channels(&row, wide.outputs, wide.kernel, inner)
                elif across >= LANES or (
                    row.cells + 2 * LANES * size <= stop and output + LANES <= all_outputs
                ):
                    write_pairs(&row, across)
                else:
                    write_last_pairs(row, across)
                if written < row_bytes:
                    memset(row.cells + written, 0, row_bytes - written)
                count_work(&work, row_bytes)
                row.cells += row_bytes
                row.tap += wide.kernel
                if row.tap == tall.kernel * wide.kernel:
                    output, row.tap = output + across, 0
        next_tile(&schedule.tiling, &band)


cdef int64_t plan_disjoint "pp_plan_disjoint"(const Job* job, Schedule* schedule) noexcept nogil:
    """The tiles are the bands that the unit has already cut."""
    schedule.run = run_disjoint
    return 0
