"""Give a job to the first variant that takes it."""

from libc.stdint cimport int64_t

from core.cells cimport size_of
from core.geometry cimport pp_complete_axes
from core.job cimport Job, Phase, input_pixels, output_pixels
from core.masks cimport CHECK_SCRATCH_BYTES
from core.operations cimport ELEMENTWISE, MASK_IN_RANGE, MASK_IN_WINDOW, OPERATIONS
from platform.machine cimport pp_instruction_set

# setup.py writes it from variants.h and simd/instruction_sets.h. NULL stands for one not built.
cdef extern from "registry.h" nogil:
    ctypedef bint (*Entry "pp_entry")(void* job) noexcept nogil
    enum:
        PP_VARIANT_COUNT
    const Entry pp_variants[][PP_VARIANT_COUNT]
    void* const pp_mask_checks[]


cdef public bint pp_prepare(Job* job) noexcept nogil:
    cdef int number, level = pp_instruction_set()
    pp_complete_axes(job)
    cdef double cells = <double>job.outer * job.inner
    cdef int64_t overlap = 0
    if OPERATIONS[job.operation].direction == ELEMENTWISE:
        cells *= job.options.inputs + 1
    else:
        for number in range(3):
            overlap += min(job.axes[number].reach - 1, 16)
        cells *= input_pixels(job) + output_pixels(job) * (1 + overlap / 2.0)
    for number in range(PP_VARIANT_COUNT):
        job.scratch_bytes = 0
        job.work = <int64_t>min(cells * max(size_of(job.source_type), 2), 1e18)
        if pp_variants[level][number] != NULL and pp_variants[level][number](job):
            break
    else:
        return False
    job.check = NULL
    if OPERATIONS[job.operation].mask in (MASK_IN_WINDOW, MASK_IN_RANGE):
        if not job.options.compact_mask:
            job.check = <Phase>pp_mask_checks[level]
            job.scratch_bytes = max(job.scratch_bytes, <int64_t>CHECK_SCRATCH_BYTES)
    return True
