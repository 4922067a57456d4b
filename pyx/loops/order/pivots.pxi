# Quantiles of large windows in a plane, after Weiss, "Fast Isotropic Median Filtering" (2025).
#
# A tile's cells are sorted once, and their ranks are taken in groups of 64. Each column of windows
# has a pivot, which is such a group, and a count of its window's cells that rank below that group.
# As the windows move down, vector comparisons update the counts of all columns at once. A window's
# quantile is then found from its pivot on, by testing which cells of a group lie in the window.
#
# On most data the quantile lies a group or two from the last. Data can be made so that it does not,
# and then the block goes to the next best loop, as soon as that would have been quicker.

from libc.stdint cimport (
    INT64_MAX, INT64_MIN, int16_t, int32_t, int64_t, uint16_t, uint32_t, uint64_t, uint8_t,
    uintptr_t,
)
from libc.string cimport memset

from core.job cimport Axis, Job, real_taps
from core.operands cimport NO_MEMORY, Operands, report_fault
from core.schedule cimport Plan, Schedule, Task, run_part
from core.taps cimport Footprint, TapRun
from core.tiles cimport allocate_from
from core.windows cimport ceil_div
from loops.order.keys cimport Keying, cell_offset, key_of, keying_for, prepare_other_loop, rank_at
from loops.order.limits cimport RANKS_PER_GROUP, pivot_tile_cells, pivot_tile_outputs
from loops.order.sorting cimport (
    SORT_COUNTERS, bit_length, sort_entries, sort_indices, trailing_zeros,
)
from loops.order.taps cimport list_taps, most_moved_taps
from platform.interrupt cimport count_work
from simd.vector cimport LANE_BYTES, integer_t

# From loops/order/sorted_plane.pxi: Offsets

cdef extern from "loops/order/pivots.h" nogil:
    enum:
        TABLE_ROWS "PP_TABLE_ROWS"
        BOX "PP_BOX"
        ROUND "PP_ROUND"
        RUNS "PP_RUNS"
        FLAGS "PP_FLAGS"
    ctypedef struct Group "pp_group":
        uint16_t columns[64]
        uint16_t rows[64]
    ctypedef struct Shape "pp_shape":
        int kind
        int64_t width, height
        uint16_t least_square, squares
        const uint8_t* flags
        const uint16_t* firsts
        const uint16_t* lengths
    void count_below "pp_count_below"(
        int32_t* counts, const int16_t* pivots, int64_t columns, const int16_t* groups,
        const int64_t* offsets, int64_t cells, int sign,
    )
    uint64_t members_of "pp_members_of"(
        const Group* group, const Shape* shape, int64_t column, int64_t row
    )
    uint64_t without_lowest "pp_without_lowest"(uint64_t bits, int64_t count)
    int count_bits "__builtin_popcountll"(uint64_t bits)

cdef enum:
    SLACK_COLUMNS = 64  # that count_below may read and write past a row
    NOWHERE = 0x4000  # the row of the ranks that fill up the last group
    # A search may pass so many groups for each cell that moves, which is what sorted_plane takes.
    GROUPS_PER_MOVED_CELL = 4

# A tile is a box of one channel of one plane.
cdef struct PivotTile:
    const integer_t* cells  # its first
    int64_t output  # the place of its first result
    int64_t rows, columns  # of outputs

# Where the cells of a tile lie, and what turns them into keys.
cdef struct Keys:
    const integer_t* cells
    int64_t row_pitch, inner
    Keying keying

cdef struct Pivots:
    Shape shape
    Offsets taps, entering, leaving  # in `groups`
    int64_t pitch  # of the rows of `groups`
    Keys keys
    int64_t* wide_keys  # of cells of 64 bits, which do not fit an entry of `order`
    uint32_t* places  # of the cell of each key: its row in the upper half, and its column
    int64_t listed_rows, listed_columns  # the size of tile that `places` is for
    uint64_t* order
    uint64_t* spare
    uint32_t* counters
    int16_t* groups  # the group of each cell's rank
    Group* sorted
    int16_t* pivots
    int32_t* counts
    int64_t allowance  # the groups that searches may still pass
    int64_t work


