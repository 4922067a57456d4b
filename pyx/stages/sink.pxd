"""A sink is where a loop's vectors of results go.

It points straight into the target and the mask if they take whole vectors of the loop's types.
Otherwise it points into a buffer in scratch memory, which store.pyx then converts and packs.
"""

from libc.stdint cimport int64_t, uintptr_t
from libc.string cimport memcpy

from core.bits cimport next_after
from core.cells cimport ABSENT, INT128, UINT8, is_floating, size_of
from core.job cimport Job, has_short_quotients
from core.missing cimport blends_target, fill_of
from core.operands cimport Operands
from core.operations cimport SUM
from core.schedule cimport Schedule
from core.tiles cimport Tile, allocate_from
from reducers.interface cimport Result
from simd.vector cimport (
    FLOAT_LANES, INTEGER_TYPE, LANE_BYTES, MASKING, OMITTING, STORED_TYPE, STORES_BYTE_SUMS,
    STORES_QUOTIENTS, Replacements, i_store_narrow, i_store_quotients, v_store, v_store_lanes,
    v_store_pairs,
)
from stages.store cimport Buffered, store_tile

cdef struct Sink:
    char* values
    char* entries  # NULL without a mask
    bint byte_entries
    int size  # of a value; the rest serve STORES_QUOTIENTS
    bint floating, divides, corrects
    Replacements replacements


cdef inline int buffered_value_type(const Job* job, const Schedule* schedule) noexcept nogil:
    """Gives the type in which `emit` writes values."""
    if STORES_QUOTIENTS or STORES_BYTE_SUMS:
        return schedule.quotient_type
    # One variant serves both signs of an integer type.
    return STORED_TYPE if FLOAT_LANES or STORED_TYPE == INT128 else job.source_type


cdef inline int buffered_entry_type(const Job* job) noexcept nogil:
    """Gives the type in which `emit` writes mask entries."""
    return UINT8 if job.mask_type == UINT8 else INTEGER_TYPE


cdef inline bint converts_values(const Job* job, const Schedule* schedule) noexcept nogil:
    """Whether the values must be converted or blended on their way into the target."""
    return job.target_type != buffered_value_type(job, schedule) or blends_target(job)


cdef inline bint converts_results(const Job* job, const Schedule* schedule) noexcept nogil:
    """Whether the results must go through a buffer, whatever the tile's shape."""
    return converts_values(job, schedule) or job.mask_type not in (ABSENT, buffered_entry_type(job))


cdef inline Sink no_sink(const Job* job, const Schedule* schedule) noexcept nogil:
    """Gives a sink for the job that points nowhere yet."""
    cdef int type = schedule.quotient_type if STORES_QUOTIENTS or STORES_BYTE_SUMS else STORED_TYPE
    cdef Sink sink
    sink.values = sink.entries = NULL
    sink.byte_entries, sink.size = job.mask_type == UINT8, size_of(type)
    sink.floating, sink.divides = is_floating(type), job.operation != SUM
    sink.corrects = sink.divides and not (sink.floating or has_short_quotients(job))
    if STORES_QUOTIENTS and OMITTING:
        sink.replacements.fill = fill_of(job)
        sink.replacements.avoided = sink.replacements.next = job.missing.avoided
        if job.missing.avoids:
            sink.replacements.next = next_after(job.missing.avoided, type)
    return sink


cdef inline Sink allocate_buffer(
    const Job* job, const Schedule* schedule, uintptr_t* scratch, int64_t cells
) noexcept nogil:
    """Gives a sink over scratch memory for so many results, and advances `scratch` past it."""
    cdef Sink buffer = no_sink(job, schedule)
    buffer.values = <char*>allocate_from(scratch, cells * buffer.size)
    if job.mask_type != ABSENT:
        buffer.entries = <char*>allocate_from(scratch, cells * size_of(buffered_entry_type(job)))
    return buffer


cdef inline Sink sink_at(
    const Job* job, const Schedule* schedule, const Operands* operands, int64_t first
) noexcept nogil:
    """Gives a sink that writes straight into the target and the mask, from output `first` on."""
    cdef Sink sink = no_sink(job, schedule)
    sink.values = operands.target + first * sink.size
    if job.mask_type != ABSENT:
        sink.entries = operands.mask + first * size_of(job.mask_type)
    return sink


cdef inline void emit(const Sink* sink, int64_t at, Result result) noexcept nogil:
    """Writes a whole vector of results, from cell `at` of the sink on."""
    if STORES_QUOTIENTS:
        i_store_quotients(
            sink.values, at, result.values, result.extra, sink.size, sink.floating, sink.divides,
            sink.corrects, &sink.replacements,
        )
    elif STORES_BYTE_SUMS and sink.size == LANE_BYTES:
        v_store_lanes(sink.values + at * LANE_BYTES, result.extra)
    elif STORED_TYPE == INT128:
        v_store_pairs(sink.values + at * size_of(INT128), result.values, result.extra)
    else:
        v_store(sink.values + at * size_of(STORED_TYPE), result.values)
    if MASKING and sink.entries != NULL:
        if sink.byte_entries:
            i_store_narrow(sink.entries + at, result.extra, 1)
        else:
            v_store_lanes(sink.entries + at * LANE_BYTES, result.extra)


cdef inline void emit_first(
    const Sink* sink, int64_t at, Result result, int64_t count, const Sink* spare
) noexcept nogil:
    """Writes only the first `count` results of a vector, by way of the buffer `spare`."""
    cdef int64_t entry_bytes = 1 if sink.byte_entries else LANE_BYTES
    emit(spare, 0, result)
    memcpy(sink.values + at * sink.size, spare.values, count * sink.size)
    if MASKING and sink.entries != NULL:
        memcpy(sink.entries + at * entry_bytes, spare.entries, count * entry_bytes)


cdef inline void store_buffer(
    const Job* job, const Schedule* schedule, const Operands* operands, const Tile* tile,
    const Sink* buffer, int64_t row_pitch, int64_t pixel_pitch,
) noexcept nogil:
    """Moves a tile's values and mask entries from a buffer into their arrays.

    Pitches are in cells.
    """
    cdef Buffered buffered = Buffered(
        buffer.values, buffered_value_type(job, schedule), row_pitch, pixel_pitch
    )
    store_tile(job, schedule, operands, tile, &buffered, False)
    if buffer.entries != NULL:
        buffered = Buffered(buffer.entries, buffered_entry_type(job), row_pitch, pixel_pitch)
        store_tile(job, schedule, operands, tile, &buffered, True)
