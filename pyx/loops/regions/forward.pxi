# RoI pooling and RoIAlign. A tile is some of the regions of one image, for one block of channels.

from libc.stdint cimport int64_t, uintptr_t

from core.cells cimport ABSENT, lowest_finite, size_of
from core.job cimport CHANNEL, HEIGHT, MASK, SOURCE, TARGET, WIDTH, Job, output_pixels
from core.operands cimport NO_MEMORY, Operands, report_fault
from core.operations cimport AVERAGE
from core.regions cimport Interval, Region, Tap
from core.schedule cimport Schedule, Task, more_scratch, task_begin, task_end
from core.tiles cimport Tile, allocate_from, cells_in, size_along
from platform.compiler cimport prefetch
from platform.interrupt cimport count_work
from simd.vector cimport (
    INTEGER_TYPE, LANES, LANE_BYTES, LANE_TYPE, i_all, i_not, i_or, integer_t, lane_t, v_above,
    v_add, v_all, v_at_least, v_is_nan, v_load_lanes, v_lowest, v_max, v_multiply, v_select,
    v_store_lanes, vec,
)
from stages.boxes cimport Operand, convert, corner_of, load_box, operand_of, store_box, stride_along

# From loops/regions/blocks.pxi: BLOCK_CHANNELS, VECTORS, Patch, bins_of, box_of, count_blocks,
#   like_outputs, origin_of, outputs_of, patch_at

cdef enum:
    LEAST_TILES = 12  # if there are fewer images and blocks, their regions are divided


cdef inline void average_bin(
    const Patch* patch, const Tap* taps, Interval rows, Interval columns, lane_t* target,
    int vectors,
) noexcept nogil:
    cdef const lane_t* first = patch.cells + origin_of(patch)
    cdef const lane_t* cells
    cdef int64_t row, column
    cdef vec totals[VECTORS]
    cdef vec across[VECTORS]
    cdef vec weight
    cdef int part
    for part in range(vectors):
        totals[part] = v_all(0)
    for row in range(rows.first, rows.stop):
        for part in range(vectors):
            across[part] = v_all(0)
        for column in range(columns.first, columns.stop):
            cells = first + taps[row].cell * patch.pitch + taps[column].cell * patch.channels
            weight = v_all(<lane_t>taps[column].weight)
            for part in range(vectors):
                across[part] = v_add(
                    across[part], v_multiply(weight, v_load_lanes(cells + part * LANES))
                )
        weight = v_all(<lane_t>taps[row].weight)
        for part in range(vectors):
            totals[part] = v_add(totals[part], v_multiply(weight, across[part]))
    for part in range(vectors):
        v_store_lanes(target + part * LANES, totals[part])


cdef inline void maximise_bin(
    const Job* job, const Patch* patch, Interval rows, Interval columns, lane_t* target,
    integer_t* entries, bint has_mask, bint spreads_nan,
) noexcept nogil:
    """The first cell wins a tie. The legacy rule starts from the lowest finite value, and no NaN
    beats that.
    """
    cdef const lane_t* first = patch.cells + origin_of(patch)
    cdef int64_t row, column, width = job.axes[2].length
    cdef bint is_empty = rows.first >= rows.stop or columns.first >= columns.stop
    cdef vec best[VECTORS]
    cdef vec winners[VECTORS]
    cdef vec cells, wins
    cdef int part
    for part in range(VECTORS):
        best[part], winners[part] = v_lowest(), i_all(-1)
        if is_empty or job.options.extremum.fill_lowest:
            best[part] = v_all(0 if is_empty else <lane_t>lowest_finite(job.target_type))
        else:
            winners[part] = i_all(rows.first * width + columns.first)
    for row in range(rows.first, rows.stop):
        for column in range(columns.first, columns.stop):
            for part in range(VECTORS):
                cells = v_load_lanes(
                    first + row * patch.pitch + column * patch.channels + part * LANES
                )
                wins = v_above(cells, best[part])
                if spreads_nan:
                    wins = i_not(i_or(v_at_least(best[part], cells), v_is_nan(best[part])))
                    best[part] = v_select(wins, cells, best[part])
                else:
                    best[part] = v_max(cells, best[part])
                if has_mask:
                    winners[part] = v_select(wins, i_all(row * width + column), winners[part])
    for part in range(VECTORS):
        v_store_lanes(target + part * LANES, best[part])
        if has_mask:
            v_store_lanes(entries + part * LANES, winners[part])


cdef void pool_region(
    const Job* job, const Patch* patch, const Region* region, lane_t* values, integer_t* entries,
    bint spreads_nan, const char* later, int64_t step,
) noexcept nogil:
    """Meanwhile it fetches the memory of its results, which moves on by `step` for each bin."""
    cdef const Interval* rows = bins_of(job, region)
    cdef const Interval* columns = rows + job.axes[1].outputs
    cdef int64_t row, column
    for row in range(job.axes[1].outputs):
        for column in range(job.axes[2].outputs):
            prefetch(later)
            prefetch(later + 64)
            later += step
            if job.operation == AVERAGE and patch.channels <= LANES:
                average_bin(patch, job.regions.taps, rows[row], columns[column], values, 1)
            elif job.operation == AVERAGE:
                average_bin(patch, job.regions.taps, rows[row], columns[column], values, VECTORS)
            elif spreads_nan:
                maximise_bin(job, patch, rows[row], columns[column], values, entries, True, True)
            elif job.mask_type != ABSENT:
                maximise_bin(job, patch, rows[row], columns[column], values, entries, True, False)
            else:
                maximise_bin(job, patch, rows[row], columns[column], values, entries, False, False)
            values, entries = values + patch.channels, entries + patch.channels


