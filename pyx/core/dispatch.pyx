"""Give a job its kernel."""

from libc.stdint cimport int64_t

from cells cimport size_of
from job cimport ELTWISE, Job, input_pixels, output_pixels, pp_complete_axes, pp_instruction_set

cdef extern from "registry.h" nogil:
    ctypedef bint (*Entry "pp_entry")(void* job) noexcept nogil
    const Entry pp_variants[][2]
    const int PP_VARIANT_COUNT


cdef public bint pp_prepare(Job* job) noexcept nogil:
    """Gives False if no kernel takes these types."""
    cdef int number, level = pp_instruction_set()
    pp_complete_axes(job)
    cdef double cells = <double>job.outer * job.inner
    cdef int64_t overlap = 0
    if job.rule.kernel >= ELTWISE:
        cells *= job.rule.inputs + 1
    else:
        for number in range(3):
            overlap += min(job.axes[number].reach - 1, 16)
        cells *= input_pixels(job) + output_pixels(job) * (1 + overlap / 2.0)
    for number in range(PP_VARIANT_COUNT):
        job.check = NULL
        job.scratch_bytes = 0
        job.work = <int64_t>min(cells * max(size_of(job.source_type), 2), 1e18)
        if pp_variants[number][level] != NULL and pp_variants[number][level](job):
            return True
    return False
