"""The gradient of max, min and stochastic pooling: add each value of dy where its mask points.

Outputs go by in blocks of whole planes, rows or pixels. One table holds the place of each window
within a block, so the inner loop is flat however narrow the rows are.
"""

from libc.stdint cimport int64_t, uint64_t, uintptr_t
from libc.string cimport memcpy, memset

from bands cimport *
from cells cimport *
from interrupt cimport MOST_UNINTERRUPTED, clear, count_work
from job cimport *
from lanes cimport *
from masks cimport check_mask_first, mask_entry
from tiles cimport *
from windows cimport *

cdef enum:
    BLOCK_OUTPUTS = 512
    # A load may have to wait for the addresses of all earlier stores, so find several places
    # before storing to any.
    BATCH = 4
    # The most windows over one cell whose gradients add up within 1e-5 in float32.
    LONGEST_FLOAT32_CHAIN = 256


cdef struct Router:
    int64_t* tap_offsets  # per entry of a compact mask
    int64_t* origins  # per output of a block: where mask entry 0 points
    int level  # the dimension that blocks divide
    int64_t units, unit_outputs  # steps along it per block, and outputs per step
    int64_t outputs[5]
    int64_t cell_steps[5]
    lane_t* stage
    # Of the band at hand. It is cleared just ahead of the scatter, to stay in cache.
    lane_t* sums
    int64_t cells, cleared
    const char* next_cleared  # prefetched during the scatter, by `clearing_rate` bytes per batch
    int64_t clearing_rate
    int64_t work  # since the last checkpoint
    int type  # of dy


cdef inline bint sums_in_place(const Job* job) noexcept nogil:
    return CELL_TYPE == LANE_TYPE and job.rule.keep == 0 and job.rule.scale == 1


cdef inline int64_t offset_count(const Job* job) noexcept nogil:
    if not job.rule.compact_mask:
        return 0
    return 0x100 if job.mask_type == UINT8 else 0x10000


cdef void list_tap_offsets(const Job* job, int64_t* offsets) noexcept nogil:
    """Entries that are no tap, such as "no winner", point far outside any band."""
    cdef const Axis* axes = &job.axes[0]
    cdef int64_t depth, height, width, row, number = 0
    for depth in range(axes[0].kernel):
        for height in range(axes[1].kernel):
            row = (depth * axes[0].dilation * axes[1].length + height * axes[1].dilation)
            for width in range(axes[2].kernel):
                offsets[number] = (row * axes[2].length + width * axes[2].dilation) * job.inner
                number += 1
    for number in range(number, offset_count(job)):
        offsets[number] = <int64_t>1 << 62


cdef uintptr_t carve_router(const Job* job, Router* router, uintptr_t scratch) noexcept nogil:
    cdef int64_t cells = most_rows(&job.tiling) * job.tiling.chunk[WIDTH] * job.inner
    router.tap_offsets = <int64_t*>carve(&scratch, offset_count(job) * sizeof(int64_t))
    router.origins = <int64_t*>carve(&scratch, BLOCK_OUTPUTS * sizeof(int64_t))
    router.stage = <lane_t*>carve(&scratch, 0 if sums_in_place(job) else cells * LANE_BYTES)
    return scratch


cdef inline int64_t start_along(
    const Job* job, const Router* router, int dim, int64_t output
) noexcept nogil:
    """One dimension's part of the place where a window starts."""
    if dim != PLANE and dim != CHANNEL:
        output = start_of(&job.axes[dim - DEPTH], output)
    return output * router.cell_steps[dim]


cdef inline int64_t origin_along(
    const Job* job, const Router* router, int dim, int64_t output
) noexcept nogil:
    if job.rule.compact_mask or dim == PLANE or dim == CHANNEL:
        return start_along(job, router, dim, output)
    return 0