cdef uintptr_t allocate_pivots(const Job* job, Pivots* loop, uintptr_t scratch) noexcept nogil:
    cdef int64_t rows = pivot_tile_cells(job, 1), columns = pivot_tile_cells(job, 2)
    cdef int64_t cells = rows * columns, moved = most_moved_taps(job, 1, job.axes[1].stride)
    cdef int64_t table = (job.axes[1].kernel + TABLE_ROWS) * sizeof(uint16_t)
    loop.pitch = columns
    loop.taps.each = <int64_t*>allocate_from(&scratch, real_taps(job) * sizeof(int64_t))
    loop.entering.each = <int64_t*>allocate_from(&scratch, moved * sizeof(int64_t))
    loop.leaving.each = <int64_t*>allocate_from(&scratch, moved * sizeof(int64_t))
    loop.shape.firsts = <uint16_t*>allocate_from(&scratch, table)
    loop.shape.lengths = <uint16_t*>allocate_from(&scratch, table)
    loop.wide_keys = <int64_t*>allocate_from(&scratch, cells * 8 if LANE_BYTES == 8 else 0)
    loop.places = <uint32_t*>allocate_from(&scratch, cells * sizeof(uint32_t))
    loop.order = <uint64_t*>allocate_from(&scratch, cells * sizeof(uint64_t))
    loop.spare = <uint64_t*>allocate_from(&scratch, cells * sizeof(uint64_t))
    loop.counters = <uint32_t*>allocate_from(&scratch, SORT_COUNTERS * sizeof(uint32_t))
    loop.groups = <int16_t*>allocate_from(&scratch, (cells + SLACK_COLUMNS) * sizeof(int16_t))
    loop.sorted = <Group*>allocate_from(&scratch, ceil_div(cells, RANKS_PER_GROUP) * sizeof(Group))
    loop.pivots = <int16_t*>allocate_from(&scratch, (columns + SLACK_COLUMNS) * sizeof(int16_t))
    loop.counts = <int32_t*>allocate_from(&scratch, (columns + SLACK_COLUMNS) * sizeof(int32_t))
    return scratch


cdef bint find_squares(Shape* shape) noexcept nogil:
    """Gives whether the footprint is a disk or a ring whose squared distances fit 16 bits."""
    cdef int64_t down = shape.height // 2, across = shape.width // 2
    cdef int64_t row, column, square, least = INT64_MAX, greatest = 0
    cdef bint is_tap
    cdef int checks
    if down * down + across * across >= 0xFFFF:
        return False
    for checks in range(2):  # first it finds the range, and then it looks for gaps in it
        for row in range(shape.height):
            for column in range(shape.width):
                square = (row - down) * (row - down) + (column - across) * (column - across)
                is_tap = shape.flags[row * shape.width + column]
                if is_tap:
                    least, greatest = min(least, square), max(greatest, square)
                elif checks and least <= square <= greatest:
                    return False
    shape.least_square, shape.squares = least, greatest - least + 1
    return True


cdef bint list_single_runs(const Footprint* footprint, Shape* shape) noexcept nogil:
    """Lists the run of each of a footprint's rows. Gives False if some row has several."""
    cdef uint16_t* firsts = <uint16_t*>shape.firsts
    cdef uint16_t* lengths = <uint16_t*>shape.lengths
    cdef int64_t row, runs
    cdef TapRun run
    memset(firsts, 0, (shape.height + TABLE_ROWS) * sizeof(uint16_t))
    memset(lengths, 0, (shape.height + TABLE_ROWS) * sizeof(uint16_t))
    for row in range(shape.height):
        runs = footprint.row_starts[row + 1] - footprint.row_starts[row]
        if runs > 1:
            return False
        if runs:
            run = footprint.runs[footprint.row_starts[row]]
            firsts[row], lengths[row] = run.first_tap, footprint.lengths[run.length].taps
    return True


