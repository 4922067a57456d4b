"""The loop `regions`: RoI pooling and RoIAlign, forward and backward. See core/regions.pxd."""

from libc.stdint cimport int64_t

from core.cells cimport FLOAT64
from core.choice.selection cimport REGIONS
from core.job cimport Job, input_pixels, is_backward, output_pixels
from core.schedule cimport Schedule
from simd.vector cimport LANE_BYTES, LANE_TYPE

# From loops/regions/blocks.pxi: BLOCK_CHANNELS, count_blocks
# From loops/regions/forward.pxi: area_of, parts_per_image, run_forward
# From loops/regions/backward.pxi: run_backward

include "loops/regions/blocks.pxi"
include "loops/regions/forward.pxi"
include "loops/regions/backward.pxi"


cdef bint take_job(const Job* job, Schedule* schedule) noexcept nogil:
    if job.regions == NULL or (job.source_type == FLOAT64) != (LANE_TYPE == FLOAT64):
        return False
    cdef double cells = 8.0 * job.regions.count * output_pixels(job)
    cdef int64_t number, loaded = input_pixels(job)
    schedule.loop, schedule.tiling.count = REGIONS, job.outer * count_blocks(job)
    if is_backward(job):
        schedule.run, cells = run_backward, cells + job.outer * input_pixels(job)
    else:
        schedule.run, loaded = run_forward, 0
        for number in range(job.regions.count):
            loaded = min(loaded + area_of(&job.regions.regions[number]), input_pixels(job))
        schedule.tiling.count *= parts_per_image(job)
    schedule.work = <int64_t>min(cells * job.inner * LANE_BYTES, 1e18)
    # A plane of values, one of mask entries, and one to convert either in.
    schedule.scratch_bytes = 3 * ((output_pixels(job) + 1) * BLOCK_CHANNELS * sizeof(double) + 256)
    schedule.more_bytes = loaded * min(job.inner, <int64_t>BLOCK_CHANNELS) * LANE_BYTES
    return True


include "core/choice/entry.pxi"
