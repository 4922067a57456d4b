"""What each window of a sum or a mean hands on to each of its cells, going backward.

That is dy over the window's divisor, or 0 for a gap. The loop `ranges` writes these shares to the
memory that the threads have in common, as float64 in dy's shape, and `spreading` reads them.
"""

from libc.stdint cimport int64_t

from core.cells cimport FLOAT64
from core.job cimport SOURCE, Job, is_backward, output_pixels
from core.tiles cimport Tile, cells_in
from loops.ranges.lines cimport Lines
from stages.boxes cimport Operand, load_box, operand_of, store_box


cdef inline int64_t shares_bytes(const Job* job) noexcept nogil:
    return job.outer * output_pixels(job) * job.inner * sizeof(double) if is_backward(job) else 0


cdef inline Operand shares_operand(const Job* job, char* shares) noexcept nogil:
    cdef Operand operand = operand_of(job, NULL, SOURCE)
    operand.cells, operand.type, operand.view = shares, FLOAT64, NULL
    return operand


cdef inline void store_shares(
    const Lines* lines, const Tile* tile, char* shares, const double* counts,
    const double* divisors, double* buffer, char* spare,
) noexcept nogil:
    """Writes the shares of a tile. The last two arguments are scratch of the tile's size."""
    cdef Operand dy = operand_of(lines.job, lines.operands, SOURCE)
    cdef Operand all_shares = shares_operand(lines.job, shares)
    cdef double least = lines.job.missing.min_count
    cdef int64_t at
    load_box(&dy, tile, <char*>buffer, FLOAT64, spare)
    for at in range(cells_in(tile)):
        buffer[at] = buffer[at] / divisors[at] if divisors[at] != 0 and counts[at] >= least else 0
    store_box(&all_shares, tile, <char*>buffer, tile)
