"""The stage around a backward loop, for missing cells and edge modes.

Each block is a box of real cells. Along each axis, those cells stand in the padded input in up to
three zones: the padding before, their own place, and the padding after. The gradient of each zone
comes from a job of its own, and is folded onto the block in float64.
"""

from libc.stdint cimport INT64_MIN, int64_t, uintptr_t
from libc.string cimport memset

from core.cells cimport ABSENT, FLOAT32, FLOAT64, INT64, size_of
from core.edges cimport Segment, cells_before, segment_at, tap_on
from core.job cimport (
    CHANNEL, DEPTH, MASK, NO_FAULT, NO_MEMORY, PLANE, SOURCE, TARGET, WIDTH, X, Axis, Buffers, Job,
    Task, View, has_checked_mask, input_pixels, more_scratch, prepare_part, report_fault, run_part,
)
from core.missing cimport needs_screening
from core.operations cimport AVERAGE_BACKWARD
from core.tiles cimport Tile, carve, cells_in, first_tile, next_tile, size_along
from core.windows cimport Span, cells_under, outputs_over
from platform.interrupt cimport clear, count_work
from stages.block cimport (
    BLOCK_BYTES, Block, block_of, cut_blocks, middle_block, narrow_job, position_in, widen,
)
from stages.boxes cimport Operand, convert, load_box, operand_of, store_box
from stages.missing.loading cimport MARKS, Loader, drop_missing, load_cells, pad_job, start_loader

cdef struct Stage:
    const Job* job
    const Buffers* buffers
    Job padded, part
    Loader loader
    Tile kept  # the block, among the real cells
    Block zone
    Task zone_task, deeper
    int type  # that gradients are computed in
    char* gradient  # of the zone's cells


cdef inline bint marks_cells(const Job* job) noexcept nogil:
    return job.operation == AVERAGE_BACKWARD and (needs_screening(job) or job.options.omit_nan)


cdef Span zone_along(const Stage* stage, int dim, int number) noexcept nogil:
    """The places in the padded axis that hold all those of the zone."""
    cdef const Axis* axis = &stage.job.axes[dim - DEPTH]
    cdef int64_t begin = stage.kept.begin[dim], end = stage.kept.end[dim]
    cdef int64_t before = cells_before(stage.job, dim - DEPTH), first = 0, stop = 0, low, high
    cdef int64_t place = -before if number == 0 else axis.length
    cdef int64_t last = 0 if number == 0 else axis.length + axis.after
    cdef Segment segment
    if number == 1:
        return Span(begin + before, end - begin, 0, 0)
    while axis.pad_mode and place < last:
        segment = segment_at(axis, place, last)
        low, high = 0, segment.length * (begin <= segment.cell < end)
        if segment.direction > 0:
            low, high = max(begin - segment.cell, 0), min(end - segment.cell, segment.length)
        elif segment.direction < 0:
            low = max(segment.cell - end + 1, 0)
            high = min(segment.cell - begin + 1, segment.length)
        if low < high:
            first, stop = first if first < stop else place + low, place + high
        place += segment.length
    return Span(first + before, stop - first, 0, 0)


cdef bint choose_zone(Stage* stage, int number) noexcept nogil:
    """One of 27. Gives False if no window reaches it."""
    cdef Block* zone = &stage.zone
    cdef const Axis* axis
    cdef Span places, outputs
    cdef int dim
    zone.kept = zone.cells = zone.outputs = stage.kept
    for dim in range(DEPTH, CHANNEL):
        axis, places = &stage.padded.axes[dim - DEPTH], zone_along(stage, dim, number % 3)
        outputs = outputs_over(axis, places.first, places.first + places.count)
        if not (places.count and outputs.count):
            return False
        zone.kept.begin[dim] = zone.cells.begin[dim] = places.first
        zone.kept.end[dim] = zone.cells.end[dim] = places.first + places.count
        zone.outputs.begin[dim] = outputs.first
        zone.outputs.end[dim] = outputs.first + outputs.count
        widen(&zone.cells, dim, cells_under(axis, outputs.first, zone.outputs.end[dim]))
        number //= 3
    return True


cdef int64_t locate_entries(
    const Stage* stage, char* mask, const Tile* outputs, const Tile* cells
) noexcept nogil:
    """Turns float64 indices of real cells into int64 ones among `cells` of the padded plane.

    Gives the position of the first that names no cell of its window, or NO_FAULT.
    """
    cdef int64_t at, rest, output, index, scale, place, work = 0
    cdef double entry, limit = input_pixels(stage.job)
    cdef const Axis* axis
    cdef int dim
    for at in range(cells_in(outputs)):
        entry, output, index, scale = (<double*>mask)[at], at // size_along(outputs, CHANNEL), 0, 1
        if entry == -1:
            (<int64_t*>mask)[at] = -1
            continue
        if not (0 <= entry < limit and <int64_t>entry == entry):
            return at
        rest = <int64_t>entry
        for dim in range(WIDTH, PLANE, -1):
            axis = &stage.job.axes[dim - DEPTH]
            place = outputs.begin[dim] + output % size_along(outputs, dim)
            place = tap_on(axis, place, rest % axis.length)
            if place == INT64_MIN:
                return at
            index += (place + cells_before(stage.job, dim - DEPTH) - cells.begin[dim]) * scale
            scale *= size_along(cells, dim)
            rest, output = rest // axis.length, output // size_along(outputs, dim)
        (<int64_t*>mask)[at] = index
        count_work(&work, 32)
    return NO_FAULT


