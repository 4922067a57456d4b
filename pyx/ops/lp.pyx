"""Lp pooling."""

from libc.stdint cimport int64_t

from cells cimport FLOAT32, write_cell
from job cimport LP, NO_FAULT, Buffers, Job
from norm cimport Norm, norm_of
from taps cimport Window, plan_visits, visit_share


cdef inline bint write_norm(const Window* window, void* _context) noexcept nogil:
    cdef const Job* job = window.job
    cdef Norm norm
    if job.source_type == FLOAT32:
        norm = norm_of(window, window.buffers.source, FLOAT32)
    else:
        norm = norm_of(window, window.buffers.source, job.source_type)
    write_cell(window.buffers.target, job.target_type, window.output, norm.scale * norm.root)
    return True


cdef int64_t lp(
    const Job* job, const Buffers* buffers, int share, int shares, char* scratch
) noexcept nogil:
    visit_share(job, buffers, share, shares, write_norm, NULL)
    return NO_FAULT


cdef public bint pp_variant(void* opaque) noexcept nogil:
    cdef Job* job = <Job*>opaque
    if job.rule.kernel != LP:
        return False
    plan_visits(job)
    job.run = lp
    return True
