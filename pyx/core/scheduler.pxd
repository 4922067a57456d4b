"""The threads of one phase of a job. The binding and the C library each start their own."""

from libc.stdint cimport int64_t, uint8_t

from interrupt cimport Interrupt, Poll
from job cimport PP_MOST_THREADS, Buffers, Job, Phase

cdef struct Team:
    const Job* job
    const Buffers* buffers
    Phase phase
    Interrupt interrupt
    int threads, shares_each, unfinished
    int64_t fault  # of the first share that had one
    int faulty_share
    char fault_lock
    uint8_t taken[PP_MOST_THREADS]  # of the shares that each thread starts with, by anyone

# Call pp_muster, then pp_work once for each of the team's threads, then read its fault.
cdef extern void pp_muster(
    Team* team, const Job* job, bint checking, const Buffers* buffers, Poll poll
) noexcept nogil
cdef extern void pp_work(void* team, int thread) noexcept nogil
