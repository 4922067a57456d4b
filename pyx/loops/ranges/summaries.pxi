# A reducer's state, with the count and the weight of its cells, and how rows of those are joined.
#
# The unit has cimported its reducer under the name `reducer`, and defines
#
#     count_part()  which vector of a summary counts the present cells, or -1 if none does
#     weighs()      whether a summary has a weight; the reducer must then be that of a sum

from libc.stdint cimport int64_t

from reducers.interface cimport ANYTHING
from simd.vector cimport (
    LANES, LANE_LEVELS, i_all, i_and, i_leading, lane_t, v_add, v_all, v_first, v_load_lanes,
    v_multiply, v_select, v_store_lanes, v_swap, vec,
)

cdef extern from "loops/ranges/lanes.h" nogil:
    vec v_shift_up(vec a, vec entering, int distance)
    vec v_shift_down(vec a, vec entering, int distance)
    vec v_spread(vec a, bint last)
    vec v_gather(const lane_t* table, const int64_t* indices)
    vec v_load_floats(const char* cells)

cdef enum:
    LONGEST_CHAIN = 256  # rows that are joined one after another; more are joined by halves

ctypedef reducer.State State

cdef struct Summary:
    State state
    vec count  # unless the state has its own; an integer if the lanes hold integers
    vec weight

# Summaries in memory, from which a vector may be read at any lane. Each of their parts has an array
# of its own, and those lie `pitch` lanes apart. A row has a summary for each line of a tile. Loads
# and stores may run on past a row, so rows are written in order.
cdef struct Rows:
    lane_t* lanes
    int64_t pitch


cdef inline bint adds_count() noexcept nogil:
    return count_part() == reducer.state_vectors()


cdef inline int count_parts() noexcept nogil:
    return reducer.state_vectors() + adds_count() + weighs()


cdef inline vec* part_of(Summary* summary, int part) noexcept nogil:
    if part < reducer.state_vectors():
        return <vec*>&summary.state + part
    return &summary.count if part == count_part() else &summary.weight


cdef inline Rows moved(Rows rows, int64_t lanes) noexcept nogil:
    return Rows(rows.lanes + lanes, rows.pitch)


cdef inline Summary no_cells() noexcept nogil:
    return Summary(reducer.empty(ANYTHING), v_all(0), v_all(0))


cdef inline Summary get_summary(Rows rows, int64_t at) noexcept nogil:
    cdef Summary summary = no_cells()
    cdef int part
    for part in range(count_parts()):
        part_of(&summary, part)[0] = v_load_lanes(rows.lanes + part * rows.pitch + at)
    return summary


cdef inline void put_summary(Rows rows, int64_t at, Summary summary) noexcept nogil:
    cdef int part
    for part in range(count_parts()):
        v_store_lanes(rows.lanes + part * rows.pitch + at, part_of(&summary, part)[0])


cdef inline Summary gather_summary(Rows rows, const int64_t* indices) noexcept nogil:
    cdef Summary summary = no_cells()
    cdef int part
    for part in range(count_parts()):
        part_of(&summary, part)[0] = v_gather(rows.lanes + part * rows.pitch, indices)
    return summary


cdef inline Summary join(Summary earlier, Summary later) noexcept nogil:
    return Summary(
        reducer.combine_unordered(earlier.state, later.state), v_add(earlier.count, later.count),
        v_add(earlier.weight, later.weight),
    )


cdef inline Summary leading(Summary summary, int64_t count) noexcept nogil:
    """Empties all lanes but the first `count`."""
    cdef Summary nothing = no_cells()
    cdef int part
    for part in range(count_parts()):
        part_of(&summary, part)[0] = v_select(
            i_leading(count), part_of(&summary, part)[0], part_of(&nothing, part)[0]
        )
    return summary


cdef inline Summary spread(Summary summary, bint last) noexcept nogil:
    """Puts the first or the last lane in every lane."""
    cdef int part
    for part in range(count_parts()):
        part_of(&summary, part)[0] = v_spread(part_of(&summary, part)[0], last)
    return summary


cdef inline Summary scanned(Summary summary, bint upward) noexcept nogil:
    """Joins each lane with all those below it, or else with all those above it."""
    cdef Summary shifted
    cdef vec* entering
    cdef int level, part
    for level in range(LANE_LEVELS):
        shifted = no_cells()
        for part in range(count_parts()):
            entering = part_of(&shifted, part)
            if upward:
                entering[0] = v_shift_up(part_of(&summary, part)[0], entering[0], 1 << level)
            else:
                entering[0] = v_shift_down(part_of(&summary, part)[0], entering[0], 1 << level)
        summary = join(shifted, summary) if upward else join(summary, shifted)
    return summary


