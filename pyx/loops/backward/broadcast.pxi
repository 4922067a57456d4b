# The loop for a global average's gradient: every pixel of a plane gets the same values.

from libc.stdint cimport int64_t
from libc.string cimport memcpy

from core.cells cimport read_cell, size_of
from core.job cimport Job, input_pixels
from core.operands cimport Operands
from core.schedule cimport Schedule, Task, task_begin, task_end
from core.tiles cimport start_tiling
from core.windows cimport first_divisor
from platform.compiler cimport PREFETCH_BYTES, prefetch
from platform.interrupt cimport count_work
from simd.vector cimport LANES, STORED_TYPE, lane_t, v_all, v_divide, v_load, v_store, vectors_for

cdef enum:
    LONGEST_COPY = 4096  # bytes, so that its source stays in the first-level cache


cdef inline void fill_with_value(char* target, int64_t cells, lane_t value) noexcept nogil:
    """Fills a plane of one channel. The last vector overlaps the vector before it."""
    cdef int64_t cell = 0, size = size_of(STORED_TYPE)
    while cell + LANES < cells:
        prefetch(target + cell * size + PREFETCH_BYTES)
        v_store(target + cell * size, v_all(value))
        cell += LANES
    v_store(target + (cells - LANES) * size, v_all(value))


cdef inline void fill_with_pixel(
    char* target, int64_t cells, const char* dy, int64_t channels, lane_t divisor
) noexcept nogil:
    """Writes dy / divisor to the first pixel, and copies that over the plane in growing steps."""
    cdef int64_t vector, at, size = size_of(STORED_TYPE), done = channels * size, step = done
    for vector in range(vectors_for(channels)):
        at = min(vector * LANES, channels - LANES) * size
        v_store(target + at, v_divide(v_load(dy + at), v_all(divisor)))
    while done < cells * size:
        memcpy(target + done, target, min(step, cells * size - done))
        done += step
        if done <= LONGEST_COPY:
            step = done


cdef void run_broadcast(
    const Job* job, const Schedule* schedule, const Operands* operands, const Task* task
) noexcept nogil:
    cdef int64_t inner = job.inner, cells = input_pixels(job) * inner, size = size_of(STORED_TYPE)
    cdef lane_t divisor = first_divisor(job)
    cdef int64_t plane, work = 0
    cdef const char* dy
    cdef char* target
    for plane in range(task_begin(task, job.outer), task_end(task, job.outer)):
        dy, target = operands.source + plane * inner * size, operands.target + plane * cells * size
        count_work(&work, cells)
        if inner == 1:
            fill_with_value(target, cells, <lane_t>read_cell(dy, STORED_TYPE, 0) / divisor)
        else:
            fill_with_pixel(target, cells, dy, inner, divisor)


cdef int64_t plan_broadcast "pp_plan_broadcast"(const Job* job, Schedule* schedule) noexcept nogil:
    start_tiling(&schedule.tiling, job, False)
    schedule.run = run_broadcast
    return 0
