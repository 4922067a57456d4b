# A block's keys, laid out so that each tap of all windows is one flat run.
#
# Along an axis, every `stride`-th cell makes a phase. Within the phases, a tap lies at a fixed
# distance from its window's place. Some places at the ends of rows belong to no window.

from libc.stdint cimport int32_t, int64_t, uintptr_t
from libc.string cimport memcpy

from core.job cimport Axis, Job
from core.tiles cimport allocate_from
from core.windows cimport ceil_div, extent_of
from loops.order.keys cimport Keying, cell_offset, key_of, keys_of
from platform.interrupt cimport count_work
from simd.vector cimport (
    LANES, LANE_BYTES, VECTOR_BYTES, integer_t, v_evens, v_load_before, v_odds, v_reorder,
    v_store_lanes, vec,
)

cdef enum:
    LONGEST_RUN = 32  # vectors, that a loop may read past the last place

# The shape of a block's phases. The arrays have an entry for each axis.
cdef struct Phases:
    int64_t counts[3]
    int64_t lengths[3]  # of each phase
    int64_t pitches[3]
    int64_t places  # up to the last window's
    int64_t size  # of a phase, with slack


cdef Phases phases_of(const Job* job) noexcept nogil:
    cdef int64_t pitch = job.inner
    cdef const Axis* axis
    cdef Phases phases
    cdef int number
    phases.places = 0
    for number in range(2, -1, -1):
        axis = &job.axes[number]
        phases.counts[number] = min(axis.kernel, axis.stride // axis.common)
        phases.lengths[number] = axis.outputs + (extent_of(axis) - 1) // axis.stride
        phases.pitches[number] = pitch
        phases.places -= (phases.lengths[number] - axis.outputs) * pitch
        pitch *= phases.lengths[number]
    phases.places += pitch * job.outer
    # An odd number of cache lines, so that the phases do not compete for the same sets.
    phases.size = (ceil_div((pitch * job.outer + LANES) * LANE_BYTES, 64) | 1) * 64 // LANE_BYTES
    return phases


cdef inline integer_t* allocate_phases(const Phases* phases, uintptr_t* scratch) noexcept nogil:
    """Takes scratch memory for the keys of all the phases."""
    cdef int64_t count = phases.counts[0] * phases.counts[1] * phases.counts[2]
    return <integer_t*>allocate_from(
        scratch, count * phases.size * LANE_BYTES + LONGEST_RUN * VECTOR_BYTES
    )


cdef inline integer_t* allocate_places(const Phases* phases, uintptr_t* scratch) noexcept nogil:
    """Takes scratch memory for one value at each place."""
    return <integer_t*>allocate_from(
        scratch, phases.places * LANE_BYTES + LONGEST_RUN * VECTOR_BYTES
    )


cdef inline int64_t first_of_phase(const Axis* axis, int64_t phase) noexcept nogil:
    """Gives the first cell of a phase along an axis."""
    return phase if axis.dilation == 1 else phase * axis.dilation % axis.stride


cdef int64_t tap_offset(const Job* job, const Phases* phases, int64_t tap) noexcept nogil:
    """Gives how far a tap's key lies from its window's place. Taps count in C order."""
    cdef int64_t offset = 0, size = phases.size, own
    cdef const Axis* axis
    cdef int number
    for number in range(2, -1, -1):
        axis = &job.axes[number]
        own, tap = tap % axis.kernel, tap // axis.kernel
        offset += own % phases.counts[number] * size
        offset += own * axis.dilation // axis.stride * phases.pitches[number]
        size *= phases.counts[number]
    return offset


cdef void list_tap_offsets(const Job* job, const Phases* phases, int64_t* offsets) noexcept nogil:
    """Writes the tap_offset of each tap that the window has, in C order."""
    cdef int64_t tap, count = 0
    for tap in range(job.axes[0].kernel * job.axes[1].kernel * job.axes[2].kernel):
        if job.footprint == NULL or job.footprint.flags[tap]:
            offsets[count] = tap_offset(job, phases, tap)
            count += 1


cdef inline void split_by(
    integer_t* keys, int64_t size, const integer_t* row, int64_t length, Keying keying,
    const char* end, int stride,
) noexcept nogil:
    """Deals a row's keys out to all the phases of a literal stride of 1, 2, 4 or 8.

    The phases lie `size` keys apart, and each gets `length` keys, rounded up to whole vectors.
    """
    cdef vec parts[8]
    cdef vec sorted[8]
    cdef vec first, second
    cdef int64_t at = 0
    cdef int phase, _round
    while at < length:
        for phase in range(stride):
            parts[phase] = v_load_before(<const char*>(row + at * stride + phase * LANES), end)
        for _round in range((stride > 1) + (stride > 2) + (stride > 4)):
            for phase in range(stride // 2):
                first, second = parts[2 * phase], parts[2 * phase + 1]
                sorted[phase] = v_reorder(v_evens(first, second))
                sorted[stride // 2 + phase] = v_reorder(v_odds(first, second))
            for phase in range(stride):
                parts[phase] = sorted[phase]
        for phase in range(stride):
            v_store_lanes(keys + phase * size + at, keys_of(keying, parts[phase]))
        at += LANES


cdef void split_row(
    const Job* job, const Phases* phases, integer_t* keys, const integer_t* row, Keying keying,
    const char* end,
) noexcept nogil:
    """Deals one row's keys out to its phases along the width.

    It may write on into the next row's place.
    """
    cdef const Axis* axis = &job.axes[2]
    cdef int64_t stride = axis.stride, inner = job.inner, length = phases.lengths[2]
    cdef int64_t phase, first, at
    cdef bint all_phases = inner == 1 and axis.dilation == 1 and phases.counts[2] == stride
    if stride == 1:
        split_by(keys, 0, row, length * inner, keying, end, 1)
    elif all_phases and stride == 2:
        split_by(keys, phases.size, row, length, keying, end, 2)
    elif all_phases and stride == 4:
        split_by(keys, phases.size, row, length, keying, end, 4)
    elif all_phases and stride == 8:
        split_by(keys, phases.size, row, length, keying, end, 8)
    else:
        for phase in range(phases.counts[2]):
            first = first_of_phase(axis, phase)
            length = min(phases.lengths[2], ceil_div(axis.length - first, stride))
            if inner == 1:
                for at in range(length):
                    keys[at] = key_of(keying, row[first + at * stride])
            else:
                for at in range(length):
                    split_by(
                        keys + at * inner, 0, row + (first + at * stride) * inner, inner, keying,
                        end, 1,
                    )
            keys += phases.size


cdef void split_phases(
    const Job* job, const Phases* phases, integer_t* keys, const integer_t* cells, Keying keying
) noexcept nogil:
    """Turns the block's cells into keys, and writes them to their phases.

    It reads the rows in the order of memory, so that the processor can prefetch them.
    """
    cdef const Axis* axes = &job.axes[0]
    cdef int64_t last = cell_offset(job, job.outer - 1, axes[0].length - 1, axes[1].length - 1, 0)
    cdef const char* end = <const char*>(cells + last + axes[2].length * job.inner)
    cdef int64_t plane, slice, row, deep, tall, depth, height, place, work = 0
    for plane in range(job.outer):
        for slice in range(phases.lengths[0]):
            for deep in range(phases.counts[0]):
                depth = slice * axes[0].stride + first_of_phase(&axes[0], deep)
                if depth >= axes[0].length:
                    continue
                for row in range(phases.lengths[1]):
                    place = ((plane * phases.lengths[0] + slice) * phases.lengths[1] + row)
                    place *= phases.pitches[1]
                    for tall in range(phases.counts[1]):
                        height = row * axes[1].stride + first_of_phase(&axes[1], tall)
                        if height < axes[1].length:
                            split_row(
                                job, phases,
                                keys + place
                                + (deep * phases.counts[1] + tall) * phases.counts[2] * phases.size,
                                cells + cell_offset(job, plane, depth, height, 0), keying, end,
                            )
                    count_work(&work, phases.pitches[1] * phases.counts[1])


cdef inline int64_t place_of_row(const Job* job, const Phases* phases, int64_t row) noexcept nogil:
    """Gives the place of the first window in a row of outputs, counting the rows of all planes."""
    if phases.lengths[1] == job.axes[1].outputs and phases.lengths[0] == job.axes[0].outputs:
        return row * phases.pitches[1]
    cdef int64_t slice = row // job.axes[1].outputs, plane = slice // job.axes[0].outputs
    row -= slice * job.axes[1].outputs
    slice += plane * (phases.lengths[0] - job.axes[0].outputs)
    return slice * phases.pitches[0] + row * phases.pitches[1]


cdef void pack_results(
    const Job* job, const Phases* phases, char* target, const integer_t* results
) noexcept nogil:
    """Copies the results to a dense target, without the places that belong to no window."""
    cdef int64_t row, rows = job.outer * job.axes[0].outputs * job.axes[1].outputs
    cdef int64_t size = job.axes[2].outputs * job.inner * LANE_BYTES
    if rows * size == phases.places * LANE_BYTES:
        rows, size = 1, rows * size
    for row in range(rows):
        memcpy(target + row * size, results + place_of_row(job, phases, row), size)


cdef void spread_ranks(
    const Job* job, const Phases* phases, integer_t* spread, const int32_t* ranks
) noexcept nogil:
    """Copies each window's rank from a dense array to the window's place."""
    cdef int64_t row, at, count = job.axes[2].outputs * job.inner
    cdef integer_t* place
    for row in range(job.outer * job.axes[0].outputs * job.axes[1].outputs):
        place = spread + place_of_row(job, phases, row)
        for at in range(count):
            place[at] = <integer_t>ranks[row * count + at]