cdef bint has_nan(const lane_t* cells, int64_t count) noexcept nogil:
    """It overwrites a vector's worth after the cells."""
    cdef vec found = i_all(0)
    cdef int64_t at = 0
    v_store_lanes(<lane_t*>cells + count, found)
    while at < count:
        found, at = i_or(found, v_is_nan(v_load_lanes(cells + at))), at + LANES
    for at in range(LANES):
        if (<integer_t*>&found)[at]:
            return True
    return False


cdef void store_plane(
    const Job* job, const Operands* operands, int role, const Tile* box, const void* lanes,
    int type, char* spare,
) noexcept nogil:
    cdef Operand operand = like_outputs(job, operands, role)
    if operand.type != type:
        convert(spare, operand.type, <const char*>lanes, type, cells_in(box))
        lanes = spare
    store_box(&operand, box, <const char*>lanes, box)


cdef bint pool_regions(
    const Job* job, const Operands* operands, const Task* task, const Tile* box, int64_t block,
    const Region* regions, int64_t count,
) noexcept nogil:
    """Loads a box of an image, and pools some regions in it. Gives False without memory."""
    cdef Operand source = operand_of(job, operands, SOURCE)
    cdef int64_t size = (cells_in(box) + BLOCK_CHANNELS) * LANE_BYTES, number, work = 0
    cdef char* cells = more_scratch(task, size if source.type == LANE_TYPE else 2 * size)
    if cells == NULL:
        return False
    cdef Patch patch = patch_at(box, cells)
    cdef uintptr_t scratch = <uintptr_t>task.scratch
    cdef int64_t plane_size = (output_pixels(job) + 1) * BLOCK_CHANNELS * sizeof(double)
    cdef lane_t* values = <lane_t*>allocate_from(&scratch, plane_size)
    cdef integer_t* entries = <integer_t*>allocate_from(&scratch, plane_size)
    cdef Operand target = like_outputs(job, operands, TARGET)
    cdef int64_t step = max(stride_along(&target, WIDTH), patch.channels * size_of(target.type))
    cdef Tile outputs
    if cells_in(box):
        load_box(&source, box, cells, LANE_TYPE, cells + size)
    cdef bint spreads_nan = job.operation != AVERAGE and not job.options.extremum.fill_lowest
    spreads_nan = spreads_nan and has_nan(patch.cells, cells_in(box))
    for number in range(count):
        outputs = outputs_of(job, &regions[number], block)
        pool_region(
            job, &patch, &regions[number], values, entries, spreads_nan,
            corner_of(&target, &outputs), step,
        )
        store_plane(job, operands, TARGET, &outputs, values, LANE_TYPE, <char*>scratch)
        if job.mask_type != ABSENT:
            store_plane(job, operands, MASK, &outputs, entries, INTEGER_TYPE, <char*>scratch)
        count_work(&work, area_of(&regions[number]) + output_pixels(job))
    return True


cdef inline int64_t area_of(const Region* region) noexcept nogil:
    cdef int64_t rows = region.hull[0].stop - region.hull[0].first
    return rows * (region.hull[1].stop - region.hull[1].first)


cdef Tile hull_of(Tile box, const Region* regions, int64_t count) noexcept nogil:
    """Gives `box` the rows and the columns that some regions read."""
    cdef int64_t number
    cdef int dim
    for dim in range(HEIGHT, WIDTH + 1):
        box.begin[dim] = box.end[dim] = regions[0].hull[dim - HEIGHT].first
        for number in range(count):
            box.begin[dim] = min(box.begin[dim], regions[number].hull[dim - HEIGHT].first)
            box.end[dim] = max(box.end[dim], regions[number].hull[dim - HEIGHT].stop)
    return box


cdef bint pool_tile(
    const Job* job, const Operands* operands, const Task* task, int64_t image, int64_t block,
    const Region* regions, int64_t count,
) noexcept nogil:
    """Loads the cells under all the regions at once, unless that is more than each one's own."""
    cdef Tile box = hull_of(box_of(image, block, job), regions, count)
    cdef int64_t number, area = 0
    for number in range(count):
        area += area_of(&regions[number])
    if area * size_along(&box, CHANNEL) >= cells_in(&box):
        return pool_regions(job, operands, task, &box, block, regions, count)
    for number in range(count):
        box = hull_of(box, &regions[number], 1)
        if not pool_regions(job, operands, task, &box, block, &regions[number], 1):
            return False
    return True


cdef inline int64_t parts_per_image(const Job* job) noexcept nogil:
    return (LEAST_TILES - 1) // (job.outer * count_blocks(job)) + 1


cdef void run_forward(
    const Job* job, const Schedule* schedule, const Operands* operands, const Task* task
) noexcept nogil:
    """A task joins those of its tiles that have the same image and block."""
    cdef int64_t parts = parts_per_image(job), tile = task_begin(task, schedule.tiling.count)
    cdef int64_t end = task_end(task, schedule.tiling.count)
    cdef int64_t image, block, taken, first, stop, count
    while tile < end:
        image, block = tile // parts // count_blocks(job), tile // parts % count_blocks(job)
        taken = min(parts - tile % parts, end - tile)
        count = job.regions.image_starts[image + 1] - job.regions.image_starts[image]
        first, stop = count * (tile % parts) // parts, count * (tile % parts + taken) // parts
        if first < stop and not pool_tile(
            job, operands, task, image, block,
            job.regions.regions + job.regions.image_starts[image] + first, stop - first,
        ):
            report_fault(operands, NO_MEMORY)
            return
        tile += taken
