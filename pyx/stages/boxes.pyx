"""Copy a box of cells between dense scratch and an operand of any strides and byte order."""

from libc.stdint cimport int64_t, uint64_t, uint8_t
from libc.stdlib cimport llabs
from libc.string cimport memcpy, memmove, memset

from core.cells cimport size_of
from core.job cimport CHANNEL, DIMENSIONS, PLANE
from core.tiles cimport Tile, cells_in, size_along
from platform.compiler cimport PREFETCH_BYTES, prefetch
from platform.interrupt cimport MOST_UNINTERRUPTED, count_work
from simd.bytes cimport CAN_PICK_BYTES, pick_bytes, swap_bytes, transpose_square
from stages.boxes cimport Operand, convert, corner_of, even_run, lies_dense, stride_along

cdef enum:
    RUNS_AHEAD = 4
    RUNS_AT_ONCE = 16
    UNROLLED = 8

# One dimension of a copy. Strides are in bytes.
cdef struct Step:
    int64_t length, target, source

cdef struct Copy:
    Step steps[5]  # from the target's fastest to its slowest; unused ones have length 1
    int64_t size
    bint swapped, loads
    int64_t target_ahead, source_ahead  # what to prefetch, in bytes from a cell
    int64_t work  # since the last checkpoint
    # Where 16 bytes hold several pixels on both sides: how many, and where their bytes come from.
    int64_t group, lowest
    uint8_t picks[16]

ctypedef void (*Body)(Copy* copy, char* target, const char* source) noexcept nogil


cdef inline void move_cell(
    char* target, const char* source, Step step, int64_t at, int size, bint swapped
) noexcept nogil:
    cdef uint64_t cell = 0
    memcpy(&cell, source + at * step.source, size)
    if swapped:
        cell = swap_bytes(cell) >> (64 - 8 * size)
    memcpy(target + at * step.target, &cell, size)


cdef inline void move_as(
    const Copy* copy, char* target, const char* source, Step step, int size, bint swapped
) noexcept nogil:
    cdef int64_t at = 0, target_ahead = copy.target_ahead, source_ahead = copy.source_ahead
    cdef int more
    while at + UNROLLED <= step.length:
        prefetch(target + at * step.target + target_ahead)
        prefetch(source + at * step.source + source_ahead)
        for more in range(UNROLLED):
            move_cell(target, source, step, at + more, size, swapped)
        at += UNROLLED
    for at in range(at, step.length):
        move_cell(target, source, step, at, size, swapped)


cdef void move(const Copy* copy, char* target, const char* source, Step step) noexcept nogil:
    if copy.size == 1:
        move_as(copy, target, source, step, 1, False)
    elif copy.size == 2:
        move_as(copy, target, source, step, 2, copy.swapped)
    elif copy.size == 4:
        move_as(copy, target, source, step, 4, copy.swapped)
    else:
        move_as(copy, target, source, step, 8, copy.swapped)
    if copy.size == 16:  # a sum in scratch
        move_as(copy, target + 8, source + 8, step, 8, False)


cdef void move_plane(
    Copy* copy, char* target, const char* source, Step fast, Step slow
) noexcept nogil:
    """Cell by cell. Short runs go across, some hundred at a time."""
    cdef int64_t first = 0, at, count = 1
    while first < slow.length:
        if fast.length >= min(slow.length, 8):
            move(copy, target, source, fast)
        else:
            count = min(slow.length - first, 256)
            for at in range(fast.length):
                move(
                    copy, target + at * fast.target, source + at * fast.source,
                    Step(count, slow.target, slow.source),
                )
        count_work(&copy.work, count * fast.length)
        target += count * slow.target
        source += count * slow.source
        first += count


cdef void move_cells(Copy* copy, char* target, const char* source) noexcept nogil:
    move_plane(copy, target, source, copy.steps[0], copy.steps[1])


cdef inline void repeat_as(
    char* target, const char* source, int64_t count, int size
) noexcept nogil:
    cdef uint64_t cell = 0
    cdef int64_t at
    memcpy(&cell, source, size)
    for at in range(count):
        memcpy(target + at * size, &cell, size)


