"""Lp pooling."""

from libc.stdint cimport int64_t

from core.job cimport Job
from core.operands cimport Operands
from core.operations cimport LP
from core.schedule cimport Schedule, Task
from loops.per_window.per_window cimport Run, plan_visits, visit_task, write_outputs
from reducers.norm cimport Norms, find_norms
from simd.vector cimport v_multiply, vec


cdef inline void write_norms(const Run* run, void* scratch) noexcept nogil:
    """Writes the norms of a run of windows to the target."""
    cdef Norms* norms = <Norms*>scratch
    cdef vec* roots = norms.roots.values
    cdef int64_t at
    find_norms(run, norms, run.operands.source, run.job.source_type)
    if norms.scaled:
        for at in range(run.vectors):
            roots[at] = v_multiply(norms.scales[at], roots[at])
    write_outputs(run, run.operands.target, run.job.target_type, roots)


cdef void lp(
    const Job* job, const Schedule* schedule, const Operands* operands, const Task* task
) noexcept nogil:
    visit_task(job, &schedule.tiling, operands, task, write_norms)


cdef bint take_job(const Job* job, Schedule* schedule) noexcept nogil:
    if job.operation != LP:
        return False
    plan_visits(job, schedule, sizeof(Norms))
    schedule.run = lp
    return True


include "core/choice/entry.pxi"