cdef inline Summary joined_lanes(Summary summary) noexcept nogil:
    """Gives the summary of all lanes in the first."""
    cdef Summary other = summary
    cdef int level, part
    for level in range(LANE_LEVELS):
        for part in range(count_parts()):
            part_of(&other, part)[0] = v_swap(part_of(&summary, part)[0], 1 << level)
        summary = join(summary, other)
    return summary


cdef inline Summary tap_of(
    Rows rows, int64_t number, int64_t step, const double* weights
) noexcept nogil:
    """Reads a summary, times any weight that its tap has. The weight 0 leaves nothing of a NaN."""
    cdef Summary summary = get_summary(rows, number * step)
    cdef vec* total = part_of(&summary, 0)
    if weighs() and weights != NULL:
        total[0] = v_multiply(total[0], v_all(weights[number]))
        total[0] = i_and(total[0], i_all(-(weights[number] != 0)))
        summary.weight = v_multiply(summary.weight, v_all(abs(weights[number])))
    return summary


cdef void join_halves(
    Summary* total, Rows rows, int64_t count, int64_t step, const double* weights
) noexcept nogil:
    """Does join_column for many rows, with the rounding error of a few."""
    cdef int64_t half = count // 2
    cdef Summary later
    if count <= LONGEST_CHAIN:
        total[0] = join_in_order(rows, count, step, weights)
        return
    join_halves(total, rows, half, step, weights)
    if weights != NULL:
        weights += half
    join_halves(&later, moved(rows, half * step), count - half, step, weights)
    total[0] = join(total[0], later)


cdef inline Summary join_in_order(
    Rows rows, int64_t count, int64_t step, const double* weights
) noexcept nogil:
    """Takes the rows in fours, so that few joins wait for the one before."""
    cdef Summary total = no_cells(), first, second
    cdef int64_t at = 0
    while at + 4 <= count:
        first = join(tap_of(rows, at, step, weights), tap_of(rows, at + 1, step, weights))
        second = join(tap_of(rows, at + 2, step, weights), tap_of(rows, at + 3, step, weights))
        total = join(total, join(first, second))
        at += 4
    for at in range(at, count):
        total = join(total, tap_of(rows, at, step, weights))
    return total


cdef inline Summary join_column(
    Rows rows, int64_t count, int64_t step, const double* weights
) noexcept nogil:
    """Joins `count` vectors of summaries that lie `step` lanes apart."""
    cdef Summary total
    if count <= LONGEST_CHAIN:
        return join_in_order(rows, count, step, weights)
    join_halves(&total, rows, count, step, weights)
    return total


cdef inline Summary join_run(Rows rows, int64_t count) noexcept nogil:
    """Joins `count` adjacent summaries, and gives the result in the first lane."""
    cdef int64_t at = 0, whole = (count - 1) // LANES if count else 0
    cdef Summary total = leading(get_summary(rows, whole * LANES), count - whole * LANES)
    if whole:
        total = join(join_column(rows, whole, LANES, NULL), total)
    total = joined_lanes(total)
    if reducer.hides_order(total.state):  # of 0 and -0, the first wins
        while rows.lanes[at] != v_first(part_of(&total, 0)[0]):
            at += 1
        part_of(&total, 0)[0] = v_all(rows.lanes[at])
    return total


cdef void join_rows(
    Rows total, bint continues, Rows rows, int64_t count, int64_t step, int64_t width,
    const double* weights,
) noexcept nogil:
    """Joins `count` rows of `width` summaries, which start `step` lanes apart, into one.

    If it `continues`, the row `total` already has the cells that come before those.
    """
    cdef Summary summary
    cdef int64_t at = 0
    while at < width:
        if step == 1 and not (weighs() and weights != NULL):
            summary = join_run(rows, count)
        else:
            summary = join_column(moved(rows, at), count, step, weights)
        put_summary(total, at, join(get_summary(total, at), summary) if continues else summary)
        at += LANES


cdef void join_pairs(Rows target, Rows earlier, Rows later, int64_t width) noexcept nogil:
    cdef int64_t at = 0
    while at < width:
        put_summary(target, at, join(get_summary(earlier, at), get_summary(later, at)))
        at += LANES


cdef void empty_rows(Rows rows, int64_t lanes) noexcept nogil:
    cdef int64_t at = 0
    while at < lanes:
        put_summary(rows, at, no_cells())
        at += LANES