cdef void describe_shape(const Job* job, Shape* shape) noexcept nogil:
    shape.kind, shape.height, shape.width = BOX, job.axes[1].kernel, job.axes[2].kernel
    if job.footprint == NULL:
        return
    shape.flags = job.footprint.flags
    if find_squares(shape):
        shape.kind = ROUND
    else:
        shape.kind = RUNS if list_single_runs(job.footprint, shape) else FLAGS


cdef void list_places(Pivots* loop, int64_t rows, int64_t columns) noexcept nogil:
    """Chooses the order in which a tile's cells go into the sort, which keeps equal ones in order.

    It steps through the tile by the golden ratio. Every window then has an even share of any run of
    equal cells, so that flat areas need no long searches.
    """
    cdef int64_t cells = rows * columns, step = <int64_t>(cells * 0.6180339887), row = 0, column = 0
    cdef int64_t first = 0, second = 0, at
    while first != 1:  # until the step and the number of cells have no common divisor
        step += 1
        first, second = cells, step
        while second:
            first, second = second, first % second
    cdef int64_t down = step // columns, across = step % columns
    for at in range(cells):
        loop.places[at] = row << 16 | column
        row, column = row + down + (column + across >= columns), column + across
        column -= columns if column >= columns else 0
        row -= rows if row >= rows else 0
    loop.listed_rows, loop.listed_columns = rows, columns


cdef inline integer_t key_at(const Keys* keys, uint32_t row, uint32_t column) noexcept nogil:
    return key_of(keys.keying, keys.cells[row * keys.row_pitch + column * keys.inner])


cdef const uint64_t* sort_places(Pivots* loop, int64_t cells) noexcept nogil:
    """Gives the places of the tile in the order of their cells, in the entries' lower halves."""
    cdef Keys keys = loop.keys
    cdef const uint32_t* places = loop.places
    cdef uint64_t* order = loop.order
    cdef int64_t at, key, least = INT64_MAX, greatest = INT64_MIN
    if LANE_BYTES == 8:
        for at in range(cells):
            loop.wide_keys[at] = key_at(&keys, places[at] >> 16, <uint16_t>places[at])
        sort_indices(loop.wide_keys, order, loop.spare, cells, loop.counters)
        for at in range(cells):
            order[at] = places[<uint32_t>order[at]]
        return order
    for at in range(cells):
        key = key_at(&keys, places[at] >> 16, <uint16_t>places[at])
        least, greatest = min(least, key), max(greatest, key)
        order[at] = <uint64_t>key << 32 | places[at]
    for at in range(cells):
        order[at] -= <uint64_t>least << 32
    return sort_entries(order, loop.spare, cells, bit_length(greatest - least), loop.counters)


cdef int64_t sort_tile(const Job* job, Pivots* loop, const PivotTile* tile) noexcept nogil:
    """Writes the group of each cell and the cells of each group. Gives the number of groups."""
    cdef int64_t rows = (tile.rows - 1) * job.axes[1].stride + job.axes[1].kernel
    cdef int64_t columns = (tile.columns - 1) * job.axes[2].stride + job.axes[2].kernel
    cdef int64_t cells = rows * columns, pitch = loop.pitch, at, group
    cdef int16_t* groups = loop.groups
    cdef Group* sorted = loop.sorted
    cdef uint32_t place
    if rows != loop.listed_rows or columns != loop.listed_columns:
        list_places(loop, rows, columns)
    loop.keys = Keys(tile.cells, cell_offset(job, 0, 0, 1, 0), job.inner, keying_for(job))
    cdef const uint64_t* order = sort_places(loop, cells)
    for group in range(ceil_div(cells, RANKS_PER_GROUP)):
        sorted = loop.sorted + group
        for at in range(min(cells - group * RANKS_PER_GROUP, <int64_t>RANKS_PER_GROUP)):
            place = <uint32_t>order[at]
            sorted.rows[at], sorted.columns[at] = place >> 16, <uint16_t>place
            groups[(place >> 16) * pitch + <uint16_t>place] = group
        order += RANKS_PER_GROUP
    for at in range((cells - 1) % RANKS_PER_GROUP + 1, RANKS_PER_GROUP):
        sorted.rows[at] = sorted.columns[at] = NOWHERE
    count_work(&loop.work, cells)
    return ceil_div(cells, RANKS_PER_GROUP)


