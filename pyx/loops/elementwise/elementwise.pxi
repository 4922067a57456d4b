# The elementwise maximum: a window whose taps are the inputs.

include "flat.pxi"


cdef inline void max_block(
    const Job* job, const Buffers* buffers, const Tile* tile, Sink sink, bint guarded
) noexcept nogil:
    cdef Constants constants = constants_for(job)
    cdef int type = job.source_type
    cdef int64_t size = cell_bytes(type), inputs = job.rule.inputs, vector, number, offset
    cdef const char* array
    cdef State state, no_note = note_all(Note(1, 1, 0))
    cdef vec cells
    for vector in range(vectors_for(size_along(tile, PLANE))):
        offset = (tile.begin[PLANE] + vector * LANES) * size
        state = empty()
        for number in range(inputs - 1, -1, -1):
            array = buffers.inputs[number]
            if guarded:
                cells = v_load_before(array + offset, type, array + job.outer * size)
            else:
                prefetch(array + offset + PREFETCH_BYTES // 4)
                cells = v_load(array + offset, type)
            state = combine(seed(&constants, cells, t_all(number), all_valid()), state, True)
        emit(&sink, vector * LANES, finish(&constants, state, no_note, no_note, False))


cdef int64_t eltwise_max(
    const Job* job, const Buffers* buffers, int share, int shares, char* scratch
) noexcept nogil:
    cdef uintptr_t room = <uintptr_t>scratch
    cdef Sink stage = carve_stage(job, &room, FLAT_BLOCK)
    cdef Tile tile = first_tile(&job.tiling, share, shares)
    while tile.left:
        if converts_results(job) or size_along(&tile, PLANE) % LANES:
            max_block(job, buffers, &tile, stage, True)
            deliver_stage(job, buffers, &tile, &stage, 1, 1)
        else:
            max_block(job, buffers, &tile, direct_sink(job, buffers, tile.begin[PLANE]), False)
        next_tile(&job.tiling, &tile)
    return NO_FAULT


cdef bint plan_eltwise_max(Job* job) noexcept nogil:
    cdef uintptr_t scratch = 0
    if job.mask_type != ABSENT and not MASKING:
        return False
    carve_stage(job, &scratch, FLAT_BLOCK)
    plan_flat(job, eltwise_max, scratch)
    return True
