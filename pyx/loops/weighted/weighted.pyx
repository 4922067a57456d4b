"""The loop for windows in which a cell's weight is the product of one weight for each axis.

For each row of the target, the rows under it are first added up by their weights, across the lanes.
That leaves one row, whose windows are then added up. The weights come from the cells' areas
(area.pxi), where they are whole numbers and differ between windows, or from the caller (taps.pxi).
"""

from libc.stdint cimport uintptr_t

from core.choice.selection cimport WEIGHTED
from core.job cimport SOURCE, TARGET, Job, is_backward, weighs_area
from core.operands cimport Operands
from core.schedule cimport Schedule, Task
from core.tiles cimport Tile, first_tile, next_tile, start_tiling
from stages.boxes cimport operand_of

# From loops/weighted/rows.pxi: Rows, find_rows
# From loops/weighted/area.pxi: AreaWork, cut_area_tiles, pool_area_tile, pp_forget_steps,
#   start_area
# From loops/weighted/taps.pxi: TapWork, cut_tap_tiles, pool_tap_tile, start_taps

include "loops/weighted/rows.pxi"
include "loops/weighted/area.pxi"
include "loops/weighted/taps.pxi"


cdef void pool_tiles(
    const Job* job, const Schedule* schedule, const Operands* operands, const Task* task
) noexcept nogil:
    cdef Tile tile = first_tile(&schedule.tiling, task)
    cdef Rows source, target
    cdef AreaWork area
    cdef TapWork taps
    source.operand = operand_of(job, operands, SOURCE)
    target.operand = operand_of(job, operands, TARGET)
    area.source = taps.source = &source
    area.target = taps.target = &target
    if weighs_area(job):
        start_area(&area, job, <uintptr_t>task.scratch)
        if not task.follows:
            pp_forget_steps(area.steps)
    else:
        start_taps(&taps, job, &schedule.tiling, <uintptr_t>task.scratch)
    while tile.left:
        find_rows(&source, &tile)
        find_rows(&target, &tile)
        if weighs_area(job):
            pool_area_tile(&area, &tile)
        else:
            pool_tap_tile(&taps, &tile)
        next_tile(&schedule.tiling, &tile)


cdef bint take_job(const Job* job, Schedule* schedule) noexcept nogil:
    start_tiling(&schedule.tiling, job, is_backward(job))
    if weighs_area(job):
        cut_area_tiles(job, schedule)
    else:
        cut_tap_tiles(job, schedule)
    schedule.loop, schedule.run, schedule.loads_boxes = WEIGHTED, pool_tiles, True
    return True


include "core/choice/entry.pxi"