cdef inline integer_t cell_of_rank(
    const Pivots* loop, int64_t group, uint64_t members
) noexcept nogil:
    """Gives the cell of the lowest of a group's `members`, with 0 for -0."""
    cdef const Group* sorted = loop.sorted + group
    cdef int at = trailing_zeros(members)
    return key_of(loop.keys.keying, key_at(&loop.keys, sorted.rows[at], sorted.columns[at]))


cdef inline void search_row(
    const Job* job, const Operands* operands, Pivots* shared, int64_t row, int64_t output,
    int64_t windows, int kind,
) noexcept nogil:
    """Writes the quantiles of a row of windows. It moves each pivot to the nearest group."""
    cdef Pivots loop = shared[0]  # a copy stays in registers
    cdef int64_t column = 0, stride = job.axes[2].stride, inner = job.inner, passed = 0
    cdef int64_t _window, rank, group, below, count
    cdef uint64_t members, rest
    cdef bint descends
    loop.shape.kind = kind  # a literal, where that pays
    for _window in range(windows):
        rank, below = rank_at(job, operands, output), loop.counts[column]
        descends = rank < below
        group = loop.pivots[column] - descends
        members = members_of(loop.sorted + group, &loop.shape, column, row)
        count = count_bits(members)
        below -= count & -<int64_t>descends
        while <uint64_t>(rank - below) >= <uint64_t>count:
            below += count & (<int64_t>descends - 1)
            group, passed = group + 1 - 2 * descends, passed + 1
            members = members_of(loop.sorted + group, &loop.shape, column, row)
            count = count_bits(members)
            below -= count & -<int64_t>descends
        rest = without_lowest(members, rank - below)
        (<integer_t*>operands.target)[output] = cell_of_rank(&loop, group, rest)
        descends = trailing_zeros(rest) < RANKS_PER_GROUP // 2
        loop.pivots[column] = group + 1 - descends
        loop.counts[column] = below + (count & (<int64_t>descends - 1))
        if job.ranks.with_next:
            rest = rest & (rest - 1) if rank + 1 < real_taps(job) else rest
            while not rest:
                group, passed = group + 1, passed + 1
                rest = members_of(loop.sorted + group, &loop.shape, column, row)
            (<integer_t*>operands.next_cells)[output] = cell_of_rank(&loop, group, rest)
        column, output = column + stride, output + inner
    shared.allowance -= passed
    count_work(&shared.work, windows + passed)


cdef bint pool_pivot_tile(
    const Job* job, const Operands* operands, Pivots* loop, const PivotTile* tile
) noexcept nogil:
    """Writes the tile's quantiles. Gives False if the searches have taken too long."""
    cdef int64_t groups = sort_tile(job, loop, tile), stride = job.axes[1].stride, height, column
    cdef int64_t columns = (tile.columns - 1) * job.axes[2].stride + 1, output = tile.output
    cdef int32_t* counts = loop.counts
    cdef const int16_t* row = loop.groups
    for column in range(columns + SLACK_COLUMNS):
        loop.pivots[column] = <int16_t>(groups * job.options.quantile.q)
        counts[column] = 0
    count_below(counts, loop.pivots, columns, row, loop.taps.each, loop.taps.count, 1)
    cdef Offsets entering = loop.entering, leaving = loop.leaving
    loop.allowance += tile.columns * (groups + tile.rows * entering.count * GROUPS_PER_MOVED_CELL)
    for height in range(tile.rows):
        if height:
            count_below(counts, loop.pivots, columns, row, leaving.each, leaving.count, -1)
            row += stride * loop.pitch
            count_below(counts, loop.pivots, columns, row, entering.each, entering.count, 1)
        if loop.shape.kind == BOX:
            search_row(job, operands, loop, height * stride, output, tile.columns, BOX)
        elif loop.shape.kind == ROUND:
            search_row(job, operands, loop, height * stride, output, tile.columns, ROUND)
        else:
            search_row(job, operands, loop, height * stride, output, tile.columns, loop.shape.kind)
        if loop.allowance < 0:
            return False
        output += job.axes[2].outputs * job.inner
    return True