cdef void repeat_cells(Copy* copy, char* target, const char* source) noexcept nogil:
    """For a source that is broadcast along the target's runs."""
    cdef Step rows = copy.steps[1]
    cdef int64_t _row, count = copy.steps[0].length
    for _row in range(rows.length):
        if copy.size == 1:
            memset(target, source[0], count)
        elif copy.size == 2:
            repeat_as(target, source, count, 2)
        elif copy.size == 4:
            repeat_as(target, source, count, 4)
        else:
            repeat_as(target, source, count, 8)
        target, source = target + rows.target, source + rows.source
        count_work(&copy.work, count)


cdef void move_runs(Copy* copy, char* target, const char* source) noexcept nogil:
    cdef Step rows = copy.steps[1]
    cdef int64_t row, size = copy.steps[0].length * copy.size
    for row in range(rows.length):
        # The processor would not foresee the next run, and a short one ends before it catches on.
        prefetch_run(source + (row + RUNS_AHEAD) * rows.source, size)
        memcpy(target + row * rows.target, source + row * rows.source, size)
        count_work(&copy.work, size)


cdef inline void prefetch_run(const char* first, int64_t size) noexcept nogil:
    cdef int64_t at = 0
    while at < min(size, 512):
        prefetch(first + at)
        at += 64


