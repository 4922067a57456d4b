# The walk for the gradient of windows that tile the input. Each cell has one window at most, so
# whole vectors are written, once. With MASKING a cell gets dy if it is the winner, and otherwise
# its share of dy. A vector holds channels or, for one channel and windows two wide, part of a row.

cdef struct TiledRow:
    char* cells
    const char* dy
    const char* mask
    int64_t tap  # of the row's first cell
    lane_t divisor


cdef bint tiles_input(const Job* job) noexcept nogil:
    """For a job that is cut into bands."""
    cdef const Axis* axis
    cdef int number
    for number in range(3):
        axis = &job.axes[number]
        if axis.adaptive or axis.before or not axis.kernel == axis.stride == extent_of(axis):
            return False
    return (
        (job.inner >= LANES or (job.inner == 1 and axis.kernel == 2))
        and axis.outputs == axis.length // axis.kernel and job.tiling.parts[WIDTH] == 1
        and job.axes[0].kernel == job.axes[0].length == job.axes[0].outputs == 1
        and (MASKING or not overhang_of(&job.axes[1]))
        and axis.length * job.inner <= MOST_UNINTERRUPTED
        and CELL_TYPE != ANY and job.rule.keep == 0 and job.rule.scale == 1
        and (not MASKING or (job.rule.compact_mask and job.mask_type == UINT8))
    )


cdef inline void write_vector(const TiledRow* row, int64_t at, vec values) noexcept nogil:
    prefetch(row.cells + at * size_of(CELL_TYPE) + 2 * PREFETCH_BYTES)
    v_store(row.cells + at * size_of(CELL_TYPE), values)


cdef inline vec read_dy(const TiledRow* row, int64_t at) noexcept nogil:
    prefetch(row.dy + at * size_of(CELL_TYPE) + PREFETCH_BYTES)
    cdef vec dy = v_load(row.dy + at * size_of(CELL_TYPE), CELL_TYPE)
    return dy if MASKING else v_divide(dy, v_all(row.divisor))


cdef inline vec read_winners(const TiledRow* row, int64_t at) noexcept nogil:
    return t_load_bytes(row.mask + at) if MASKING else t_all(0)


cdef inline vec part_of(vec dy, vec winners, vec tap) noexcept nogil:
    return t_and(dy, t_equal(winners, tap)) if MASKING else dy


cdef inline void write_pairs(const TiledRow* row, int64_t outputs) noexcept nogil:
    """A row shorter than a vector runs on into later ones, which then overwrite the excess."""
    cdef int64_t at = 0, last = max(outputs - LANES, 0)
    cdef vec dy, winners, left, right, tap = t_all(row.tap)
    while True:
        dy, winners = v_untangle(read_dy(row, at)), v_untangle(read_winners(row, at))
        left, right = part_of(dy, winners, tap), part_of(dy, winners, t_add(tap, t_all(1)))
        write_vector(row, 2 * at, v_zip_first(left, right))
        write_vector(row, 2 * at + LANES, v_zip_second(left, right))
        if at == last:
            return
        at = min(at + LANES, last)


cdef void write_last_pairs(TiledRow row, int64_t outputs) noexcept nogil:
    """For a short row with too little after it."""
    cdef vec dy, mask
    cdef vec cells[2]
    cdef char* target = row.cells
    cdef int64_t size = outputs * size_of(CELL_TYPE)
    row.dy = copy_within(&dy, row.dy, VECTOR_BYTES, row.dy, row.dy + size)
    if MASKING:
        row.mask = copy_within(&mask, row.mask, LANES, row.mask, row.mask + outputs)
    row.cells = <char*>cells
    write_pairs(&row, outputs)
    memcpy(target, cells, 2 * size)


cdef inline void write_channels(
    const TiledRow* row, int64_t outputs, int64_t kernel, int64_t channels
) noexcept nogil:
    cdef int64_t output, tap, at, last, cell
    cdef vec dy, winners, taps, first_tap = t_all(row.tap)
    for output in range(outputs):
        at, last = output * channels, (output + 1) * channels - LANES
        while True:
            dy, winners, taps = read_dy(row, at), read_winners(row, at), first_tap
            cell = at + output * (kernel - 1) * channels
            for tap in range(kernel):
                write_vector(row, cell + tap * channels, part_of(dy, winners, taps))
                taps = t_add(taps, t_all(1))
            if at == last:
                break
            at = min(at + LANES, last)


cdef int64_t write_tiled(
    const Job* job, const Buffers* buffers, int share, int shares, char* scratch
) noexcept nogil:
    cdef Axis tall = job.axes[1], wide = job.axes[2]
    cdef Buffers arrays = buffers[0]
    cdef Tile band = first_tile(&job.tiling, share, shares)
    cdef int64_t inner = job.inner, size = size_of(CELL_TYPE), across = wide.outputs * inner
    cdef int64_t all_outputs = job.outer * tall.outputs * across, plane, _row, output, plane_end
    cdef int64_t row_bytes = wide.length * inner * size, written = across * wide.kernel * size
    cdef int64_t work = 0
    cdef TiledRow row
    cdef char* stop
    row.divisor = first_divisor(job)
    while band.left:
        row.cells = arrays.target + tile_offset(&job.tiling, &band) * size
        stop = row.cells + cells_in(&band) * size
        for plane in range(band.begin[PLANE], band.end[PLANE]):
            output, row.tap = plane * tall.outputs * across, 0
            plane_end = output + tall.outputs * across
            if band.begin[HEIGHT]:
                output += band.begin[HEIGHT] // tall.kernel * across
                row.tap = band.begin[HEIGHT] % tall.kernel * wide.kernel
            for _row in range(band.begin[HEIGHT], band.end[HEIGHT]):
                row.dy = arrays.source + output * size
                row.mask = arrays.mask + output if MASKING else NULL
                if output >= plane_end:
                    memset(row.cells, 0, written)
                elif inner > 1:
                    write_channels(&row, wide.outputs, wide.kernel, inner)
                elif across >= LANES or (
                    row.cells + 2 * LANES * size <= stop and output + LANES <= all_outputs
                ):
                    write_pairs(&row, across)
                else:
                    write_last_pairs(row, across)
                if written < row_bytes:
                    memset(row.cells + written, 0, row_bytes - written)
                count_work(&work, row_bytes)
                row.cells += row_bytes
                row.tap += wide.kernel
                if row.tap == tall.kernel * wide.kernel:
                    output, row.tap = output + across, 0
        next_tile(&job.tiling, &band)
    return NO_FAULT
