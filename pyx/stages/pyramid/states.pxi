# The states of one level in one block: how they merge, and how they pass from one job to the next.

from libc.math cimport INFINITY
from libc.stdint cimport int64_t
from libc.string cimport memcpy, memset

from core.cells cimport ABSENT, FLOAT64, INT128, read_cell, size_of, wide, write_cell
from core.job cimport CHANNEL, SOURCE, TARGET, WIDTH, Axis, Job, Units
from core.operands cimport SavedState
from core.operations cimport AVERAGE, OPERATIONS
from core.tiles cimport Tile, cells_in, size_along
from reducers.byte_sums cimport has_sums_of_16_bits
from stages.block cimport position_in
from stages.boxes cimport Operand, operand_of
from stages.missing.loading cimport CELL_WEIGHTS, PRESENCE

# From stages/missing/parts.pxi: Parts, found_missing, load, run, start_count
# From stages/missing/totals.pxi: load_terms, start_totals, type_of_totals

cdef enum:
    # The loop `weighted` does not compensate its sums, so it takes no more additions in a row.
    MOST_ROW_ADDITIONS = 128

cdef struct States:
    Tile box  # among the outputs of the level
    char* totals
    int type  # of the totals
    double scale  # by which the totals were divided
    double* counts
    bint counted  # otherwise no cell is missing, and the counts follow from the geometry


cdef void prefer_rows(Job* part) noexcept nogil:
    """Sends a sum of small windows to the loop `weighted`, as windows of whole cells.

    That loop keeps totals in their own type and halves rows as it adds them, so it is several times
    as quick here as the general loops are. It is also the only loop that reads 128 bits.
    """
    cdef int64_t additions = part.axes[0].kernel * part.axes[1].kernel + part.axes[2].kernel
    cdef Axis* axis
    cdef int number
    if not OPERATIONS[part.operation].adds or has_sums_of_16_bits(part):
        return
    if (
        part.source_type != INT128
        and (additions > MOST_ROW_ADDITIONS or part.target_type == INT128)
    ):
        return
    for number in range(3):
        axis = &part.axes[number]
        axis.weighs_area, axis.units = axis.kernel > 1 or number == 2, Units(axis.kernel, 1, 0)


cdef void run_step(Parts* parts) noexcept nogil:
    prefer_rows(&parts.part.job)
    run(parts)


cdef void read_from(Parts* parts, const void* source, int type) noexcept nogil:
    parts.part.job.source_type = parts.part.job.cell_type = type
    parts.arrays.source = <const char*>source


cdef void pool_states(Parts* parts, States* states) noexcept nogil:
    """Makes the first level's states from the cells of the parts' block."""
    cdef const Job* job = &parts.padded
    parts.loader.found = 0
    start_totals(parts, states.totals, states.type, states.scale)
    load_terms(parts)
    run_step(parts)
    cdef bint divides_by_weights = job.weights_type != ABSENT and job.operation == AVERAGE
    states.counted = divides_by_weights or found_missing(parts)
    if states.counted:
        start_count(parts, <char*>states.counts, FLOAT64, False)
        load(parts, CELL_WEIGHTS if divides_by_weights else PRESENCE, 0)
        run_step(parts)


cdef void merge_states(Parts* parts, const States* below, States* states) noexcept nogil:
    """Makes a level's states from those of the level below, which are the parts' cells."""
    start_totals(parts, states.totals, states.type, states.scale / below.scale)
    read_from(parts, below.totals, below.type)
    run_step(parts)
    states.counted = below.counted
    if states.counted:
        start_count(parts, <char*>states.counts, FLOAT64, False)
        read_from(parts, below.counts, FLOAT64)
        run_step(parts)


cdef inline int64_t run_length(const Operand* whole, const Tile* box) noexcept nogil:
    """How many states of a box lie side by side in the dense array of them all."""
    cdef int64_t channels = size_along(box, CHANNEL)
    return channels * size_along(box, WIDTH) if channels == whole.extent[CHANNEL] else channels


cdef int saved_type(const Job* job) noexcept nogil:
    return type_of_totals(job, INFINITY)


cdef void save_states(const Job* level, const States* states, SavedState* saved) noexcept nogil:
    """Sums are saved in the widest type, since a later level may need that."""
    cdef int type = states.type
    cdef Operand whole = operand_of(level, NULL, TARGET)
    cdef int64_t at, size = size_of(type), length = run_length(&whole, &states.box)
    cdef SavedState* state = NULL
    cdef wide total
    for at in range(cells_in(&states.box)):
        state = state + 1 if at % length else saved + position_in(&whole, &states.box, at)
        memset(state.total, 0, sizeof(state.total))
        if type == saved_type(level):
            memcpy(state.total, states.totals + at * size, size)
        elif saved_type(level) == INT128:
            total = <int64_t>read_cell(states.totals, type, at)
            memcpy(state.total, &total, sizeof(total))
        else:
            write_cell(state.total, FLOAT64, 0, read_cell(states.totals, type, at))
        state.count = states.counts[at]


cdef void restore_states(const Job* job, States* states, const SavedState* saved) noexcept nogil:
    cdef Operand whole = operand_of(job, NULL, SOURCE)
    cdef int64_t at, size = size_of(states.type), length = run_length(&whole, &states.box)
    cdef const SavedState* state = NULL
    for at in range(cells_in(&states.box)):
        state = state + 1 if at % length else saved + position_in(&whole, &states.box, at)
        memcpy(states.totals + at * size, state.total, size)
        states.counts[at] = state.count
    states.counted = True
