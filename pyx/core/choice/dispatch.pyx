"""Prepares a job: gives it to the first variant that takes it, if need be through a stage.

The variant then asks the table in loops.h for a loop. A stage is a step around a loop, which cuts
the job into blocks and prepares each block as a job of its own.
"""

from libc.stdint cimport INT64_MAX, int64_t
from libc.string cimport memset

from core.cells cimport ABSENT, BOOL, FLOAT32, FLOAT64, INT16, INT64, INT8, UINT8, size_of
from core.choice.selection cimport NO_LOOP, WEIGHTED_UNIT, loop_ahead, suits_wide_vectors
from core.choice.thresholds cimport LARGEST_BAND_BYTES, MOST_LANES
from core.edges cimport has_edges, has_short_window
from core.geometry cimport pp_complete_axes
from core.job cimport (
    SOURCE, TARGET, Axis, AxisPlace, Job, PlanePlace, has_checked_mask, has_ranges, input_pixels,
    is_backward, is_elementwise, needs_128_bits, output_pixels, takes_pitches, weighs_taps,
)
from core.missing cimport has_gaps_only_at_borders, needs_missing_stage
from core.operations cimport EXTREMUM_BACKWARD
from core.schedule cimport Allowed, Plan, Schedule
from core.tiles cimport Tile, cells_in, whole_box
from stages.boxes cimport Operand, has_only_source_view, lies_in_rows, operand_of

# setup.py writes this header from variants.h and simd/instruction_sets.h. Each array has an entry
# for each instruction set, and NULL stands for one that was not built.
cdef extern from "registry.h" nogil:
    ctypedef bint (*Entry "pp_entry")(const void* job, void* schedule) noexcept nogil
    enum:
        PP_VARIANT_COUNT
    const Entry pp_variants[][PP_VARIANT_COUNT]
    const bint pp_is_optional[]  # for each variant
    const bint pp_is_wide[]
    const Entry pp_weighted[]
    const Entry pp_masks[]
    const Entry pp_cell_weights[]
    const Entry pp_blocks[]
    const Entry pp_forward[]
    const Entry pp_backward[]
    const Entry pp_pyramid[]
    const Entry pp_spreading[]

# The scratch memory of all threads stays within the size of the source and the target, or else
# within FREE_SCRATCH for each thread. Tiles shrink until LEAST_THREADS of them fit.
cdef enum:
    FREE_SCRATCH = 8 * 1024 * 1024
    LEAST_THREADS = 4


cdef int64_t estimate_work(const Job* job) noexcept nogil:
    """Gives roughly the bytes that could be streamed in the time that the job takes.

    The scheduler decides by it how many threads to use.
    """
    cdef double cells = <double>job.outer * job.inner
    cdef int64_t overlap = 0
    cdef bint pays_for_each_tap = job.footprint != NULL or weighs_taps(job)
    cdef int number
    if is_elementwise(job):
        cells *= job.terms + 1
    else:
        for number in range(3):
            overlap += min(job.axes[number].reach - 1, 256 if pays_for_each_tap else 16)
        cells *= input_pixels(job) + output_pixels(job) * (1 + overlap / 2.0)
    return <int64_t>min(cells * max(size_of(job.source_type), 2), 1e18)


cdef inline bint offer(Plan* plan, Entry entry, int instruction_set, int64_t work) noexcept nogil:
    """Offers the job to a unit, with a schedule that has no phases and no scratch memory yet.

    Gives whether the unit took the job.
    """
    cdef Schedule* schedule = &plan.schedule
    schedule.instruction_set, schedule.work, schedule.loads_boxes = instruction_set, work, False
    schedule.check = schedule.make_tables = schedule.before_run = NULL
    schedule.scratch_bytes = schedule.shared_bytes = schedule.more_bytes = 0
    return entry(&plan.job, schedule)


cdef bint offer_to_stage(Plan* plan, const Entry* stage, int64_t work) noexcept nogil:
    cdef int best = plan.schedule.allowed.instruction_set
    return offer(plan, stage[best], best, work)


cdef bint offer_to_variants(Plan* plan, int64_t work) noexcept nogil:
    """Offers the job to each row of variants.h, in the best instruction set that has that row."""
    cdef const Job* job = &plan.job
    cdef Allowed allowed = plan.schedule.allowed
    cdef int number, level, best = allowed.instruction_set
    if pp_is_wide[best] and not suits_wide_vectors(job, allowed.disabled_loops):
        best -= 1
    for number in range(PP_VARIANT_COUNT):
        level = best
        while level > 0 and pp_variants[level][number] == NULL:
            level -= 1
        if pp_variants[level][number] == NULL:
            continue
        # Some job needs each variant that is not optional, so those cannot be disabled.
        if number == allowed.disabled_variant and pp_is_optional[number]:
            continue
        if offer(plan, pp_variants[level][number], level, work):
            return True
    return False


cdef bint choose_variant(Plan* plan) noexcept nogil:
    """Finds the unit for a job with regular windows, and adds the check of a caller's mask."""
    cdef const Job* job = &plan.job
    cdef Allowed allowed = plan.schedule.allowed
    cdef int64_t work = estimate_work(job)
    if loop_ahead(WEIGHTED_UNIT, MOST_LANES, job, allowed.disabled_loops) != NO_LOOP:
        return offer_to_stage(plan, pp_weighted, work)
    if not offer_to_variants(plan, work):
        return False
    if has_checked_mask(job) and plan.schedule.check == NULL:
        pp_masks[allowed.instruction_set](job, &plan.schedule)
    return True


