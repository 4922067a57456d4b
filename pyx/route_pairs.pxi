# The gradient for windows two cells wide that tile the input, with one channel. Each cell has one
# window at most, so whole vectors can be written, once, with no clearing and no scatter.

cdef bint halves_rows(const Job* job) noexcept nogil:
    cdef const Axis* axis
    cdef int number
    for number in range(3):
        axis = &job.axes[number]
        if axis.adaptive or axis.before or not axis.kernel == axis.stride == extent_of(axis):
            return False
    return (
        job.inner == 1 and axis.kernel == 2 and axis.outputs == axis.length // 2
        and job.axes[0].length == job.axes[0].outputs == 1
        and job.tiling.parts[WIDTH] == 1 and sums_in_place(job)
        and job.rule.compact_mask and job.mask_type == UINT8
    )


cdef inline void write_pairs(
    lane_t* cells, const char* dy, const char* mask, vec tap
) noexcept nogil:
    cdef vec values = v_untangle(v_load(dy, CELL_TYPE)), taps = v_untangle(t_load_bytes(mask))
    cdef vec left = t_and(values, t_equal(taps, tap))
    cdef vec right = t_and(values, t_equal(taps, t_add(tap, t_all(1))))
    prefetch(<char*>cells + 2 * PREFETCH_BYTES)
    v_store_lanes(cells, v_zip_first(left, right))
    v_store_lanes(cells + LANES, v_zip_second(left, right))


cdef inline void write_row(
    lane_t* cells, const char* dy, const char* mask, int64_t outputs, int64_t tap, bint has_slack
) noexcept nogil:
    """With `has_slack`, a short row may run on into later ones, which then overwrite the excess."""
    cdef int64_t at = 0, last = max(outputs - LANES, 0), side
    if outputs < LANES and not has_slack:
        for at in range(outputs):
            for side in range(2):
                cells[2 * at + side] = 0
                if mask_entry(mask, UINT8, at) == tap + side:
                    cells[2 * at + side] = read_cell(dy, CELL_TYPE, at)
        return
    while True:
        prefetch(dy + at * LANE_BYTES + PREFETCH_BYTES)
        write_pairs(cells + 2 * at, dy + at * LANE_BYTES, mask + at, t_all(tap))
        if at == last:
            return
        at = min(at + LANES, last)


cdef int64_t route_pairs(
    const Job* job, const Buffers* buffers, int share, int shares, char* scratch
) noexcept nogil:
    cdef Axis tall = job.axes[1], wide = job.axes[2]
    cdef Buffers arrays = buffers[0]
    cdef Tile band = first_tile(&job.tiling, share, shares)
    cdef int64_t all_outputs = job.outer * output_pixels(job), plane, _row, tap, output, plane_end
    cdef lane_t* cells
    cdef lane_t* stop
    while band.left:
        cells = <lane_t*>arrays.target + tile_offset(&job.tiling, &band)
        stop = cells + cells_in(&band)
        for plane in range(band.begin[PLANE], band.end[PLANE]):
            output, tap = plane * tall.outputs * wide.outputs, 0
            plane_end = output + tall.outputs * wide.outputs
            if band.begin[HEIGHT]:
                output += band.begin[HEIGHT] // tall.kernel * wide.outputs
                tap = band.begin[HEIGHT] % tall.kernel * 2
            for _row in range(band.begin[HEIGHT], band.end[HEIGHT]):
                if output < plane_end:
                    write_row(
                        cells, arrays.source + output * LANE_BYTES, arrays.mask + output,
                        wide.outputs, tap,
                        cells + 2 * LANES <= stop and output + LANES <= all_outputs,
                    )
                    if wide.length > 2 * wide.outputs:
                        cells[wide.length - 1] = 0
                else:
                    memset(cells, 0, wide.length * LANE_BYTES)
                cells += wide.length
                tap += 2
                if tap == 2 * tall.kernel:
                    output, tap = output + wide.outputs, 0
        next_tile(&job.tiling, &band)
    return NO_FAULT