cdef void list_origins(const Job* job, Router* router) noexcept nogil:
    cdef int64_t count = 1, step = 1, output, at, origin
    cdef int dim
    cdef bint last
    for dim in range(CHANNEL, PLANE - 1, -1):
        router.cell_steps[dim] = step
        step *= job.tiling.extent[dim]
        router.outputs[dim] = job.tiling.extent[dim]
        if dim != PLANE and dim != CHANNEL:
            router.outputs[dim] = job.axes[dim - DEPTH].outputs
    router.origins[0] = 0
    for dim in range(CHANNEL, PLANE - 1, -1):
        router.level, router.unit_outputs = dim, count
        router.units = min(router.outputs[dim], BLOCK_OUTPUTS // count)
        last = dim == PLANE or router.units < router.outputs[dim] or job.tiling.parts[dim] > 1
        if last and dim != PLANE and dim != CHANNEL and job.axes[dim - DEPTH].adaptive:
            router.units = 1
        for output in range(router.units - 1, -1, -1):
            origin = origin_along(job, router, dim, output)
            if last:
                origin -= origin_along(job, router, dim, 0)
            for at in range(count):
                router.origins[output * count + at] = router.origins[at] + origin
        if last:
            return
        count *= router.units


cdef inline uint64_t place_of(
    const Router* router, const char* mask, int mask_type, bint compact, int64_t at, int64_t origin
) noexcept nogil:
    cdef int64_t entry = mask_entry(mask, mask_type, at)
    origin += router.origins[at]
    if compact:
        return origin + router.tap_offsets[entry]
    return origin + entry * router.cell_steps[WIDTH] if entry >= 0 else -1


cdef inline void add_at(
    const Router* router, uint64_t place, const char* dy, int64_t at
) noexcept nogil:
    cdef int type = router.type if CELL_TYPE == ANY else CELL_TYPE
    if not unlikely(place >= <uint64_t>router.cells):
        router.sums[place] += <lane_t>read_cell(dy, type, at)


cdef inline void route_block_as(
    const Router* shared, const char* dy, const char* mask, int mask_type, bint compact,
    int64_t count, int64_t origin,
) noexcept nogil:
    cdef Router router = shared[0]
    cdef uint64_t places[BATCH]
    cdef int64_t at = 0
    cdef int number
    while at + BATCH <= count:
        prefetch(router.next_cleared)
        prefetch(router.next_cleared + 64)
        router.next_cleared += router.clearing_rate
        for number in range(BATCH):
            places[number] = place_of(&router, mask, mask_type, compact, at + number, origin)
        for number in range(BATCH):
            add_at(&router, places[number], dy, at + number)
        at += BATCH
    for at in range(at, count):
        add_at(&router, place_of(&router, mask, mask_type, compact, at, origin), dy, at)


cdef void route_block(
    const Job* job, const Buffers* buffers, const Router* router,
    int64_t first, int64_t count, int64_t origin,
) noexcept nogil:
    cdef const char* dy = buffers.source + first * cell_bytes(job.source_type)
    cdef const char* mask = buffers.mask + first * size_of(job.mask_type)
    if job.rule.compact_mask and job.mask_type == UINT8:
        route_block_as(router, dy, mask, UINT8, True, count, origin)
    elif job.rule.compact_mask:
        route_block_as(router, dy, mask, UINT16, True, count, origin)
    elif job.mask_type == INT32:
        route_block_as(router, dy, mask, INT32, False, count, origin)
    else:
        route_block_as(router, dy, mask, job.mask_type, False, count, origin)


cdef inline void clear_up_to(Router* router, int64_t stop) noexcept nogil:
    stop = min(stop, router.cells)
    if stop > router.cleared:
        clear(router.sums + router.cleared, (stop - router.cleared) * LANE_BYTES)
        router.cleared = stop
    router.next_cleared = <const char*>(router.sums + router.cleared)


cdef void route_along(
    const Job* job, const Buffers* buffers, const Tile* band, Router* router,
    int dim, int64_t first, int64_t origin, int64_t reach,
) noexcept nogil:
    """`first`, `origin` and `reach` hold the slower dimensions' parts of the first output's
    number, of the place of its mask entry 0, and of the place of its window's last row."""
    cdef int64_t output = band.begin[dim], stop = band.end[dim], extent = 1, units, last
    cdef Span over
    if dim != PLANE and dim != CHANNEL:
        over = outputs_over(&job.axes[dim - DEPTH], output, stop)
        output, stop = over.first, over.first + over.count
        extent = extent_of(&job.axes[dim - DEPTH])
    while output < stop:
        units = min(router.units, stop - output) if dim == router.level else 1
        last = reach + start_along(job, router, dim, output + units - 1)
        last += (extent - 1) * router.cell_steps[dim]
        if dim == router.level:
            clear_up_to(router, last + router.cell_steps[dim])
            count_work(&router.work, units * router.unit_outputs)
            route_block(
                job, buffers, router, (first * router.outputs[dim] + output) * router.unit_outputs,
                units * router.unit_outputs, origin + origin_along(job, router, dim, output),
            )
        else:
            route_along(
                job, buffers, band, router, dim + 1, first * router.outputs[dim] + output,
                origin + origin_along(job, router, dim, output), last,
            )
        output += units


include "tiled.pxi"


cdef int64_t route(
    const Job* job, const Buffers* buffers, int share, int shares, char* scratch
) noexcept nogil:
    cdef Tile band = first_tile(&job.tiling, share, shares)
    cdef Router router
    cdef int64_t offset
    carve_router(job, &router, <uintptr_t>scratch)
    list_origins(job, &router)
    router.work, router.type = 0, job.source_type
    router.clearing_rate = min(BATCH * LANE_BYTES * input_pixels(job) // output_pixels(job), 128)
    if job.rule.compact_mask:
        list_tap_offsets(job, router.tap_offsets)
    while band.left:
        offset = tile_offset(&job.tiling, &band)
        router.cells, router.cleared = cells_in(&band), 0
        router.sums = <lane_t*>buffers.target + offset if sums_in_place(job) else router.stage
        route_along(job, buffers, &band, &router, PLANE, 0, -offset, -offset)
        clear_up_to(&router, router.cells)
        if not sums_in_place(job):
            deliver_band(job, buffers, &band, <char*>router.stage, LANE_TYPE)
        next_tile(&job.tiling, &band)
    return NO_FAULT


cdef public bint pp_variant(void* opaque) noexcept nogil:
    cdef Job* job = <Job*>opaque
    cdef Router router
    if job.rule.kernel != ROUTE or not is_floating(job.source_type):
        return False
    if CELL_TYPE != ANY and job.source_type != CELL_TYPE:
        return False
    cdef double chain = <double>overlap_of(&job.axes[0]) * overlap_of(&job.axes[1])
    if LANE_TYPE == FLOAT32 and chain * overlap_of(&job.axes[2]) > LONGEST_FLOAT32_CHAIN:
        return False
    plan_bands(job, 16 if sums_in_place(job) else 4)
    job.scratch_bytes = carve_router(job, &router, 0)
    if not job.rule.compact_mask:
        check_mask_first(job)
    job.run = write_tiled if tiles_input(job) else route
    return True
