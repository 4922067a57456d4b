"""The stage after a loop: see store.pyx."""

from libc.stdint cimport int64_t

from core.job cimport Job
from core.operands cimport Operands
from core.schedule cimport Schedule
from core.tiles cimport Tile

# Results that a loop left in its scratch, row after row of one tile. Pitches are in cells.
cdef struct Buffered:
    const char* cells
    int type
    int64_t row_pitch, pixel_pitch

cdef extern from *:
    """
    #define pp_store_tile PP_JOIN(pp_store_tile_, PP_ISA)
    """

cdef extern void store_tile "pp_store_tile"(
    const Job* job, const Schedule* schedule, const Operands* operands, const Tile* tile,
    const Buffered* buffered, bint is_mask,
) noexcept nogil
