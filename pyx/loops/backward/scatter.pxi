# The loop for a gradient by a mask: add each value of dy where its mask entry points.
#
# Outputs go by in blocks of whole planes, rows or pixels. One table holds the place of each window
# within a block, so the inner loop is flat however narrow the rows are.

from libc.stdint cimport int64_t, uint64_t, uintptr_t

from core.cells cimport INT32, UINT16, UINT8, read_cell, size_of
from core.job cimport CHANNEL, DEPTH, PLANE, WIDTH, Axis, Job, input_pixels, output_pixels
from core.operands cimport Operands
from core.schedule cimport Schedule, Task, Tiling
from core.tiles cimport Tile, allocate_from, cells_in, first_tile, most_rows, next_tile, tile_offset
from core.windows cimport Span, extent_of, outputs_over, overlap_of, start_of
from loops.backward.bands cimport store_band
from platform.compiler cimport prefetch, unlikely
from platform.interrupt cimport clear, count_work
from simd.vector cimport CELL_BYTES, CELL_TYPE, LANE_BYTES, LANE_TYPE, lane_t
from stages.masks cimport mask_entry
from stages.sink cimport converts_values

cdef enum:
    BLOCK_OUTPUTS = 512
    # A load may have to wait for the addresses of all earlier stores, so find several places
    # before storing to any.
    BATCH = 4


cdef struct Scatter:
    int64_t* tap_offsets  # per entry of a compact mask
    int64_t* origins  # per output of a block: where mask entry 0 points
    int level  # the dimension that blocks divide
    int64_t units, unit_outputs  # steps along it per block, and outputs per step
    int64_t outputs[5]
    int64_t cell_steps[5]
    lane_t* buffer
    # The sums of the band at hand. They are cleared just ahead of the scatter, to stay in cache.
    lane_t* sums
    int64_t cells, cleared
    const char* next_cleared  # prefetched during the scatter, by `clearing_rate` bytes per batch
    int64_t clearing_rate
    int64_t work  # since the last checkpoint


cdef inline bint sums_in_place(const Job* job, const Schedule* schedule) noexcept nogil:
    """Whether the loop can add straight into the target, and needs no buffer."""
    return CELL_TYPE == LANE_TYPE and not converts_values(job, schedule)


cdef inline int64_t offset_count(const Job* job) noexcept nogil:
    """Gives how many different entries a compact mask can hold, or 0 for a mask of indices."""
    if not job.compact_mask:
        return 0
    return 0x100 if job.mask_type == UINT8 else 0x10000


cdef void list_tap_offsets(const Job* job, int64_t* offsets) noexcept nogil:
    """Lists each tap's distance from its window's start.

    Entries that are no tap, such as "no winner", point far outside any band.
    """
    cdef const Axis* axes = &job.axes[0]
    cdef int64_t depth, height, width, row, number = 0
    for depth in range(axes[0].kernel):
        for height in range(axes[1].kernel):
            row = (depth * axes[0].dilation * axes[1].length + height * axes[1].dilation)
            for width in range(axes[2].kernel):
                offsets[number] = (row * axes[2].length + width * axes[2].dilation) * job.inner
                number += 1
    for number in range(number, offset_count(job)):
        offsets[number] = <int64_t>1 << 62


cdef uintptr_t allocate_scatter(
    const Job* job, const Schedule* schedule, Scatter* scatter, uintptr_t scratch
) noexcept nogil:
    """Places the loop's buffers from `scratch` on, and gives the address after them."""
    cdef int64_t cells = most_rows(&schedule.tiling) * schedule.tiling.chunk[WIDTH] * job.inner
    scatter.tap_offsets = <int64_t*>allocate_from(&scratch, offset_count(job) * sizeof(int64_t))
    scatter.origins = <int64_t*>allocate_from(&scratch, BLOCK_OUTPUTS * sizeof(int64_t))
    scatter.buffer = <lane_t*>allocate_from(
        &scratch, 0 if sums_in_place(job, schedule) else cells * LANE_BYTES
    )
    return scratch


cdef inline int64_t start_along(
    const Job* job, const Scatter* scatter, int dim, int64_t output
) noexcept nogil:
    """Gives one dimension's part of the place where a window starts."""
    if dim != PLANE and dim != CHANNEL:
        output = start_of(&job.axes[dim - DEPTH], output)
    return output * scatter.cell_steps[dim]


