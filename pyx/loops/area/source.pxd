"""The rows of a pyramid's source: cells with a stand-in for the missing ones, or Partials."""

from libc.stdint cimport int64_t
from libc.string cimport memcpy

from core.cells cimport ABSENT, UINT8, size_of
from core.job cimport CHANNEL, WIDTH
from core.pyramid cimport Partial
from core.tiles cimport Tile, size_along
from loops.area.work cimport (
    CELLS, COUNTS, WEIGHTS, Plane, Row, Work, as_number, position_of, row_in,
)
from platform.interrupt cimport count_work
from stages.boxes cimport load_box
from stages.missing.marking cimport FLAG_PRESENT, REPLACE, screen_cells


cdef inline char* dense_row(
    const Plane* plane, const Tile* row, int type, char* room, char* spare
) noexcept nogil:
    if plane.has_dense_rows and type == plane.operand.type:
        return row_in(plane, row)
    load_box(&plane.operand, row, room, type, spare)
    return room


cdef inline void load_partials(const Work* work, const Tile* row, const Row* rows) noexcept nogil:
    cdef const Partial* pixel = <const Partial*>work.source.operand.cells
    cdef int64_t size = size_of(rows[CELLS].type), at = 0, channel, _pixel
    pixel += position_of(&work.source.operand, row)
    for _pixel in range(size_along(row, WIDTH)):
        for channel in range(size_along(row, CHANNEL)):
            memcpy(rows[CELLS].cells + at * size, pixel[channel].total, size)
            (<double*>rows[WEIGHTS].cells)[at] = pixel[channel].weight
            at += 1
        pixel += work.pyramid.job.inner


cdef inline void load_row(Work* work, const Tile* row) noexcept nogil:
    """Sets the rows of level 0."""
    cdef Row* rows = work.levels[0].rows
    cdef int64_t count = size_along(row, WIDTH) * size_along(row, CHANNEL)
    cdef int type = as_number(work.pyramid.job.cell_type)
    cdef const char* where = NULL
    count_work(&work.since_checkpoint, count + 64)
    if work.pyramid.resumes:
        load_partials(work, row, rows)
        return
    rows[CELLS] = Row(dense_row(&work.source, row, type, work.spare[1], work.spare[2]), type)
    if work.quantities == 1:
        return
    if work.where.operand.type != ABSENT:
        where = dense_row(&work.where, row, work.where.operand.type, work.flags[1], NULL)
    screen_cells(work.flags[0], rows[CELLS].cells, where, count, &work.test, 0, FLAG_PRESENT)
    screen_cells(work.spare[1], rows[CELLS].cells, where, count, &work.test, work.stand_in, REPLACE)
    rows[CELLS].cells = work.spare[1]
    rows[WEIGHTS] = rows[COUNTS] = Row(work.flags[0], UINT8)
