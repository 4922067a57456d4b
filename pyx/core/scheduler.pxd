"""The threads of one phase of a job. The binding and the C library each start their own."""

from libc.stdint cimport int64_t, uint8_t

from core.job cimport Buffers, Job, Phase
from platform.interrupt cimport Interrupt, Poll
from platform.machine cimport PP_MOST_THREADS

cdef struct Team:
    const Job* job
    Buffers buffers
    Phase phase
    Interrupt interrupt
    int threads, tasks_each, unfinished
    int64_t fault
    uint8_t taken[PP_MOST_THREADS]  # of the tasks that each thread starts with, by anyone

# Call pp_form_team, then pp_work once for each of the team's threads, then read its fault.
cdef extern int pp_count_threads(const Job* job) noexcept nogil
cdef extern void pp_form_team(
    Team* team, const Job* job, Phase phase, const Buffers* buffers, Poll poll
) noexcept nogil
cdef extern void pp_work(void* team, int thread) noexcept nogil
