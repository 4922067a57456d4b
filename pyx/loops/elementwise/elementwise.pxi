# A reducer over several arrays, cell by cell: a window whose taps are the inputs.

from libc.stdint cimport int64_t, uintptr_t

from core.cells cimport FLOAT64, size_of
from core.job cimport PLANE, Job
from core.operands cimport Operands
from core.schedule cimport Schedule, Task
from core.tiles cimport Tile, first_tile, next_tile, size_along
from loops.elementwise.blocks cimport BLOCK_CELLS, load_part, plan_blocks
from platform.compiler cimport PREFETCH_BYTES, prefetch
from reducers.interface cimport ALIKE, ANYTHING, no_infos
from simd.vector cimport CELL_TYPE, LANES, i_all, v_load, v_load_before, vec, vectors_for
from stages.sink cimport Sink, allocate_buffer, converts_results, emit, sink_at, store_buffer

# From loops/states.pxi: State, load_all


cdef inline void pool_block(
    const Job* job, const Operands* operands, const Tile* tile, Sink sink, bint guarded
) noexcept nogil:
    """Combines the terms over one tile, and emits the results.

    A `guarded` tile may end within a vector.
    """
    cdef reducer.Constants constants = reducer.constants_for(job)
    cdef int type = job.source_type
    cdef int64_t size = size_of(type), inputs = job.terms, vector, number, offset
    cdef const char* array
    cdef State state
    cdef vec cells
    for vector in range(vectors_for(size_along(tile, PLANE))):
        offset = (tile.begin[PLANE] + vector * LANES) * size
        state = reducer.empty(ANYTHING)
        for number in range(inputs - 1, -1, -1):
            array = operands.terms[number]
            if CELL_TYPE == FLOAT64 and type != FLOAT64:
                cells = load_part(
                    array, type, offset // size, min(job.outer - offset // size, LANES)
                )
            elif guarded:
                cells = v_load_before(array + offset, array + job.outer * size)
            else:
                prefetch(array + offset + PREFETCH_BYTES // 4)
                cells = v_load(array + offset)
            state = reducer.combine(load_all(&constants, cells, i_all(number)), state, ALIKE)
        result = reducer.finish(&constants, state, no_infos(), no_infos(), ANYTHING)
        emit(&sink, vector * LANES, result)


cdef void run_elementwise(
    const Job* job, const Schedule* schedule, const Operands* operands, const Task* task
) noexcept nogil:
    cdef uintptr_t scratch = <uintptr_t>task.scratch
    cdef Sink buffer = allocate_buffer(job, schedule, &scratch, BLOCK_CELLS)
    cdef Tile tile = first_tile(&schedule.tiling, task)
    while tile.left:
        if converts_results(job, schedule) or size_along(&tile, PLANE) % LANES:
            pool_block(job, operands, &tile, buffer, True)
            store_buffer(job, schedule, operands, &tile, &buffer, 1, 1)
        else:
            pool_block(
                job, operands, &tile, sink_at(job, schedule, operands, tile.begin[PLANE]), False
            )
        next_tile(&schedule.tiling, &tile)


cdef void plan_elementwise(const Job* job, Schedule* schedule) noexcept nogil:
    cdef uintptr_t scratch = 0
    allocate_buffer(job, schedule, &scratch, BLOCK_CELLS)
    plan_blocks(job, schedule, run_elementwise, scratch)
