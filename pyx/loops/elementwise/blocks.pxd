"""What the elementwise loops share: a job of `outer` cells, cut into blocks."""

from libc.stdint cimport int64_t

from core.job cimport PLANE, Job, Phase
from core.selection cimport CELL_BY_CELL
from core.tiles cimport cut_exactly, start_tiling

cdef enum:
    BLOCK_CELLS = 4096


cdef inline void plan_blocks(Job* job, Phase run, int64_t scratch_bytes) noexcept nogil:
    start_tiling(job, False)
    cut_exactly(&job.tiling, PLANE, BLOCK_CELLS)  # so that only the last block has a tail
    job.loop, job.run, job.scratch_bytes = CELL_BY_CELL, run, scratch_bytes