cdef inline int64_t origin_along(
    const Job* job, const Scatter* scatter, int dim, int64_t output
) noexcept nogil:
    """Gives one dimension's part of the place to which an output's mask entry 0 points."""
    if job.compact_mask or dim == PLANE or dim == CHANNEL:
        return start_along(job, scatter, dim, output)
    return 0


cdef void list_origins(const Job* job, const Tiling* tiling, Scatter* scatter) noexcept nogil:
    """Chooses the shape of a block of outputs, and lists each output's origin within such a block.
    """
    cdef int64_t count = 1, step = 1, output, at, origin
    cdef int dim
    cdef bint last
    for dim in range(CHANNEL, PLANE - 1, -1):
        scatter.cell_steps[dim] = step
        step *= tiling.extent[dim]
        scatter.outputs[dim] = tiling.extent[dim]
        if dim != PLANE and dim != CHANNEL:
            scatter.outputs[dim] = job.axes[dim - DEPTH].outputs
    scatter.origins[0] = 0
    for dim in range(CHANNEL, PLANE - 1, -1):
        scatter.level, scatter.unit_outputs = dim, count
        scatter.units = min(scatter.outputs[dim], BLOCK_OUTPUTS // count)
        last = (
            dim == PLANE or scatter.units < scatter.outputs[dim] or tiling.parts[dim] > 1
        )
        if last and dim != PLANE and dim != CHANNEL and job.axes[dim - DEPTH].adaptive:
            scatter.units = 1
        for output in range(scatter.units - 1, -1, -1):
            origin = origin_along(job, scatter, dim, output)
            if last:
                origin -= origin_along(job, scatter, dim, 0)
            for at in range(count):
                scatter.origins[output * count + at] = scatter.origins[at] + origin
        if last:
            return
        count *= scatter.units


cdef inline uint64_t place_of(
    const Scatter* scatter, const char* mask, int mask_type, bint compact, int64_t at,
    int64_t origin,
) noexcept nogil:
    """Gives the place in the band that output `at` of a block names.

    It may lie outside the band.
    """
    cdef int64_t entry = mask_entry(mask, mask_type, at)
    origin += scatter.origins[at]
    if compact:
        return origin + scatter.tap_offsets[entry]
    return origin + entry * scatter.cell_steps[WIDTH] if entry >= 0 else -1


cdef inline void add_at(
    const Scatter* scatter, uint64_t place, const char* dy, int64_t at
) noexcept nogil:
    """Adds one value of dy at a place, unless that belongs to another band."""
    if not unlikely(place >= <uint64_t>scatter.cells):
        scatter.sums[place] += <lane_t>read_cell(dy, CELL_TYPE, at)


cdef inline void scatter_block_as(
    const Scatter* shared, const char* dy, const char* mask, int mask_type, bint compact,
    int64_t count, int64_t origin,
) noexcept nogil:
    """Adds `count` values of dy into the band, for a literal type of mask."""
    cdef Scatter scatter = shared[0]
    cdef uint64_t places[BATCH]
    cdef int64_t at = 0
    cdef int number
    while at + BATCH <= count:
        prefetch(scatter.next_cleared)
        prefetch(scatter.next_cleared + 64)
        scatter.next_cleared += scatter.clearing_rate
        for number in range(BATCH):
            places[number] = place_of(&scatter, mask, mask_type, compact, at + number, origin)
        for number in range(BATCH):
            add_at(&scatter, places[number], dy, at + number)
        at += BATCH
    for at in range(at, count):
        add_at(&scatter, place_of(&scatter, mask, mask_type, compact, at, origin), dy, at)


cdef void scatter_block(
    const Job* job, const Operands* operands, const Scatter* scatter,
    int64_t first, int64_t count, int64_t origin,
) noexcept nogil:
    cdef const char* dy = operands.source + first * CELL_BYTES
    cdef const char* mask = operands.mask + first * size_of(job.mask_type)
    if job.compact_mask and job.mask_type == UINT8:
        scatter_block_as(scatter, dy, mask, UINT8, True, count, origin)
    elif job.compact_mask:
        scatter_block_as(scatter, dy, mask, UINT16, True, count, origin)
    elif job.mask_type == INT32:
        scatter_block_as(scatter, dy, mask, INT32, False, count, origin)
    else:
        scatter_block_as(scatter, dy, mask, job.mask_type, False, count, origin)


cdef inline void clear_up_to(Scatter* scatter, int64_t stop) noexcept nogil:
    """Sets the band's sums to 0, as far as `stop`."""
    stop = min(stop, scatter.cells)
    if stop > scatter.cleared:
        clear(scatter.sums + scatter.cleared, (stop - scatter.cleared) * LANE_BYTES)
        scatter.cleared = stop
    scatter.next_cleared = <const char*>(scatter.sums + scatter.cleared)


cdef void scatter_along(
    const Job* job, const Operands* operands, const Tile* band, Scatter* scatter,
    int dim, int64_t first, int64_t origin, int64_t reach,
) noexcept nogil:
    """Scatters the outputs over the band, recursing from `dim` to the dimension that blocks divide.

    The slower dimensions have added their parts to three sums. `first` is the first output's
    number, `origin` is the place of its mask entry 0, and `reach` is the place of its window's last
    row.
    """
    cdef int64_t output = band.begin[dim], stop = band.end[dim], extent = 1, units, last
    cdef Span over
    if dim != PLANE and dim != CHANNEL:
        over = outputs_over(&job.axes[dim - DEPTH], output, stop)
        output, stop = over.first, over.first + over.count
        extent = extent_of(&job.axes[dim - DEPTH])
    while output < stop:
        units = min(scatter.units, stop - output) if dim == scatter.level else 1
        last = reach + start_along(job, scatter, dim, output + units - 1)
        last += (extent - 1) * scatter.cell_steps[dim]
        if dim == scatter.level:
            clear_up_to(scatter, last + scatter.cell_steps[dim])
            count_work(&scatter.work, units * scatter.unit_outputs)
            scatter_block(
                job, operands, scatter,
                (first * scatter.outputs[dim] + output) * scatter.unit_outputs,
                units * scatter.unit_outputs, origin + origin_along(job, scatter, dim, output),
            )
        else:
            scatter_along(
                job, operands, band, scatter, dim + 1, first * scatter.outputs[dim] + output,
                origin + origin_along(job, scatter, dim, output), last,
            )
        output += units


cdef void start_scatter(const Job* job, const Tiling* tiling, Scatter* scatter) noexcept nogil:
    list_origins(job, tiling, scatter)
    scatter.work = 0
    scatter.clearing_rate = min(BATCH * LANE_BYTES * input_pixels(job) // output_pixels(job), 128)
    if job.compact_mask:
        list_tap_offsets(job, scatter.tap_offsets)


cdef void scatter_band(
    const Job* job, const Schedule* schedule, const Operands* operands, const Tile* band,
    Scatter* scatter,
) noexcept nogil:
    """Writes the gradient of one band."""
    cdef int64_t offset = tile_offset(&schedule.tiling, band)
    scatter.cells, scatter.cleared = cells_in(band), 0
    scatter.sums = (
        <lane_t*>operands.target + offset if sums_in_place(job, schedule) else scatter.buffer
    )
    scatter_along(job, operands, band, scatter, PLANE, 0, -offset, -offset)
    clear_up_to(scatter, scatter.cells)
    if not sums_in_place(job, schedule):
        store_band(job, schedule, operands, band, <char*>scatter.buffer, LANE_TYPE)


cdef void run_scatter(
    const Job* job, const Schedule* schedule, const Operands* operands, const Task* task
) noexcept nogil:
    cdef Tile band = first_tile(&schedule.tiling, task)
    cdef Scatter scatter
    allocate_scatter(job, schedule, &scatter, <uintptr_t>task.scratch)
    start_scatter(job, &schedule.tiling, &scatter)
    while band.left:
        scatter_band(job, schedule, operands, &band, &scatter)
        next_tile(&schedule.tiling, &band)


cdef inline int64_t windows_over_cell(const Job* job) noexcept nogil:
    """The most values of dy that one cell may get."""
    return overlap_of(&job.axes[0]) * overlap_of(&job.axes[1]) * overlap_of(&job.axes[2])


cdef int64_t plan_scatter "pp_plan_scatter"(const Job* job, Schedule* schedule) noexcept nogil:
    """The tiles are the bands that the unit has already cut."""
    cdef Scatter scatter
    schedule.run = run_scatter
    schedule.scratch_bytes = allocate_scatter(job, schedule, &scatter, 0)
    return windows_over_cell(job)