cdef bint start_part(Stage* stage) noexcept nogil:
    cdef const Job* job = stage.job
    cdef Job* part = &stage.part
    narrow_job(part, &stage.padded, &stage.zone)
    drop_missing(part)
    part.source_type = part.cell_type = part.target_type = stage.type
    part.options.keep, part.options.scale = 0, 1
    part.mask_type = INT64 if has_checked_mask(job) else job.mask_type
    part.x_type = FLOAT32 if marks_cells(&stage.padded) else ABSENT
    if part.x_type != ABSENT:
        part.options.omit_nan, part.options.missing.min_count = True, job.options.missing.min_count
    return prepare_part(part)


cdef uintptr_t carve_zone(Stage* stage, Buffers* arrays, uintptr_t scratch) noexcept nogil:
    """y stands for the spare room of a load."""
    cdef int64_t outputs = cells_in(&stage.zone.outputs), cells = cells_in(&stage.zone.cells)
    arrays.source = <char*>carve(&scratch, outputs * size_of(stage.type))
    arrays.target = <char*>carve(&scratch, cells * size_of(stage.type))
    arrays.mask = <char*>carve(&scratch, outputs * 8 * (stage.job.mask_type != ABSENT))
    arrays.x = <char*>carve(&scratch, cells * sizeof(float) * marks_cells(&stage.padded))
    arrays.y = <char*>carve(&scratch, outputs * 8)
    return scratch


cdef bint run_zone(Stage* stage) noexcept nogil:
    """Gives False if memory ran out."""
    cdef const Job* job = stage.job
    cdef const Tile* outputs = &stage.zone.outputs
    cdef Operand operand = operand_of(job, stage.buffers, SOURCE)
    cdef Buffers arrays = stage.buffers[0]
    cdef char* scratch = more_scratch(&stage.zone_task, carve_zone(stage, &arrays, 0))
    if scratch == NULL or not start_part(stage):
        return False
    carve_zone(stage, &arrays, <uintptr_t>scratch)
    stage.gradient = arrays.target
    load_box(&operand, outputs, <char*>arrays.source, stage.type, <char*>arrays.y)
    if job.mask_type != ABSENT:
        operand = operand_of(job, stage.buffers, MASK)
        load_box(
            &operand, outputs, arrays.mask, FLOAT64 if has_checked_mask(job) else job.mask_type,
            <char*>arrays.y,
        )
    if has_checked_mask(job):
        locate_entries(stage, arrays.mask, outputs, &stage.zone.cells)
    if stage.part.x_type != ABSENT:
        load_cells(&stage.loader, &stage.zone.cells, <char*>arrays.x)
    return run_part(&stage.part, &arrays, &stage.deeper, False)


cdef void fold(
    const Stage* stage, int dim, double* total, const double* gradient, int64_t* work
) noexcept nogil:
    """Adds each place of the zone to its cell. The pointers stand at this dimension's start."""
    cdef const Tile* cells = &stage.zone.cells
    cdef int64_t channels = size_along(cells, CHANNEL), total_pitch = channels, pitch = channels
    cdef int64_t before = 0 if dim == PLANE else cells_before(stage.job, dim - DEPTH)
    cdef int64_t place = stage.zone.kept.begin[dim], stop = stage.zone.kept.end[dim], step, cell, at
    cdef Segment segment = Segment(place, stop - place, 1)
    cdef double scale = stage.job.options.scale
    cdef double* sums
    cdef const double* terms
    cdef int later
    for later in range(dim + 1, CHANNEL):
        total_pitch *= size_along(&stage.kept, later)
        pitch *= size_along(cells, later)
    while place < stop:
        if dim != PLANE:
            segment = segment_at(&stage.job.axes[dim - DEPTH], place - before, stop - before)
        for step in range(segment.length):
            cell = segment.cell + step * segment.direction
            if stage.kept.begin[dim] <= cell < stage.kept.end[dim]:
                sums = total + (cell - stage.kept.begin[dim]) * total_pitch
                terms = gradient + (place + step - cells.begin[dim]) * pitch
                if dim < WIDTH:
                    fold(stage, dim + 1, sums, terms, work)
                for at in range(channels if dim == WIDTH else 0):
                    sums[at] += scale * terms[at]
        place += segment.length
        count_work(work, segment.length * channels)