cdef bint choose_for_ranges(Plan* plan) noexcept nogil:
    """The loops for ranges take any types, layouts and missing cells, and so need no stage.

    The gradient of a sum has two: a variant divides dy, and `spreading` hands on the shares.
    """
    cdef const Job* job = &plan.job
    cdef int64_t work = estimate_work(job)
    if job.operation == EXTREMUM_BACKWARD:
        return offer_to_stage(plan, pp_spreading, work)
    if not offer_to_variants(plan, work):
        return False
    if is_backward(job):
        return pp_spreading[plan.schedule.allowed.instruction_set](job, &plan.schedule)
    return True


cdef bint choose_variant_for(Plan* plan, int source_type) noexcept nogil:
    """Makes the job read its source as this type, and looks for a variant that takes it so."""
    plan.job.source_type = source_type
    return choose_variant(plan)


cdef bint choose_wider_variant(Plan* plan) noexcept nogil:
    """Tries the types that hold every cell of the source, from the narrowest."""
    cdef int type = plan.job.source_type
    if type == BOOL and choose_variant_for(plan, UINT8):
        return True
    if type == INT8 and choose_variant_for(plan, INT16):
        return True
    if size_of(type) <= 2 and choose_variant_for(plan, FLOAT32):
        return True
    if size_of(type) < 8 and needs_128_bits(&plan.job):
        return choose_variant_for(plan, INT64)
    return choose_variant_for(plan, FLOAT64)


cdef bint takes_arrays_as_they_lie(Job* job) noexcept nogil:
    """Whether an ordinary loop needs no copy. If it reads a view by rows, this sets the pitches."""
    if not has_only_source_view(job):
        return False
    cdef Operand source = operand_of(job, NULL, SOURCE)
    cdef Tile whole = whole_box(source.extent)
    if source.view != NULL:
        if not (takes_pitches(job) and lies_in_rows(&source, &whole, job.pitches)):
            return False
    return job.source_type == job.stored_type


cdef public bint pp_prepare_part(Plan* plan, Allowed allowed) noexcept nogil:
    """Finds a variant for a job without edges, and adds the stage for blocks if its arrays need
    copying.
    """
    cdef Job* job = &plan.job
    pp_complete_axes(job, True)
    job.stored_type, plan.schedule.allowed = job.source_type, allowed
    if not choose_variant(plan):
        if is_elementwise(job) or not choose_wider_variant(plan):
            return False
    if plan.schedule.loads_boxes or takes_arrays_as_they_lie(job):
        return True
    return offer_to_stage(plan, pp_blocks, plan.schedule.work)


cdef bint choose_stage(Plan* plan, Allowed allowed) noexcept nogil:
    """Gives pyramids, edges and most missing cells to their stages, and other jobs to a variant.

    The stages call prepare_part for their blocks.
    """
    cdef const Job* job = &plan.job
    plan.schedule.allowed = allowed
    if job.regions != NULL:
        return offer_to_variants(plan, 0)
    if has_ranges(job):
        return choose_for_ranges(plan)
    if job.pyramid != NULL:
        return offer_to_stage(plan, pp_pyramid, estimate_work(job))
    if has_edges(job) or needs_missing_stage(job):
        if is_backward(job):
            return offer_to_stage(plan, pp_backward, 2 * estimate_work(job))
        return offer_to_stage(plan, pp_forward, 2 * estimate_work(job))
    # The stage takes such a job if the borders are thin, and spares the loop its counting.
    if has_gaps_only_at_borders(job) and offer_to_stage(plan, pp_forward, estimate_work(job)):
        return True
    if not pp_prepare_part(plan, allowed):
        return False
    # A gradient's bands hold whole rows or slices, however large those are. Blocks do not.
    if is_backward(job) and plan.schedule.scratch_bytes > LARGEST_BAND_BYTES:
        return offer_to_stage(plan, pp_blocks, plan.schedule.work)
    return True


cdef double bytes_of(const Job* job, int role) noexcept nogil:
    cdef Operand operand = operand_of(job, NULL, role)
    cdef Tile whole = whole_box(operand.extent)
    return <double>cells_in(&whole) * size_of(operand.type)


cdef public bint pp_prepare(Plan* plan, Allowed allowed) noexcept nogil:
    """Prepares a caller's job, and limits its threads to what its scratch memory allows."""
    cdef Job* job = &plan.job
    cdef Schedule* schedule = &plan.schedule
    cdef Axis* axis
    cdef bint has_short_windows = False
    cdef int number
    for number in range(3):
        axis = &job.axes[number]
        axis.place = AxisPlace(0, 0, axis.length, axis.outputs)
        has_short_windows = has_short_windows or has_short_window(axis)
    job.place = PlanePlace(0, 0, job.inner)
    job.cell_type = job.stored_type = job.source_type
    memset(job.pitches, 0, sizeof(job.pitches))
    pp_complete_axes(job, False)
    job.missing.misses_padding = has_short_windows and job.footprint != NULL
    if has_gaps_only_at_borders(job) and not has_short_windows:
        job.missing.min_count = 1  # it can make no gap, so nothing needs to count the cells
    cdef double budget = min(bytes_of(job, SOURCE) + bytes_of(job, TARGET), 1e18)
    if not allowed.scratch_bytes:
        allowed.scratch_bytes = max(<int64_t>budget // LEAST_THREADS, <int64_t>FREE_SCRATCH)
    if not choose_stage(plan, allowed):
        return False
    if job.weights_type != ABSENT:
        pp_cell_weights[allowed.instruction_set](job, schedule)
    cdef int64_t each = schedule.scratch_bytes + schedule.more_bytes
    schedule.most_threads = INT64_MAX if each <= FREE_SCRATCH else <int64_t>budget // each
    return True
