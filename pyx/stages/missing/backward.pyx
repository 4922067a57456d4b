"""The stage around a backward loop, for missing cells and edge modes.

Each block is a box of real cells. Along each axis, those cells stand in the padded input in up to
three zones: the padding before, their own place, and the padding after. The gradient of each zone
comes from a job of its own, and is folded onto the block in float64.

With missing cells, an average's gradient is that of a sum, of dy over each window's divisor. The
missing cells then get 0, and cells with weights get so many times their share.
"""

from libc.stdint cimport INT64_MIN, int64_t, uintptr_t
from libc.string cimport memset

from core.cells cimport ABSENT, FLOAT64, INT64, size_of
from core.edges cimport Segment, cells_before, segment_at, tap_on
from core.job cimport (
    CHANNEL, DEPTH, MASK, PLANE, SOURCE, TARGET, WIDTH, Axis, Job, View, has_checked_mask,
    has_weightless_taps, input_pixels, weighs_taps,
)
from core.missing cimport blends_target, needs_missing_stage
from core.operands cimport NO_FAULT, NO_MEMORY, Operands, report_fault
from core.options cimport BlendOptions, plain_sum
from core.schedule cimport (
    Schedule, Task, allowed_for_parts, describe_part, inner_task, more_scratch, prepare_part,
)
from core.tiles cimport (
    Tile, allocate_from, cells_in, first_tile, next_tile, shrink_tiles, size_along,
)
from core.windows cimport Span, cells_under, outputs_over
from platform.interrupt cimport clear, count_work
from stages.block cimport BLOCK_BYTES, Block, block_of, cut_blocks, middle_block, position_in, widen
from stages.boxes cimport Operand, convert, load_box, operand_of, store_box
from stages.missing.loading cimport CELL_WEIGHTS, PRESENCE, is_real, load_cells, pad_job
from stages.missing.marking cimport replace_where
from stages.missing.weighing cimport weigh_cells

# From stages/missing/parts.pxi: Parts, found_missing, run, start_part, start_parts
# From stages/missing/divisors.pxi: list_divisors
# From stages/missing/spreading.pxi: spread_cells, spread_shares, start_spread_sum

include "stages/missing/parts.pxi"
include "stages/missing/divisors.pxi"
include "stages/missing/spreading.pxi"

cdef enum:
    ZONES = 27  # three along each axis
    OWN_ZONE = 13  # the one without padding

cdef struct Stage:
    const Job* job
    const Operands* operands
    Parts parts  # whose block is the current zone
    Tile kept  # the block, among the real cells
    Task zone_task
    int gradient_type
    # The buffers of a zone. `gradient` has an entry for each cell, and the rest for each output.
    char* gradient
    char* dy
    char* entries
    double* divisors
    char* spare
    double* spread  # see spreading.pxi


cdef Span zone_along(const Stage* stage, int dim, int number) noexcept nogil:
    """A range of the padded axis that holds a zone: 0 is before the cells, and 2 is after them."""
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
    """Makes one of the ZONES the parts' block. Gives False if no window reaches that zone."""
    cdef Block* zone = &stage.parts.block
    cdef const Axis* axis
    cdef Span places, outputs
    cdef int dim
    zone.kept = zone.cells = zone.outputs = stage.kept
    for dim in range(DEPTH, CHANNEL):
        axis, places = &stage.parts.padded.axes[dim - DEPTH], zone_along(stage, dim, number % 3)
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
    const Job* job, char* mask, const Tile* outputs, const Tile* cells
) noexcept nogil:
    """Turns float64 indices of real cells into int64 ones among `cells` of the padded plane.

    Gives the position of the first that names no cell of its window, or NO_FAULT.
    """
    cdef int64_t at, rest, output, index, scale, place, work = 0
    cdef double entry, limit = input_pixels(job)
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
            axis = &job.axes[dim - DEPTH]
            place = outputs.begin[dim] + output % size_along(outputs, dim)
            place = tap_on(axis, place, rest % axis.length)
            if place == INT64_MIN:
                return at
            index += (place + cells_before(job, dim - DEPTH) - cells.begin[dim]) * scale
            scale *= size_along(cells, dim)
            rest, output = rest // axis.length, output // size_along(outputs, dim)
        (<int64_t*>mask)[at] = index
        count_work(&work, 32)
    return NO_FAULT


