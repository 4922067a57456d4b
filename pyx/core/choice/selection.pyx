"""Picks a job's row from the table of loops in loops.h, and the width of its vectors.

The choice depends only on the job and on the variant, and never on the data or the threads. This
unit is compiled once, so the variants share its conditions.
"""

from libc.stdint cimport int64_t, uint32_t

from core.cells cimport size_of
from core.choice.selection cimport (
    LOOP_COUNT, MASK_GATHER, MASK_GRADIENT_UNIT, MEAN_GRADIENT_UNIT, NO_LOOP, PLANES_UNIT,
    REDUCER_UNIT, RUNNING_UNIT, Unit,
)
from core.choice.thresholds cimport (
    LEAST_WIDE_CHANNELS, LEAST_WIDE_OVERLAP, MOST_LANES, SHORTEST_WIDE_ROW,
)
from core.job cimport Axis, Job, has_ranges, has_weighted_windows, is_backward, real_taps
from core.operations cimport EXTREMUM_BACKWARD, LP, OPERATIONS

# From core/choice/forward_conditions.pxi: window_spacing

# What a condition in the table is asked about.
cdef struct Choice "pp_choice":
    const Job* job
    Unit unit
    uint32_t disabled  # a bit for each loop
    int loop  # whose row is being asked
    int cheapest  # is_cheapest keeps its answer here; it is NO_LOOP before that

cdef extern from * nogil:
    """
    #include "core/choice/loops.h"

    struct pp_choice;
    typedef int pp_condition(struct pp_choice *);
    typedef struct {
        int kinds, windows;
        pp_condition *can, *pays;
    } pp_loop_row;

    #define X(loop, name, kinds, windows, can, pays, planner) pp_condition pp_##can, pp_##pays;
    PP_EACH_LOOP(X)
    #undef X

    #define X(loop, name, kinds, windows, can, pays, planner) {kinds, windows, pp_##can, pp_##pays},
    static const pp_loop_row pp_loop_rows[] = {PP_EACH_LOOP(X)};
    #undef X
    """
    ctypedef struct Row "pp_loop_row":
        int kinds, windows
        bint (*can)(Choice*) noexcept nogil
        bint (*pays)(Choice*) noexcept nogil
    const Row ROWS "pp_loop_rows"[]
    enum:
        BOXES "PP_BOXES", FOOTPRINTS "PP_FOOTPRINTS"

include "core/choice/forward_conditions.pxi"
include "core/choice/own_unit_conditions.pxi"
include "core/choice/gradient_conditions.pxi"
include "core/choice/order_conditions.pxi"


cdef public bint pp_always(Choice* choice) noexcept nogil:
    return True


cdef inline bint is_available(Choice* choice, int loop) noexcept nogil:
    """Whether the unit has the loop, the loop is enabled, and it can run the job."""
    if not ROWS[loop].kinds & choice.unit.kind or choice.disabled >> loop & 1:
        return False
    if not ROWS[loop].windows & (BOXES if choice.job.footprint == NULL else FOOTPRINTS):
        return False
    return ROWS[loop].can(choice)


cdef inline bint pays(Choice* choice, int loop) noexcept nogil:
    choice.loop = loop
    return ROWS[loop].pays(choice)


cdef public int pp_choose_loop(const Job* job, Unit unit, uint32_t disabled) noexcept nogil:
    """Gives the first of the unit's loops that can run the job and pays.

    Where loops are disabled, none may pay, and then it gives the first enabled loop that can run
    the job. If there is no such loop either, it chooses as if none were disabled.
    """
    cdef Choice choice = Choice(job, unit, disabled, NO_LOOP, NO_LOOP)
    cdef int loop, first_able = NO_LOOP
    for loop in range(LOOP_COUNT):
        if is_available(&choice, loop):
            if pays(&choice, loop):
                return loop
            if first_able == NO_LOOP:
                first_able = loop
    if first_able == NO_LOOP and disabled:
        return pp_choose_loop(job, unit, 0)
    return first_able


cdef public int pp_loop_ahead(
    int kind, int64_t lanes, const Job* job, uint32_t disabled
) noexcept nogil:
    """Gives the loop of such a unit that takes the job ahead of the ordinary units, or NO_LOOP.

    Such loops are at the top of the table, so unless loops are disabled their own rows decide.
    """
    cdef Unit unit = Unit(kind, lanes, False, False, False)
    cdef Choice choice = Choice(job, unit, 0, NO_LOOP, NO_LOOP)
    cdef int loop
    if disabled:
        if not has_weighted_windows(job):  # no ordinary unit takes such a job
            unit.kind |= MEAN_GRADIENT_UNIT if is_backward(job) else REDUCER_UNIT
        loop = pp_choose_loop(job, unit, disabled)
        return loop if loop != NO_LOOP and ROWS[loop].kinds & kind else NO_LOOP
    for loop in range(LOOP_COUNT):
        if is_available(&choice, loop) and pays(&choice, loop):
            return loop
    return NO_LOOP


cdef public bint pp_suits_wide_vectors(const Job* job, uint32_t disabled) noexcept nogil:
    """Whether the job should use vectors of 64 bytes, where the processor has them.

    Their loads straddle cache lines, so they lose where memory limits the speed, and win where
    arithmetic does.
    """
    cdef const Axis* columns = &job.axes[2]
    cdef Unit unit = Unit(MASK_GRADIENT_UNIT, MOST_LANES, False, True, False)
    if OPERATIONS[job.operation].sorts or job.operation == LP or job.footprint != NULL:
        return True
    if has_ranges(job) or job.regions != NULL:
        return True
    if job.operation == EXTREMUM_BACKWARD:
        if columns.kernel <= columns.stride:
            return False
        return pp_choose_loop(job, unit, disabled) == MASK_GATHER
    if pp_loop_ahead(RUNNING_UNIT | PLANES_UNIT, MOST_LANES, job, disabled) != NO_LOOP:
        return True
    return columns.outputs * job.inner >= SHORTEST_WIDE_ROW and (
        size_of(job.source_type) <= 2 or job.inner >= LEAST_WIDE_CHANNELS
        or real_taps(job) >= LEAST_WIDE_OVERLAP * window_spacing(job)
    )
