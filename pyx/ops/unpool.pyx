"""Unpooling and its gradient, which move cells of any type by a mask, one plane at a time."""

from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memcpy, memset

from core.cells cimport size_of
from core.job cimport Axis, Buffers, Job, Task, input_pixels, output_pixels, task_begin, task_end
from core.masks cimport mask_entry
from core.operations cimport UNPOOL, UNPOOL_BACKWARD
from core.selection cimport BY_INDEX
from core.tiles cimport start_tiling
from core.windows cimport start_of
from platform.interrupt cimport clear, count_work


cdef inline void unpool_plane(
    const Job* job, const Buffers* buffers, int64_t plane, int64_t size
) noexcept nogil:
    cdef int64_t inner = job.inner, pixels = output_pixels(job), cells = input_pixels(job) * inner
    cdef int64_t _pixel, channel, index, at = plane * pixels * inner
    cdef int64_t work = 0
    cdef int mask_type = job.mask_type
    cdef const char* source = buffers.source
    cdef const char* mask = buffers.mask
    cdef char* target = buffers.target + plane * cells * size
    clear(target, cells * size)
    for _pixel in range(pixels):
        count_work(&work, inner)
        for channel in range(inner):
            index = mask_entry(mask, mask_type, at)
            if index >= 0:
                memcpy(target + (index * inner + channel) * size, source + at * size, size)
            at += 1


cdef int64_t index_of_tap(const Job* job, int64_t pixel, int64_t tap) noexcept nogil:
    """The index that a compact mask's entry stands for, or -1."""
    cdef const Axis* axis
    cdef int64_t cell, index = 0, scale = 1
    cdef int number
    for number in range(2, -1, -1):
        axis = &job.axes[number]
        cell = start_of(axis, pixel % axis.outputs) + tap % axis.kernel * axis.dilation
        if not 0 <= cell < axis.length:
            return -1
        index += cell * scale
        scale *= axis.length
        pixel //= axis.outputs
        tap //= axis.kernel
    return -1 if tap else index


cdef inline void read_plane(
    const Job* job, const Buffers* buffers, int64_t plane, int64_t size, uint8_t* taken
) noexcept nogil:
    """Runs backward, so that the last writer is the first to claim its cell's bit in `taken`."""
    cdef int64_t inner = job.inner, pixels = output_pixels(job), cells = input_pixels(job) * inner
    cdef int64_t pixel, channel, index, cell, at = (plane + 1) * pixels * inner, work = 0
    cdef const char* source = buffers.source + plane * cells * size
    if job.options.last_writer:
        clear(taken, cells // 8 + 1)
    for pixel in range(pixels - 1, -1, -1):
        count_work(&work, inner)
        for channel in range(inner - 1, -1, -1):
            at -= 1
            index = mask_entry(buffers.mask, job.mask_type, at)
            if job.options.compact_mask:
                index = index_of_tap(job, pixel, index)
            cell = index * inner + channel
            if index < 0 or (job.options.last_writer and taken[cell >> 3] >> (cell & 7) & 1):
                memset(buffers.target + at * size, 0, size)
                continue
            memcpy(buffers.target + at * size, source + cell * size, size)
            if job.options.last_writer:
                taken[cell >> 3] |= 1 << (cell & 7)


cdef inline void move_plane(
    const Job* job, const Buffers* buffers, int64_t plane, int64_t size, char* scratch
) noexcept nogil:
    if job.operation == UNPOOL:
        unpool_plane(job, buffers, plane, size)
    else:
        read_plane(job, buffers, plane, size, <uint8_t*>scratch)


cdef void move_planes(const Job* job, const Buffers* buffers, const Task* task) noexcept nogil:
    cdef int64_t plane, size = size_of(job.source_type), work = 0
    for plane in range(task_begin(task, job.outer), task_end(task, job.outer)):
        count_work(&work, (input_pixels(job) + output_pixels(job)) * job.inner)
        if size == 4:
            move_plane(job, buffers, plane, 4, task.scratch)
        else:
            move_plane(job, buffers, plane, size, task.scratch)


cdef public bint pp_variant(void* opaque) noexcept nogil:
    cdef Job* job = <Job*>opaque
    if job.operation != UNPOOL and job.operation != UNPOOL_BACKWARD:
        return False
    start_tiling(job, False)
    job.tiling.count = job.outer
    job.scratch_bytes = input_pixels(job) * job.inner // 8 + 1 if job.options.last_writer else 0
    job.loop, job.run = BY_INDEX, move_planes
    return True