cdef inline int dy_type(const Stage* stage) noexcept nogil:
    return FLOAT64 if needs_missing_stage(stage.job) else stage.gradient_type


cdef Job* start_gradient(Stage* stage) noexcept nogil:
    """Starts the part that turns the zone's dy into its gradient."""
    cdef const Job* job = stage.job
    if job.footprint != NULL:
        return start_spread_sum(&stage.parts, stage.spread, stage.gradient, stage.gradient_type)
    cdef Job* part = start_part(&stage.parts, job.operation, stage.gradient, stage.gradient_type)
    part.source_type = part.cell_type = dy_type(stage)
    part.mask_type = INT64 if has_checked_mask(job) else job.mask_type
    stage.parts.arrays.source, stage.parts.arrays.mask = stage.dy, stage.entries
    return part


cdef uintptr_t allocate_zone(Stage* stage, uintptr_t scratch) noexcept nogil:
    """Allocates the buffers of the current zone from `scratch`, and gives where they end."""
    cdef int64_t outputs = cells_in(&stage.parts.block.outputs)
    cdef int64_t cells = cells_in(&stage.parts.block.cells)
    stage.dy = <char*>allocate_from(&scratch, outputs * size_of(dy_type(stage)))
    stage.gradient = <char*>allocate_from(&scratch, cells * size_of(stage.gradient_type))
    stage.spare = <char*>allocate_from(&scratch, outputs * sizeof(double))
    if stage.job.mask_type != ABSENT:
        stage.entries = <char*>allocate_from(&scratch, outputs * sizeof(int64_t))
    if needs_missing_stage(stage.job):
        stage.parts.flags = <char*>allocate_from(&scratch, cells)
        stage.divisors = <double*>allocate_from(&scratch, outputs * sizeof(double))
    if stage.job.footprint != NULL or stage.job.weights_type != ABSENT:
        stage.parts.cells = <char*>allocate_from(&scratch, cells * sizeof(double))
    if stage.job.footprint != NULL:
        stage.spread = <double*>allocate_from(&scratch, spread_cells(&stage.parts) * sizeof(double))
    return scratch


cdef void load_mask(Stage* stage) noexcept nogil:
    cdef const Block* zone = &stage.parts.block
    cdef Operand mask = operand_of(stage.job, stage.operands, MASK)
    if has_checked_mask(stage.job):
        load_box(&mask, &zone.outputs, stage.entries, FLOAT64, stage.spare)
        locate_entries(stage.job, stage.entries, &zone.outputs, &zone.cells)
    else:
        load_box(&mask, &zone.outputs, stage.entries, mask.type, stage.spare)


cdef bint divide_by_divisors(Stage* stage) noexcept nogil:
    """Finds the zone's missing cells, and divides dy by each window's divisor unless a loop can.

    It gives whether it did that. A gap then passes on no gradient.
    """
    cdef Parts* parts = &stage.parts
    cdef const Job* job = stage.job
    cdef double* dy = <double*>stage.dy
    cdef const double* divisors = stage.divisors
    cdef double share
    cdef int64_t at
    parts.loader.loading, parts.loader.found = PRESENCE, 0
    load_cells(&parts.loader, &parts.block.cells, parts.flags)
    if job.footprint == NULL and job.weights_type == ABSENT and job.missing.min_count <= 1:
        if not (found_missing(parts) or has_weightless_taps(job)):
            return False
        if job.options.average.divisor and not weighs_taps(job):
            return False
    list_divisors(parts, stage.divisors, <double*>stage.spare)
    for at in range(cells_in(&parts.block.outputs)):
        share = dy[at] / divisors[at]
        dy[at] = share if divisors[at] != 0 else 0
    return True


