# Between planes that lie one after another, and vectors that hold one pixel of each.
#
# The planes of a tile are one stretch of memory, which no processor would foresee from the order of
# reading. So each step prefetches its share of the next tile, in order.

from libc.stdint cimport int64_t

from core.cells cimport size_of
from platform.compiler cimport prefetch
from reducers.interface cimport Result
from simd.vector cimport CELL_BYTES, LANES, MASKING, STORED_TYPE, v_load, v_transpose, vec
from stages.sink cimport Sink, emit


cdef inline void prefetch_share(const char* first, int64_t at, int64_t size) noexcept nogil:
    """Prefetches the part of the next tile that goes with the square from pixel `at`."""
    cdef int64_t line
    for line in range(LANES * LANES * size // 64):
        prefetch(first + at * LANES * size + 64 * line)


cdef inline void prefetch_lines(const char** next, int64_t lines) noexcept nogil:
    cdef int64_t _line
    for _line in range(lines):
        prefetch(next[0])
        next[0] += 64


cdef inline void load_pixels(
    vec* pixels, const char* planes, int64_t plane_cells, int64_t at
) noexcept nogil:
    """Loads LANES pixels of LANES planes, from pixel `at` on, and writes a vector for each pixel.
    """
    cdef vec square[LANES]
    cdef const char* cells = planes + at * CELL_BYTES
    cdef int lane
    prefetch_share(planes + LANES * plane_cells * CELL_BYTES, at, CELL_BYTES)
    for lane in range(LANES):
        square[lane] = v_load(cells)
        cells += plane_cells * CELL_BYTES
    v_transpose(square)
    for lane in range(LANES):
        pixels[lane] = square[lane]


cdef void store_pixels(
    const Sink* shared, const Result* ring, int64_t ring_size, int64_t plane_cells, int64_t at
) noexcept nogil:
    """Transposes LANES pixels of the ring of results, from pixel `at` on, and emits them.

    A plane of fewer than LANES pixels runs on into the next plane, which then overwrites the
    excess.
    """
    cdef Sink sink = shared[0]
    cdef vec values[LANES]
    cdef vec entries[LANES]
    cdef int lane
    prefetch_share(sink.values + LANES * plane_cells * sink.size, at, size_of(STORED_TYPE))
    for lane in range(LANES):
        values[lane] = ring[(at + lane) & (ring_size - 1)].values
    v_transpose(values)
    for lane in range(LANES):
        entries[lane] = ring[(at + lane) & (ring_size - 1)].extra if MASKING else values[lane]
    if MASKING:
        v_transpose(entries)
    for lane in range(LANES):
        emit(&sink, at + lane * plane_cells, Result(values[lane], entries[lane]))
