"""Stopping a job that is under way: see interrupt.h."""

from libc.stdint cimport int64_t

from platform.compiler cimport unlikely

ctypedef public int (*Poll)() noexcept nogil

cdef extern from "platform/interrupt.h" nogil:
    ctypedef struct Interrupt "pp_interrupt":
        Poll poll
        bint stopped
    void run_interruptibly "pp_run_interruptibly"(
        Interrupt* interrupt, bint polls, void (*body)(void*) noexcept nogil, void* context
    )
    void checkpoint "pp_checkpoint"()
    void wait_interruptibly "pp_wait_interruptibly"(const int* unfinished)
    void clear "pp_clear"(void* memory, int64_t bytes)

cdef enum:
    CELLS_PER_CHECKPOINT = 1 << 16
    MOST_UNINTERRUPTED = 1 << 23  # cells that a loop without checkpoints may write


cdef inline void count_work(int64_t* since_checkpoint, int64_t cells) noexcept nogil:
    """For a loop whose steps may each be too short for a checkpoint of their own."""
    since_checkpoint[0] += cells
    if unlikely(since_checkpoint[0] >= CELLS_PER_CHECKPOINT):
        since_checkpoint[0] = 0
        checkpoint()