cdef void pick_pixels(Copy* copy, char* target, const char* source) noexcept nogil:
    """A group of pixels by one shuffle. That reads and writes on, so the last ones go singly."""
    cdef Step pixels = copy.steps[1]
    cdef int64_t group = copy.group, lowest = copy.lowest, ahead = copy.source_ahead
    cdef int64_t last = max(16 // min(llabs(pixels.source), pixels.target), 1) + 1
    cdef uint8_t picks[16]
    memcpy(picks, copy.picks, 16)
    while pixels.length > last:
        prefetch(source + ahead)
        pick_bytes(target, source + lowest, picks)
        target += group * pixels.target
        source += group * pixels.source
        pixels.length -= group
    count_work(&copy.work, copy.steps[1].length)
    move_plane(copy, target, source, copy.steps[0], pixels)


cdef bint plan_picks(Copy* copy) noexcept nogil:
    """For a dense target, and a source whose pixels lie in either direction a few bytes apart."""
    cdef Step cells = copy.steps[0], pixels = copy.steps[1]
    cdef int64_t size = copy.size, reach = (cells.length - 1) * cells.source, pixel, at, byte
    cdef int64_t span = llabs(reach) + size
    if not CAN_PICK_BYTES or pixels.target != cells.length * size or pixels.length < 8:
        return False
    if max(span, pixels.target) > 16 or not 0 < llabs(pixels.source) <= 16:
        return False
    copy.group = min((16 - span) // llabs(pixels.source) + 1, 16 // pixels.target)
    # The 16 bytes start with the first pixel, or if the pixels descend they end with it.
    copy.lowest = min(reach, 0) + (0 if pixels.source > 0 else span - 16)
    memset(copy.picks, 0, 16)
    for at in range(copy.group * pixels.target):
        pixel, byte = at // pixels.target, size - 1 - at % size if copy.swapped else at % size
        byte += pixel * pixels.source + at % pixels.target // size * cells.source
        copy.picks[at] = byte - copy.lowest
    return True


cdef inline void transpose_as(
    Copy* copy, char* target, const char* source, int size
) noexcept nogil:
    """In squares of 16 bytes a side, along some of the operand's runs at a time.

    The last square overlaps the one before.
    """
    cdef Step runs = copy.steps[not copy.loads], cells = copy.steps[copy.loads]
    cdef const char* operand = source if copy.loads else target
    cdef int64_t pitch = runs.source if copy.loads else runs.target
    cdef int64_t target_pitch = copy.steps[1].target, source_pitch = copy.steps[0].source
    cdef int64_t side = 16 // size, first = 0, run, cell, stop, later
    cdef int ahead
    while first < runs.length:
        stop, cell, later = min(first + RUNS_AT_ONCE, runs.length), 0, 0
        while cell < cells.length:
            cell, run = min(cell, cells.length - side), first
            # Four steps make a cache line, so each asks for a quarter of the next runs.
            for ahead in range(RUNS_AT_ONCE // 4):
                prefetch(operand + (stop + later + ahead) * pitch + cell * size + 16)
            later = (later + RUNS_AT_ONCE // 4) % RUNS_AT_ONCE
            while run < stop:
                run = min(run, runs.length - side)
                transpose_square(
                    target + run * runs.target + cell * cells.target, target_pitch,
                    source + run * runs.source + cell * cells.source, source_pitch, size,
                )
                run += side
            cell += side
        count_work(&copy.work, RUNS_AT_ONCE * cells.length)
        first = stop


cdef void transpose(Copy* copy, char* target, const char* source) noexcept nogil:
    if copy.size == 1:
        transpose_as(copy, target, source, 1)
    elif copy.size == 2:
        transpose_as(copy, target, source, 2)
    elif copy.size == 4:
        transpose_as(copy, target, source, 4)
    else:
        transpose_as(copy, target, source, 8)


cdef int order_steps(Step* steps, const Step* given) noexcept nogil:
    """Sorts them by the target's strides, joins those that go on evenly, and gives their number."""
    cdef int dim, at, count = 0
    for dim in range(DIMENSIONS):
        at = count
        if given[dim].length > 1:
            while at and llabs(steps[at - 1].target) > llabs(given[dim].target):
                steps[at] = steps[at - 1]
                at -= 1
            steps[at] = given[dim]
            count += 1
    at = 0
    for dim in range(1, count):
        if (
            steps[dim].target == steps[at].target * steps[at].length
            and steps[dim].source == steps[at].source * steps[at].length
            and steps[at].length * steps[dim].length <= MOST_UNINTERRUPTED
        ):
            steps[at].length *= steps[dim].length
        else:
            at += 1
            steps[at] = steps[dim]
    count = min(count, at + 1)
    for dim in range(count, DIMENSIONS):
        steps[dim] = Step(1, 0, 0)
    return count


cdef Body choose_body(Copy* copy, int count) noexcept nogil:
    """A body copies along the first two steps, which this may rearrange."""
    cdef Step* steps = copy.steps
    cdef int64_t size = copy.size
    cdef int dim
    if steps[0].target != size:
        return move_cells
    if steps[0].source == 0 and steps[0].length >= 16 and size <= 8 and not copy.swapped:
        return repeat_cells
    if plan_picks(copy):
        return pick_pixels
    if steps[0].source == size and steps[0].length * size > 16 and not copy.swapped:
        return move_runs
    for dim in range(1, count):
        if (
            steps[dim].source == size and llabs(steps[0].source) > 16 and not copy.swapped
            and min(steps[0].length, steps[dim].length) * size >= 16
        ):
            steps[1], steps[dim] = steps[dim], steps[1]
            return transpose
    if count < DIMENSIONS and steps[0].length >= 8:  # as pixels of one cell
        memmove(steps + 1, steps, count * sizeof(Step))
        steps[0] = Step(1, size, size)
        if plan_picks(copy):
            return pick_pixels
        memmove(steps, steps + 1, count * sizeof(Step))
        steps[count] = Step(1, 0, 0)
    return move_cells


cdef int64_t bytes_ahead(int64_t length, int64_t stride, int64_t next_run) noexcept nogil:
    """Further along a long run, or else the same place in a later one: never the gap between."""
    cdef int64_t span = max(llabs(length * stride), 1)
    if span > 4 * PREFETCH_BYTES:
        return stride * max(PREFETCH_BYTES // llabs(stride), 8)
    return next_run * (PREFETCH_BYTES // span + 1)


cdef void copy_cells(
    char* target, const char* source, const Step* given, const Operand* operand, bint loads
) noexcept nogil:
    cdef Copy copy
    cdef const Step* steps = copy.steps
    cdef int64_t third, fourth, fifth
    copy.size, copy.work, copy.loads = size_of(operand.type), 0, loads
    copy.swapped = operand.view != NULL and operand.view.swapped
    cdef Body body = choose_body(&copy, order_steps(copy.steps, given))
    cdef const Step* run = steps + (steps[0].length < 8 or body == pick_pixels)
    copy.target_ahead = bytes_ahead(run.length, run.target, run[1].target)
    copy.source_ahead = bytes_ahead(run.length, run.source, run[1].source)
    for fifth in range(steps[4].length):
        for fourth in range(steps[3].length):
            for third in range(steps[2].length):
                body(
                    &copy,
                    target + fifth * steps[4].target + fourth * steps[3].target
                    + third * steps[2].target,
                    source + fifth * steps[4].source + fourth * steps[3].source
                    + third * steps[2].source,
                )


cdef void copy_box(
    const Operand* operand, const Tile* box, char* dense, const Tile* around, bint loads,
    const int* directions,
) noexcept nogil:
    """Part by part, where planes or channels stand for several axes with gaps between them."""
    cdef Step steps[5]
    cdef int64_t pitches[5]
    cdef int64_t stride, pitch = size_of(operand.type)
    cdef Tile part = box[0]
    cdef char* in_dense
    cdef int dim
    for dim in range(CHANNEL, PLANE - 1, -1):
        pitches[dim] = pitch
        stride = stride_along(operand, dim) * (1 if directions == NULL else directions[dim])
        steps[dim] = Step(0, pitch, stride) if loads else Step(0, stride, pitch)
        pitch *= size_along(around, dim)
    while part.begin[PLANE] < box.end[PLANE]:
        in_dense = dense
        for dim in range(DIMENSIONS):
            steps[dim].length = size_along(&part, dim)
            if dim == PLANE or dim == CHANNEL:
                steps[dim].length = min(steps[dim].length, even_run(operand, dim, part.begin[dim]))
            in_dense += (part.begin[dim] - around.begin[dim]) * pitches[dim]
        if loads:
            copy_cells(in_dense, corner_of(operand, &part), steps, operand, loads)
        else:
            copy_cells(corner_of(operand, &part), in_dense, steps, operand, loads)
        part.begin[CHANNEL] += steps[CHANNEL].length
        if part.begin[CHANNEL] == box.end[CHANNEL]:
            part.begin[CHANNEL] = box.begin[CHANNEL]
            part.begin[PLANE] += steps[PLANE].length


cdef public void pp_load_box(
    const Operand* operand, const Tile* box, char* dense, int type, char* spare
) noexcept nogil:
    cdef char* cells = dense if type == operand.type else spare
    if operand.view != NULL and operand.view.make != NULL:
        operand.view.make(operand.view.maker, box.begin, box.end, cells)
    elif type != operand.type and lies_dense(operand, box):
        cells = corner_of(operand, box)
    else:
        copy_box(operand, box, cells, box, True, NULL)
    if type != operand.type:
        convert(dense, type, cells, operand.type, cells_in(box))


cdef public void pp_load_turned(
    const Operand* operand, const int64_t* first, const int* directions, const Tile* box,
    char* dense, const Tile* around,
) noexcept nogil:
    cdef Tile moved = box[0], moved_around = around[0]
    cdef int64_t shift
    cdef int dim
    for dim in range(DIMENSIONS):
        shift = first[dim] - box.begin[dim]
        moved.begin[dim], moved.end[dim] = first[dim], box.end[dim] + shift
        moved_around.begin[dim] += shift
        moved_around.end[dim] += shift
    copy_box(operand, &moved, dense, &moved_around, True, directions)


cdef public void pp_store_box(
    const Operand* operand, const Tile* box, const char* dense, const Tile* around
) noexcept nogil:
    copy_box(operand, box, <char*>dense, around, False, NULL)