cdef bint run_block(Stage* stage, const Task* task) noexcept nogil:
    cdef const Job* job = stage.job
    cdef Operand target = operand_of(job, stage.buffers, TARGET)
    cdef int64_t at, count = cells_in(&stage.kept), work = 0
    cdef bint folds = job.options.keep != 0 or job.options.scale != 1
    cdef int number
    for number in range(27):
        folds = folds or choose_zone(stage, number) != (number == 13)
    stage.type = FLOAT64 if folds else job.target_type
    if not folds:
        choose_zone(stage, 13)
        if not run_zone(stage):
            return False
        for number in range(DEPTH, CHANNEL):
            stage.zone.cells.begin[number] -= cells_before(job, number - DEPTH)
            stage.zone.cells.end[number] -= cells_before(job, number - DEPTH)
        store_box(&target, &stage.kept, stage.gradient, &stage.zone.cells)
        return True
    cdef double* total = <double*>more_scratch(task, 2 * count * sizeof(double))
    if total == NULL:
        return False
    if job.options.keep == 0:
        clear(total, count * sizeof(double))
    else:
        load_box(&target, &stage.kept, <char*>total, FLOAT64, <char*>(total + count))
        for at in range(count):
            total[at] *= job.options.keep
    for number in range(27):
        if choose_zone(stage, number):
            if not run_zone(stage):
                return False
            fold(stage, PLANE, total, <double*>stage.gradient, &work)
    convert(<char*>(total + count), target.type, <char*>total, FLOAT64, count)
    store_box(&target, &stage.kept, <char*>(total + count), &stage.kept)
    return True


cdef bint keep_real_cells(Stage* stage, const Block* block) noexcept nogil:
    """Gives whether the block has any."""
    cdef int64_t before, length
    cdef int dim
    stage.kept = block.kept
    for dim in range(DEPTH, CHANNEL):
        before, length = cells_before(stage.job, dim - DEPTH), stage.job.axes[dim - DEPTH].length
        stage.kept.begin[dim] = min(max(block.kept.begin[dim] - before, 0), length)
        stage.kept.end[dim] = min(max(block.kept.end[dim] - before, 0), length)
    return cells_in(&stage.kept) > 0


cdef void run_blocks(const Job* job, const Buffers* buffers, const Task* task) noexcept nogil:
    cdef Stage* stage = <Stage*>task.scratch
    cdef Task loading = Task(0, 1, NULL, task.more + 1)
    cdef Tile tile = first_tile(&job.tiling, task)
    cdef Block block
    stage.job, stage.buffers = job, buffers
    stage.zone_task, stage.deeper = Task(0, 1, NULL, task.more + 2), Task(0, 1, NULL, task.more + 3)
    pad_job(&stage.padded, job)
    start_loader(&stage.loader, job, buffers, X, &loading, <View*>(stage + 1))
    stage.loader.loading = MARKS
    while tile.left:
        block = block_of(&stage.padded, &tile)
        if keep_real_cells(stage, &block) and not run_block(stage, task):
            report_fault(buffers, NO_MEMORY)
            return
        next_tile(&job.tiling, &tile)


cdef void check_blocks(const Job* job, const Buffers* buffers, const Task* task) noexcept nogil:
    cdef Stage* stage = <Stage*>task.scratch
    cdef Operand mask = operand_of(job, buffers, MASK)
    cdef Tile tile = first_tile(&job.tiling, task)
    cdef int64_t fault
    cdef char* entries
    stage.job = job
    while tile.left:
        entries = more_scratch(task, 16 * cells_in(&tile))
        if entries == NULL:
            report_fault(buffers, NO_MEMORY)
            return
        load_box(&mask, &tile, entries, FLOAT64, entries + 8 * cells_in(&tile))
        fault = locate_entries(stage, entries, &tile, &tile)
        if fault != NO_FAULT:
            report_fault(buffers, position_in(&mask, &tile, fault))
        next_tile(&job.tiling, &tile)


cdef public bint pp_variant(void* opaque) noexcept nogil:
    cdef Job* job = <Job*>opaque
    cdef Buffers arrays
    cdef Stage stage
    stage.job, stage.type = job, FLOAT64
    pad_job(&stage.padded, job)
    cut_blocks(&stage.padded, BLOCK_BYTES)
    stage.zone = middle_block(&stage.padded)
    if not start_part(&stage):
        return False
    job.tiling, job.run, job.check = stage.padded.tiling, run_blocks, NULL
    if has_checked_mask(job):
        job.check = check_blocks
    memset(job.earlier, 0, sizeof(job.earlier))
    job.scratch_bytes, job.shared_bytes = sizeof(Stage) + sizeof(View), 0
    job.loop, job.instruction_set = stage.part.loop, stage.part.instruction_set
    job.more_bytes = carve_zone(&stage, &arrays, 0) + 16 * cells_in(&stage.zone.kept)
    job.more_bytes += stage.part.scratch_bytes + stage.part.shared_bytes + stage.part.more_bytes
    return True
