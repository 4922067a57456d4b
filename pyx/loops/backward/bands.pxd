"""Tiles for the loops that scatter into the input: bands of contiguous cells.

A band visits every output that reaches it, in C order, and drops what falls outside. So threads
never share a cell, and a cell's sum has the same order at any thread count.
"""

from libc.stdint cimport int64_t

from core.job cimport CHANNEL, DEPTH, PLANE, WIDTH, Axis, Job
from core.operands cimport Operands
from core.schedule cimport Schedule
from core.tiles cimport Tile, cut, size_along, start_tiling
from core.windows cimport ceil_div, cover_step, extent_of, most_outputs_over
from stages.store cimport Buffered, store_tile

cdef enum:
    BAND_CELLS = 8 * 1024


cdef inline int64_t plan_bands(
    const Job* job, Schedule* schedule, int64_t windows_per_band
) noexcept nogil:
    """Cuts the input into bands, and gives the most cells in one.

    It cuts only the slowest axis that is longer than 1. Outputs at the seams are visited twice, so
    a band is at least `windows_per_band` windows long.
    """
    cdef const Axis* axis
    cdef int number, slowest = 0
    while slowest < 2 and job.axes[slowest].length == 1:
        slowest += 1
    start_tiling(&schedule.tiling, job, True)
    cdef int64_t cells = cut(&schedule.tiling, CHANNEL, job.inner)
    for number in range(2, slowest, -1):
        cells *= cut(&schedule.tiling, DEPTH + number, job.axes[number].length)
    axis = &job.axes[slowest]
    cdef int64_t least = windows_per_band * min(extent_of(axis), axis.length)
    cells *= cut(&schedule.tiling, DEPTH + slowest, max(BAND_CELLS // cells, least))
    if schedule.tiling.parts[DEPTH + slowest] == 1:
        cells *= cut(&schedule.tiling, PLANE, BAND_CELLS // cells)
    return cells


cdef inline void store_band(
    const Job* job, const Schedule* schedule, const Operands* operands, const Tile* band,
    const char* sums, int type,
) noexcept nogil:
    """Converts a band's dense sums, which are of this type, into the target."""
    cdef Buffered buffered = Buffered(sums, type, size_along(band, WIDTH) * job.inner, job.inner)
    store_tile(job, schedule, operands, band, &buffered, False)


cdef inline int64_t terms_along(const Job* job, int axis) noexcept nogil:
    """The most outputs along an axis that add to the gradient of one cell."""
    return ceil_div(most_outputs_over(&job.axes[axis], 1), cover_step(&job.axes[axis]))
