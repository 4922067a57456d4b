"""The threads of one phase of a job. The binding and the C library each start their own."""

from libc.stdint cimport int64_t

from job cimport PP_MOST_THREADS, Buffers, Job, Phase

cdef struct Member:
    int taken  # of the shares that it starts with, by anyone
    int faulty_share  # the first that it ran, or else past the last
    int64_t fault

cdef struct Team:
    const Job* job
    const Buffers* buffers
    Phase phase
    int threads, shares_each
    Member members[PP_MOST_THREADS]

# Call pp_muster, then pp_work once for each of the team's threads, then pp_first_fault.
cdef extern void pp_muster(
    Team* team, const Job* job, bint checking, const Buffers* buffers
) noexcept nogil
cdef extern void pp_work(void* team, int thread) noexcept nogil
cdef extern int64_t pp_first_fault(const Team* team) noexcept nogil
