"""How a unit asks the table in loops.h for a job's loop, and has that loop planned.

A loop needs a name here only if code other than the table refers to it.
"""

from libc.stdint cimport int64_t, uint32_t

from core.job cimport Job
from core.schedule cimport Schedule

cdef extern from "core/choice/loops.h" nogil:
    enum:
        WEIGHTED "PP_WEIGHTED", ROLLING "PP_ROLLING", VAN_HERK "PP_VAN_HERK"
        SEPARABLE "PP_SEPARABLE", PIVOTS "PP_PIVOTS"
        MASK_GATHER "PP_MASK_GATHER", CLASS_COUNTS "PP_CLASS_COUNTS", NETWORK "PP_NETWORK"
        PAIRS "PP_PAIRS", SORTED_PLANE "PP_SORTED_PLANE", HISTOGRAM "PP_HISTOGRAM"
        SELECTION "PP_SELECTION", TALLY "PP_TALLY", PER_WINDOW "PP_PER_WINDOW"
        BY_INDEX "PP_BY_INDEX", CELL_BY_CELL "PP_CELL_BY_CELL"
        RANGES "PP_RANGES", SORTED_RANGES "PP_SORTED_RANGES", SPREADING "PP_SPREADING"
        REGIONS "PP_REGIONS"
        LOOP_COUNT "PP_LOOP_COUNT", NO_LOOP "PP_NO_LOOP"
    enum:
        WEIGHTED_UNIT "PP_WEIGHTED_UNIT", PLANES_UNIT "PP_PLANES_UNIT"
        RUNNING_UNIT "PP_RUNNING_UNIT", REDUCER_UNIT "PP_REDUCER_UNIT", ORDER_UNIT "PP_ORDER_UNIT"
        MEAN_GRADIENT_UNIT "PP_MEAN_GRADIENT_UNIT", MASK_GRADIENT_UNIT "PP_MASK_GRADIENT_UNIT"
    const char* LOOP_NAMES "pp_loop_names"[]
    # Calls the planner of schedule.loop. `kind` must be one of the constants above. Like each
    # planner, it gives the loop's chain: the most additions in a row that one cell's value goes
    # through, which bounds the rounding error of a sum. A loop that adds nothing gives 0.
    int64_t plan_loop "pp_plan_loop"(int kind, const Job* job, Schedule* schedule)

# What the choice of a loop needs to know about the variant that will run it.
cdef public struct Unit:
    int kind
    int64_t lanes
    bint can_pick  # it can pick any bytes into its lanes: see loops/direct/forms.pxd
    # Only the units of gradients set these.
    bint stores_as_is  # the results need no conversion and no blending
    bint has_whole_rows  # its bands do not cut the input's rows: see loops/backward/bands.pxd

# In selection.pyx, which documents them. `disabled` is Allowed.disabled_loops.
cdef extern int choose_loop "pp_choose_loop"(
    const Job* job, Unit unit, uint32_t disabled
) noexcept nogil
cdef extern int loop_ahead "pp_loop_ahead"(
    int kind, int64_t lanes, const Job* job, uint32_t disabled
) noexcept nogil
cdef extern int most_classes "pp_most_classes"(
    const Job* job, Unit unit, uint32_t disabled
) noexcept nogil
cdef extern bint suits_wide_vectors "pp_suits_wide_vectors"(
    const Job* job, uint32_t disabled
) noexcept nogil
