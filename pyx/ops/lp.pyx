"""Lp pooling."""

from libc.stdint cimport int64_t

from core.job cimport Buffers, Job, Task
from core.operations cimport LP
from loops.per_window.per_window cimport Run, plan_visits, visit_task, write_outputs
from reducers.norm cimport Norms, find_norms
from simd.vector cimport v_multiply, vec


cdef inline void write_norms(const Run* run, void* scratch) noexcept nogil:
    cdef Norms* norms = <Norms*>scratch
    cdef vec* roots = norms.roots.values
    cdef int64_t at
    find_norms(run, norms, run.buffers.source, run.job.source_type)
    for at in range(run.vectors if norms.scaled else 0):
        roots[at] = v_multiply(norms.scales[at], roots[at])
    write_outputs(run, run.buffers.target, run.job.target_type, roots)


cdef void lp(const Job* job, const Buffers* buffers, const Task* task) noexcept nogil:
    visit_task(job, buffers, task, write_norms)


cdef public bint pp_variant(void* opaque) noexcept nogil:
    cdef Job* job = <Job*>opaque
    if job.operation != LP:
        return False
    plan_visits(job, sizeof(Norms))
    job.run = lp
    return True
