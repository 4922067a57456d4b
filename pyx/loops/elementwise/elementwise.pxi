# A reducer over several arrays, cell by cell: a window whose taps are the inputs.

from libc.stdint cimport int64_t, uintptr_t

from core.job cimport PLANE, Buffers, Job, Task
from core.tiles cimport Tile, first_tile, next_tile, size_along
from loops.elementwise.blocks cimport BLOCK_CELLS, plan_blocks
from platform.compiler cimport PREFETCH_BYTES, prefetch
from reducers.interface cimport ALIKE, ANYTHING, no_infos
from simd.vector cimport LANES, cell_bytes, i_all, v_load, v_load_before, vec, vectors_for
from stages.sink cimport Sink, carve_stage, converts_results, emit, sink_at, store_stage

# From loops/states.pxi: State, load_all


cdef inline void pool_block(
    const Job* job, const Buffers* buffers, const Tile* tile, Sink sink, bint guarded
) noexcept nogil:
    cdef reducer.Constants constants = reducer.constants_for(job)
    cdef int type = job.source_type
    cdef int64_t size = cell_bytes(type), inputs = job.options.inputs, vector, number, offset
    cdef const char* array
    cdef State state
    cdef vec cells
    for vector in range(vectors_for(size_along(tile, PLANE))):
        offset = (tile.begin[PLANE] + vector * LANES) * size
        state = reducer.empty(ANYTHING)
        for number in range(inputs - 1, -1, -1):
            array = buffers.inputs[number]
            if guarded:
                cells = v_load_before(array + offset, type, array + job.outer * size)
            else:
                prefetch(array + offset + PREFETCH_BYTES // 4)
                cells = v_load(array + offset, type)
            state = reducer.combine(load_all(&constants, cells, i_all(number)), state, ALIKE)
        result = reducer.finish(&constants, state, no_infos(), no_infos(), ANYTHING)
        emit(&sink, vector * LANES, result)


cdef void run_elementwise(const Job* job, const Buffers* buffers, const Task* task) noexcept nogil:
    cdef uintptr_t room = <uintptr_t>task.scratch
    cdef Sink stage = carve_stage(job, &room, BLOCK_CELLS)
    cdef Tile tile = first_tile(&job.tiling, task)
    while tile.left:
        if converts_results(job) or size_along(&tile, PLANE) % LANES:
            pool_block(job, buffers, &tile, stage, True)
            store_stage(job, buffers, &tile, &stage, 1, 1)
        else:
            pool_block(job, buffers, &tile, sink_at(job, buffers, tile.begin[PLANE]), False)
        next_tile(&job.tiling, &tile)


cdef void plan_elementwise(Job* job) noexcept nogil:
    cdef uintptr_t scratch = 0
    carve_stage(job, &scratch, BLOCK_CELLS)
    plan_blocks(job, run_elementwise, scratch)
