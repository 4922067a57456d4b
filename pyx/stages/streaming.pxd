"""Which results are staged in the cache, and then written past it."""

from libc.stdint cimport int64_t

from core.cells cimport size_of
from core.job cimport Job, input_pixels, is_backward

cdef extern from "platform/cache.h" nogil:
    int64_t pp_last_level_cache()

cdef extern from "simd/streaming.h" nogil:
    const bint CAN_STREAM
    void stream "pp_stream"(char* target, const char* source, int64_t size)
    void finish_streaming "pp_finish_streaming"()


cdef inline bint streams(const Job* job) noexcept nogil:
    """Gradients half as large again as the last-level cache. Most of their time is writing."""
    cdef int64_t size = job.outer * input_pixels(job) * job.inner * size_of(job.target_type)
    return (
        CAN_STREAM and is_backward(job) and job.options.keep == 0
        and size - size // 3 > pp_last_level_cache()
    )
