"""Give a job to the first variant that takes it, if need be through a stage."""

from libc.stdint cimport int64_t
from libc.string cimport memset

from core.cells cimport BOOL, FLOAT32, FLOAT64, INT16, INT64, INT8, UINT8, size_of
from core.edges cimport has_edges
from core.geometry cimport pp_complete_axes
from core.job cimport (
    OPERANDS, SOURCE, TARGET, Axis, Job, counts_present_cells, has_checked_mask, input_pixels,
    is_backward, needs_128_bits, output_pixels, takes_pitches,
)
from core.missing cimport needs_screening
from core.operations cimport AVERAGE, ELEMENTWISE, OPERATIONS, SUM
from core.pyramid cimport Pyramid
from core.tiles cimport Tile, whole_box
from core.choice.width cimport suits_wide_vectors
from stages.boxes cimport Operand, lies_in_rows, operand_of

# setup.py writes it from variants.h and simd/instruction_sets.h. NULL stands for one not built.
cdef extern from "registry.h" nogil:
    ctypedef bint (*Entry "pp_entry")(void* job) noexcept nogil
    enum:
        PP_VARIANT_COUNT
    const Entry pp_variants[][PP_VARIANT_COUNT]
    const bint pp_is_wide[]
    const Entry pp_blocks[]
    const Entry pp_masks[]
    const Entry pp_forward[]
    const Entry pp_backward[]
    const Entry pp_area[]

cdef enum:
    LARGEST_BAND = 2 * 1024 * 1024  # bytes


cdef int64_t estimate_work(const Job* job) noexcept nogil:
    cdef double cells = <double>job.outer * job.inner
    cdef int64_t overlap = 0
    cdef int number
    if OPERATIONS[job.operation].direction == ELEMENTWISE:
        cells *= job.options.inputs + 1
    else:
        for number in range(3):
            overlap += min(job.axes[number].reach - 1, 16)
        cells *= input_pixels(job) + output_pixels(job) * (1 + overlap / 2.0)
    return <int64_t>min(cells * max(size_of(job.source_type), 2), 1e18)


cdef bint choose_variant(Job* job) noexcept nogil:
    cdef int64_t work = estimate_work(job)
    cdef int number, best = job.best_instruction_set
    cdef Entry variant
    if pp_is_wide[best] and not suits_wide_vectors(job):
        best -= 1
    for number in range(PP_VARIANT_COUNT):
        job.instruction_set = best
        while job.instruction_set > 0 and pp_variants[job.instruction_set][number] == NULL:
            job.instruction_set -= 1
        variant = pp_variants[job.instruction_set][number]
        job.scratch_bytes = job.shared_bytes = job.more_bytes = 0
        job.work, job.loads_boxes, job.check = work, False, NULL
        memset(job.earlier, 0, sizeof(job.earlier))
        if variant != NULL and variant(job):
            if has_checked_mask(job) and job.check == NULL:
                pp_masks[job.best_instruction_set](job)
            return True
    return False


cdef bint choose_wider_variant(Job* job) noexcept nogil:
    """Tries the types that hold the source's cells, from the narrowest."""
    cdef int type = job.source_type
    job.source_type = UINT8 if type == BOOL else INT16
    if type in (BOOL, INT8) and choose_variant(job):
        return True
    job.source_type = FLOAT32
    if size_of(type) <= 2 and choose_variant(job):
        return True
    job.source_type = INT64
    if job.operation in (AVERAGE, SUM) and size_of(type) < 8 and needs_128_bits(job):
        return choose_variant(job)
    job.source_type = FLOAT64
    return choose_variant(job)


cdef public bint pp_prepare_part(Job* job) noexcept nogil:
    cdef Tile whole
    cdef Operand source
    cdef int role, given_type = job.source_type
    cdef bint strided = False
    pp_complete_axes(job, True)
    job.stored_type = given_type
    if counts_present_cells(job):
        job.source_type, job.work = FLOAT64, 4 * estimate_work(job)
        return pp_blocks[job.best_instruction_set](job)
    if not choose_variant(job):
        if OPERATIONS[job.operation].direction == ELEMENTWISE or not choose_wider_variant(job):
            return False
    if job.loads_boxes:
        return True
    for role in range(TARGET, OPERANDS):
        strided = strided or job.views[role] != NULL
    if job.views[SOURCE] != NULL and not strided:
        source = operand_of(job, NULL, SOURCE)
        whole = whole_box(source.extent)
        strided = not (takes_pitches(job) and lies_in_rows(&source, &whole, job.pitches))
    if strided or job.source_type != given_type:
        return pp_blocks[job.best_instruction_set](job)
    return True


cdef public bint pp_prepare(Job* job, int best_instruction_set) noexcept nogil:
    cdef Axis* axis
    cdef int number
    for number in range(3):
        axis = &job.axes[number]
        axis.first_cell = axis.first_output = 0
        axis.all_cells, axis.all_outputs = axis.length, axis.outputs
    job.first_plane, job.first_channel, job.all_channels = 0, 0, job.inner
    job.cell_type = job.stored_type = job.source_type
    job.best_instruction_set = job.instruction_set = best_instruction_set
    memset(job.pitches, 0, sizeof(job.pitches))
    pp_complete_axes(job, False)
    if has_edges(job) or needs_screening(job):
        job.work = 2 * estimate_work(job)
        if is_backward(job):
            return pp_backward[best_instruction_set](job)
        return pp_forward[best_instruction_set](job)
    if not pp_prepare_part(job):
        return False
    # A gradient's bands hold whole rows or slices, however large those are. Blocks do not.
    if is_backward(job) and job.scratch_bytes > LARGEST_BAND:
        return pp_blocks[job.best_instruction_set](job)
    return True


cdef public bint pp_prepare_pyramid(Pyramid* pyramid, int best_instruction_set) noexcept nogil:
    pyramid.job.instruction_set = best_instruction_set
    return pp_area[best_instruction_set](pyramid)
