# The gradients of RoI pooling and RoIAlign.
#
# A tile is one image, for one block of channels. It adds up its regions in the order of their
# boxes, so the result is the same on any number of threads, although boxes overlap.

from libc.stdint cimport int64_t, uintptr_t

from core.cells cimport FLOAT64
from core.job cimport HEIGHT, MASK, SOURCE, TARGET, WIDTH, Job, input_pixels, output_pixels
from core.operands cimport NO_MEMORY, Operands, report_fault
from core.operations cimport AVERAGE_BACKWARD
from core.regions cimport Interval, Region, Tap
from core.schedule cimport Schedule, Task, more_scratch, task_begin, task_end
from core.tiles cimport Tile, allocate_from, cells_in
from platform.interrupt cimport clear, count_work
from simd.vector cimport (
    LANES, LANE_BYTES, LANE_TYPE, i_all, i_and, i_below, i_ramp, lane_t, v_add, v_all, v_load_lanes,
    v_multiply, v_store_lanes, vec,
)
from stages.block cimport position_in
from stages.boxes cimport Operand, convert, load_box, operand_of, store_box

# From loops/regions/blocks.pxi: BLOCK_CHANNELS, VECTORS, Patch, bins_of, box_of, count_blocks,
#   like_outputs, outputs_of, patch_at
# From loops/regions/forward.pxi: area_of


cdef inline void spread_bin(
    const Patch* patch, const Tap* taps, Interval rows, Interval columns, const lane_t* dy
) noexcept nogil:
    """The lanes beyond a pixel's channels add 0 to the next pixel."""
    cdef int64_t row, column
    cdef lane_t* cells
    cdef vec shares[VECTORS]
    cdef vec weight
    cdef int part
    for row in range(rows.first, rows.stop):
        weight = v_all(<lane_t>taps[row].weight)
        for part in range(VECTORS):
            shares[part] = i_and(
                v_multiply(v_load_lanes(dy + part * LANES), weight),
                i_below(i_ramp(), i_all(patch.channels - part * LANES)),
            )
        for column in range(columns.first, columns.stop):
            cells = patch.cells + taps[row].cell * patch.pitch + taps[column].cell * patch.channels
            weight = v_all(<lane_t>taps[column].weight)
            for part in range(VECTORS):
                v_store_lanes(
                    cells + part * LANES,
                    v_add(v_load_lanes(cells + part * LANES), v_multiply(weight, shares[part])),
                )


cdef void spread_region(
    const Job* job, Patch patch, const Region* region, const lane_t* dy
) noexcept nogil:
    cdef const Interval* rows = bins_of(job, region)
    cdef const Interval* columns = rows + job.axes[1].outputs
    cdef int64_t row, column
    for row in range(job.axes[1].outputs):
        for column in range(job.axes[2].outputs):
            spread_bin(&patch, job.regions.taps, rows[row], columns[column], dy)
            dy += patch.channels


cdef int64_t add_to_winners(
    const Job* job, Patch patch, const lane_t* dy, const double* entries
) noexcept nogil:
    """Gives the position of the first entry that is neither -1 nor an index of the image, or -1."""
    cdef int64_t _pixel, channel, at = 0, index
    cdef double entry, limit = input_pixels(job)
    for _pixel in range(output_pixels(job)):
        for channel in range(patch.channels):
            entry = entries[at]
            index = <int64_t>entry if 0 <= entry < limit else -1
            if index != entry:
                return at
            if index >= 0:
                patch.cells[index * patch.channels + channel] += dy[at]
            at += 1
    return -1


cdef void add_regions(
    const Job* job, const Operands* operands, const Task* task, Patch patch, int64_t image,
    int64_t block,
) noexcept nogil:
    cdef Operand source = like_outputs(job, operands, SOURCE)
    cdef Operand mask = like_outputs(job, operands, MASK)
    cdef uintptr_t scratch = <uintptr_t>task.scratch
    cdef int64_t plane_size = (output_pixels(job) + 1) * BLOCK_CHANNELS * sizeof(double)
    cdef char* dy = <char*>allocate_from(&scratch, plane_size)
    cdef char* entries = <char*>allocate_from(&scratch, plane_size)
    cdef const Region* region
    cdef int64_t number, stray, work = 0
    cdef Tile outputs
    for number in range(job.regions.image_starts[image], job.regions.image_starts[image + 1]):
        region = job.regions.regions + number
        outputs = outputs_of(job, region, block)
        load_box(&source, &outputs, dy, LANE_TYPE, <char*>scratch)
        if job.operation == AVERAGE_BACKWARD:
            spread_region(job, patch, region, <lane_t*>dy)
        else:
            load_box(&mask, &outputs, entries, FLOAT64, <char*>scratch)
            stray = add_to_winners(job, patch, <lane_t*>dy, <double*>entries)
            if stray >= 0:
                report_fault(operands, position_in(&mask, &outputs, stray))
        count_work(&work, area_of(region) + cells_in(&outputs))


cdef void run_backward(
    const Job* job, const Schedule* schedule, const Operands* operands, const Task* task
) noexcept nogil:
    cdef Operand target = operand_of(job, operands, TARGET)
    cdef int64_t tile, image, block, size, tiles = schedule.tiling.count
    cdef char* cells
    cdef Tile box
    for tile in range(task_begin(task, tiles), task_end(task, tiles)):
        image, block = tile // count_blocks(job), tile % count_blocks(job)
        box = box_of(image, block, job)
        box.begin[HEIGHT], box.end[HEIGHT] = 0, job.axes[1].length
        box.begin[WIDTH], box.end[WIDTH] = 0, job.axes[2].length
        size = (cells_in(&box) + BLOCK_CHANNELS) * LANE_BYTES
        cells = more_scratch(task, size if target.type == LANE_TYPE else 2 * size)
        if cells == NULL:
            report_fault(operands, NO_MEMORY)
            return
        clear(cells, size)
        add_regions(job, operands, task, patch_at(&box, cells), image, block)
        if target.type != LANE_TYPE:
            convert(cells + size, target.type, cells, LANE_TYPE, cells_in(&box))
            cells += size
        store_box(&target, &box, cells, &box)
