"""Lp pooling."""

from core.cells cimport FLOAT32, write_cell
from core.job cimport Buffers, Job, Task
from core.operations cimport LP
from loops.per_window.per_window cimport Window, plan_visits, visit_task
from reducers.norm cimport Norm, norm_of


cdef inline void write_norm(const Window* window, void* _context) noexcept nogil:
    cdef const Job* job = window.job
    cdef Norm norm
    if job.source_type == FLOAT32:
        norm = norm_of(window, window.buffers.source, FLOAT32)
    else:
        norm = norm_of(window, window.buffers.source, job.source_type)
    write_cell(window.buffers.target, job.target_type, window.output, norm.scale * norm.root)


cdef void lp(const Job* job, const Buffers* buffers, const Task* task) noexcept nogil:
    visit_task(job, buffers, task, write_norm)


cdef public bint pp_variant(void* opaque) noexcept nogil:
    cdef Job* job = <Job*>opaque
    if job.operation != LP:
        return False
    plan_visits(job)
    job.run = lp
    return True