cdef void apply_cell_weights(Stage* stage) noexcept nogil:
    """Multiplies the zone's float64 gradient by the weights, which are 0 at the missing cells."""
    cdef Parts* parts = &stage.parts
    parts.loader.loading = CELL_WEIGHTS
    load_cells(&parts.loader, &parts.block.cells, parts.cells)
    weigh_cells(
        <double*>parts.cells, False, parts.cells, FLOAT64, stage.gradient, FLOAT64,
        cells_in(&parts.block.cells), 1,
    )
    stage.gradient = parts.cells


cdef bint run_zone(Stage* stage) noexcept nogil:
    """Writes the gradient of the current zone's cells. Gives False if memory ran out."""
    cdef Parts* parts = &stage.parts
    cdef Operand dy = operand_of(stage.job, stage.operands, SOURCE)
    cdef char* scratch = more_scratch(&stage.zone_task, allocate_zone(stage, 0))
    if scratch == NULL:
        return False
    allocate_zone(stage, <uintptr_t>scratch)
    parts.fault = NO_FAULT
    load_box(&dy, &parts.block.outputs, stage.dy, dy_type(stage), stage.spare)
    if stage.job.mask_type != ABSENT:
        load_mask(stage)
    cdef bint divided = needs_missing_stage(stage.job) and divide_by_divisors(stage)
    if stage.job.footprint != NULL:
        spread_shares(parts, stage.spread, <double*>stage.dy)
    cdef Job* part = start_gradient(stage)
    if divided:
        part.options.average = plain_sum()
    run(parts)
    if stage.job.weights_type != ABSENT:
        apply_cell_weights(stage)
    elif found_missing(parts):
        replace_where(
            stage.gradient, stage.gradient_type, parts.flags, False, cells_in(&parts.block.cells), 0
        )
    return parts.fault != NO_MEMORY


cdef void fold(
    const Stage* stage, int dim, double* total, const double* gradient, int64_t* work
) noexcept nogil:
    """Adds each place of the zone to its cell. The pointers stand at this dimension's start."""
    cdef const Tile* cells = &stage.parts.block.cells
    cdef int64_t channels = size_along(cells, CHANNEL), total_pitch = channels, pitch = channels
    cdef int64_t before = 0 if dim == PLANE else cells_before(stage.job, dim - DEPTH)
    cdef int64_t place = stage.parts.block.kept.begin[dim], stop = stage.parts.block.kept.end[dim]
    cdef int64_t step, cell, at
    cdef Segment segment = Segment(place, stop - place, 1)
    cdef double scale = stage.job.options.blend.scale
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


cdef bint has_only_own_zone(Stage* stage) noexcept nogil:
    cdef int number
    for number in range(ZONES):
        if choose_zone(stage, number) != (number == OWN_ZONE):
            return False
    return True


cdef bint store_own_zone(Stage* stage, const Operand* target) noexcept nogil:
    """For a block that no padding repeats, so that there is nothing to add up."""
    cdef Tile cells
    stage.gradient_type = target.type
    choose_zone(stage, OWN_ZONE)
    if not run_zone(stage):
        return False
    is_real(stage.job, &stage.parts.block.cells, &cells)
    store_box(target, &stage.kept, stage.gradient, &cells)
    return True


cdef bint run_block(Stage* stage, const Task* task) noexcept nogil:
    """Writes the gradient of the kept cells. Gives False if memory ran out."""
    cdef BlendOptions blend = stage.job.options.blend
    cdef Operand target = operand_of(stage.job, stage.operands, TARGET)
    cdef int64_t at, count = cells_in(&stage.kept), work = 0
    cdef int number
    cdef bint is_final = not blends_target(stage.job) and stage.job.weights_type == ABSENT
    if is_final and has_only_own_zone(stage):
        return store_own_zone(stage, &target)
    cdef double* total = <double*>more_scratch(task, 2 * count * sizeof(double))
    if total == NULL:
        return False
    cdef char* spare = <char*>(total + count)
    if blend.keep == 0:
        clear(total, count * sizeof(double))
    else:
        load_box(&target, &stage.kept, <char*>total, FLOAT64, spare)
        for at in range(count):
            total[at] *= blend.keep
    stage.gradient_type = FLOAT64
    for number in range(ZONES):
        if choose_zone(stage, number):
            if not run_zone(stage):
                return False
            fold(stage, PLANE, total, <double*>stage.gradient, &work)
    convert(spare, target.type, <char*>total, FLOAT64, count)
    store_box(&target, &stage.kept, spare, &stage.kept)
    return True