cdef bint pool_pivot_plane(
    const Job* job, const Operands* operands, Pivots* loop, const integer_t* cells, int64_t output
) noexcept nogil:
    """Pools one channel of one plane. `output` is the place of its first result."""
    cdef const Axis* axes = &job.axes[0]
    cdef int64_t rows = pivot_tile_outputs(job, 1), columns = pivot_tile_outputs(job, 2)
    cdef int64_t down, across, height, width
    cdef PivotTile tile
    for across in range(ceil_div(axes[2].outputs, columns)):
        for down in range(ceil_div(axes[1].outputs, rows)):
            height, width = down * rows, across * columns
            tile.cells = cells + cell_offset(
                job, 0, 0, height * axes[1].stride, width * axes[2].stride
            )
            tile.output = output + (height * axes[2].outputs + width) * job.inner
            tile.rows = min(rows, axes[1].outputs - height)
            tile.columns = min(columns, axes[2].outputs - width)
            if not pool_pivot_tile(job, operands, loop, &tile):
                return False
    return True


cdef bint pool_with_pivots(const Job* job, const Operands* operands, Pivots* loop) noexcept nogil:
    cdef int64_t slice, channel, slices = job.axes[0].outputs, stride = job.axes[1].stride
    cdef int64_t outputs = job.axes[1].outputs * job.axes[2].outputs * job.inner
    cdef int64_t[3] pitches = [0, loop.pitch, 1]
    cdef const integer_t* cells
    loop.listed_rows = loop.allowance = loop.work = 0
    loop.taps.count = list_taps(job, pitches, 1, 0, loop.taps.each)
    loop.entering.count = list_taps(job, pitches, 1, stride, loop.entering.each)
    loop.leaving.count = list_taps(job, pitches, 1, -stride, loop.leaving.each)
    describe_shape(job, &loop.shape)
    # Whole vectors also read entries that belong to no cell of a tile.
    cdef int64_t entries = pivot_tile_cells(job, 1) * loop.pitch + SLACK_COLUMNS
    memset(loop.groups, 0, entries * sizeof(int16_t))
    for slice in range(job.outer * slices):
        cells = <const integer_t*>operands.source
        cells += cell_offset(job, slice // slices, slice % slices * job.axes[0].stride, 0, 0)
        for channel in range(job.inner):
            if not pool_pivot_plane(
                job, operands, loop, cells + channel, slice * outputs + channel
            ):
                return False
    return True


cdef void run_pivots(
    const Job* job, const Schedule* schedule, const Operands* operands, const Task* task
) noexcept nogil:
    cdef Pivots loop
    cdef Plan other
    allocate_pivots(job, &loop, <uintptr_t>task.scratch)
    if pool_with_pivots(job, operands, &loop):
        return
    if not (prepare_other_loop(&other, job, schedule) and run_part(&other, operands, task)):
        report_fault(operands, NO_MEMORY)


cdef int64_t plan_pivots "pp_plan_pivots"(const Job* job, Schedule* schedule) noexcept nogil:
    cdef Pivots loop
    schedule.run, schedule.scratch_bytes = run_pivots, allocate_pivots(job, &loop, 0)
    return 0
