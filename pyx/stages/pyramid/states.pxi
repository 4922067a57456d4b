# The states of one level in one block: how they merge, and how they pass from one job to the next.

from libc.stdint cimport int64_t
from libc.string cimport memcpy, memset

from core.cells cimport FLOAT64, INT128, size_of, wide
from core.job cimport CHANNEL, DEPTH, HEIGHT, PLANE, SOURCE, TARGET, WIDTH, Job, needs_exact_sums
from core.operands cimport SavedState
from core.operations cimport SUM
from core.tiles cimport Tile, cells_in, size_along
from stages.block cimport position_in
from stages.boxes cimport Operand, operand_of

# From stages/missing/parts.pxi: Parts, run, start_part
# From stages/missing/totals.pxi: start_totals

cdef struct States:
    Tile box  # among the outputs of the level
    char* totals
    double scale  # by which the totals were divided
    double* counts
    bint counted  # otherwise no cell is missing, and the counts follow from the geometry


cdef void add_wide_row(
    wide* target, const wide* source, int64_t pixels, int64_t channels, int64_t kernel
) noexcept nogil:
    cdef int64_t pixel, channel, taps = 0
    for pixel in range(pixels):
        for channel in range(channels):
            target[channel] += source[pixel * channels + channel]
        taps += 1
        if taps == kernel:
            target, taps = target + channels, 0


cdef void add_wide_totals(const Job* step, const States* below, States* states) noexcept nogil:
    """Merges totals of 128 bits, which no loop reads."""
    cdef const Tile* box = &states.box
    cdef const wide* source = <const wide*>below.totals
    cdef int64_t pixels = size_along(&below.box, WIDTH), channels = size_along(box, CHANNEL)
    cdef int64_t plane, depth, height, slice, row
    memset(states.totals, 0, cells_in(box) * sizeof(wide))
    for plane in range(size_along(box, PLANE)):
        for depth in range(size_along(&below.box, DEPTH)):
            slice = plane * size_along(box, DEPTH) + depth // step.axes[0].kernel
            for height in range(size_along(&below.box, HEIGHT)):
                row = slice * size_along(box, HEIGHT) + height // step.axes[1].kernel
                add_wide_row(
                    <wide*>states.totals + row * size_along(box, WIDTH) * channels, source, pixels,
                    channels, step.axes[2].kernel,
                )
                source += pixels * channels


cdef void run_on(Parts* parts, const void* source, int type) noexcept nogil:
    parts.part.job.source_type = parts.part.job.cell_type = type
    parts.arrays.source = <const char*>source
    run(parts)


cdef void merge_states(Parts* parts, const States* below, States* states, int type) noexcept nogil:
    """Pools the states of the level below by ordinary jobs. The parts have the step's job."""
    if type == INT128:
        add_wide_totals(&parts.padded, below, states)
    else:
        start_totals(parts, states.totals, type, states.scale / below.scale)
        run_on(parts, below.totals, type)
    states.counted = below.counted
    if states.counted:
        start_part(parts, SUM, <char*>states.counts, FLOAT64)
        run_on(parts, below.counts, FLOAT64)


cdef inline int64_t run_length(const Operand* whole, const Tile* box) noexcept nogil:
    """How many states of a box lie side by side in the dense array of them all."""
    cdef int64_t channels = size_along(box, CHANNEL)
    return channels * size_along(box, WIDTH) if channels == whole.extent[CHANNEL] else channels


cdef void save_states(
    const Job* level, const States* states, int type, SavedState* saved
) noexcept nogil:
    """Exact totals are always saved in 128 bits, since a later level may need those."""
    cdef Operand whole = operand_of(level, NULL, TARGET)
    cdef int64_t at, size = size_of(type), length = run_length(&whole, &states.box)
    cdef SavedState* state = NULL
    cdef wide total
    for at in range(cells_in(&states.box)):
        state = state + 1 if at % length else saved + position_in(&whole, &states.box, at)
        memset(state.total, 0, sizeof(state.total))
        memcpy(state.total, states.totals + at * size, size)
        if type == FLOAT64 and needs_exact_sums(level):
            total = <int64_t>(<double*>states.totals)[at]
            memcpy(state.total, &total, sizeof(total))
        state.count = states.counts[at]


cdef void restore_states(
    const Job* job, States* states, int type, const SavedState* saved
) noexcept nogil:
    cdef Operand whole = operand_of(job, NULL, SOURCE)
    cdef int64_t at, size = size_of(type), length = run_length(&whole, &states.box)
    cdef const SavedState* state = NULL
    for at in range(cells_in(&states.box)):
        state = state + 1 if at % length else saved + position_in(&whole, &states.box, at)
        memcpy(states.totals + at * size, state.total, size)
        states.counts[at] = state.count
    states.counted = True