cdef bint keep_real_cells(Stage* stage, const Block* block) noexcept nogil:
    """Sets `kept` to the real cells of a block, and gives whether there are any."""
    cdef int64_t before, length
    cdef int dim
    stage.kept = block.kept
    for dim in range(DEPTH, CHANNEL):
        before, length = cells_before(stage.job, dim - DEPTH), stage.job.axes[dim - DEPTH].length
        stage.kept.begin[dim] = min(max(block.kept.begin[dim] - before, 0), length)
        stage.kept.end[dim] = min(max(block.kept.end[dim] - before, 0), length)
    return cells_in(&stage.kept) > 0


cdef void run_blocks(
    const Job* job, const Schedule* schedule, const Operands* operands, const Task* task
) noexcept nogil:
    cdef Stage* stage = <Stage*>task.scratch
    cdef Task inner = inner_task(task, 2)
    cdef Tile tile = first_tile(&schedule.tiling, task)
    cdef Block block
    stage.job, stage.operands, stage.zone_task = job, operands, inner_task(task, 1)
    stage.parts.allowed = allowed_for_parts(schedule)
    pad_job(&stage.parts.padded, job)
    start_parts(&stage.parts, job, operands, &inner, <View*>(stage + 1))
    while tile.left:
        block = block_of(&stage.parts.padded, &schedule.tiling, &tile)
        if keep_real_cells(stage, &block) and not run_block(stage, task):
            report_fault(operands, NO_MEMORY)
            return
        next_tile(&schedule.tiling, &tile)


cdef void check_blocks(
    const Job* job, const Schedule* schedule, const Operands* operands, const Task* task
) noexcept nogil:
    cdef Operand mask = operand_of(job, operands, MASK)
    cdef Tile tile = first_tile(&schedule.tiling, task)
    cdef int64_t fault
    cdef char* entries
    while tile.left:
        entries = more_scratch(task, 16 * cells_in(&tile))
        if entries == NULL:
            report_fault(operands, NO_MEMORY)
            return
        load_box(&mask, &tile, entries, FLOAT64, entries + 8 * cells_in(&tile))
        fault = locate_entries(job, entries, &tile, &tile)
        if fault != NO_FAULT:
            report_fault(operands, position_in(&mask, &tile, fault))
        next_tile(&schedule.tiling, &tile)


cdef int64_t measure_blocks(const Job* job, Schedule* schedule) noexcept nogil:
    """Makes the schedule report a typical block's loop and memory. Gives -1 if it has no loop."""
    cdef Stage stage
    cdef Parts* parts = &stage.parts
    memset(&stage, 0, sizeof(stage))
    stage.job, stage.gradient_type = job, FLOAT64
    pad_job(&parts.padded, job)
    parts.block = middle_block(&parts.padded, &schedule.tiling)
    start_gradient(&stage)
    if not prepare_part(&parts.part, allowed_for_parts(schedule)):
        return -1
    schedule.more_bytes = (
        allocate_zone(&stage, 0) + 2 * cells_in(&parts.block.kept) * sizeof(double)
    )
    describe_part(schedule, &parts.part.schedule)
    return schedule.more_bytes


cdef bint take_job(const Job* job, Schedule* schedule) noexcept nogil:
    cdef Job padded
    pad_job(&padded, job)
    cut_blocks(&schedule.tiling, &padded, BLOCK_BYTES)
    schedule.run, schedule.scratch_bytes = run_blocks, sizeof(Stage) + sizeof(View)
    if has_checked_mask(job):
        schedule.check = check_blocks
    return shrink_tiles(job, schedule, measure_blocks)


include "core/choice/entry.pxi"
