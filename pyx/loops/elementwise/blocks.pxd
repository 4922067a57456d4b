# What the elementwise kernels share: a job of `outer` cells, cut into blocks.

cdef enum:
    FLAT_BLOCK = 4096


cdef void plan_flat(Job* job, Phase run, int64_t scratch_bytes) noexcept nogil:
    start_tiling(job, False)
    cut_exactly(&job.tiling, PLANE, FLAT_BLOCK)  # so that only the last block has a tail
    job.scratch_bytes = scratch_bytes
    job.run = run
