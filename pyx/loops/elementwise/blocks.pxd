"""What the elementwise loops share: a job of `outer` cells, cut into blocks."""

from libc.stdint cimport int64_t

from core.cells cimport FLOAT64, read_cell, size_of
from core.choice.selection cimport CELL_BY_CELL
from core.job cimport PLANE, Job
from core.schedule cimport Phase, Schedule
from core.tiles cimport cut_exactly, start_tiling
from platform.compiler cimport PREFETCH_BYTES, prefetch
from simd.vector cimport CELL_TYPE, LANES, v_load, v_load_as, vec

cdef enum:
    BLOCK_CELLS = 4096


cdef inline void plan_blocks(
    const Job* job, Schedule* schedule, Phase run, int64_t scratch_bytes
) noexcept nogil:
    """Plans the loop `cell_by_cell`, whose tiles are runs of BLOCK_CELLS cells."""
    start_tiling(&schedule.tiling, job, False)
    cut_exactly(&schedule.tiling, PLANE, BLOCK_CELLS)  # so that only the last block has a tail
    schedule.loop, schedule.run, schedule.scratch_bytes = CELL_BY_CELL, run, scratch_bytes


cdef inline vec load_part(const char* array, int type, int64_t at, int64_t count) noexcept nogil:
    """Loads `count` cells from cell `at` on, with 0 in the other lanes.

    Unlike v_load, it takes any type.
    """
    cdef double padded[LANES]
    cdef int lane
    array += at * size_of(type)
    if count == LANES:
        prefetch(array + PREFETCH_BYTES // 4)
        return v_load(array) if type == CELL_TYPE else v_load_as(array, type)
    for lane in range(LANES):
        padded[lane] = read_cell(array, type, lane) if lane < count else 0
    return v_load_as(<char*>padded, FLOAT64)
