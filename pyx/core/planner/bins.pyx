"""Check a caller's boxes, and make the table of core/regions.pxd.

The arithmetic is that of Fast R-CNN and of Mask R-CNN, step by step and in their precision, because
it decides on which side of a cell's edge a bin or a sample falls.
"""

from libc.math cimport ceil, fabs, floor, round
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uintptr_t
from libc.stdlib cimport calloc

from core.regions cimport (
    BAD_COORDINATE, BAD_IMAGE, GOOD_BOXES, TABLE_TOO_LARGE, TABLE_WITHOUT_MEMORY, Interval, Region,
    RegionRequest, Regions, Tap,
)
from core.tiles cimport allocate_from

# One side of a box, in cells.
cdef struct Side:
    double start, bin  # the length of each bin
    double samples  # in each bin
    int64_t length  # of the image


cdef inline double rounded(const RegionRequest* request, double value) noexcept nogil:
    return <float>value if request.is_single else value


cdef inline double scaled(const RegionRequest* request, double coordinate) noexcept nogil:
    return rounded(request, rounded(request, coordinate) * rounded(request, request.scale))


cdef Side side_of(const RegionRequest* request, int64_t box, int axis) noexcept nogil:
    cdef const double* corners = request.boxes + 5 * box + 2 - axis
    cdef double start = scaled(request, corners[0]), end = scaled(request, corners[2]), length
    if not request.averages:
        start = round(start)
        length = rounded(request, max(round(end) - start + 1, 1))
    elif request.aligned:
        start = rounded(request, start - 0.5)
        length = rounded(request, rounded(request, end - 0.5) - start)
    else:
        length = max(rounded(request, end - start), 1)
    cdef double bin = rounded(request, length / request.bins[axis])
    cdef double samples = request.sampling_ratio if request.sampling_ratio > 0 else ceil(bin)
    return Side(start, bin, max(samples, 0), request.lengths[axis])


cdef inline int32_t clipped(double cell, int64_t length) noexcept nogil:
    return <int32_t>min(max(cell, 0), length)


cdef Interval cells_of_bin(const RegionRequest* request, Side side, int64_t bin) noexcept nogil:
    return Interval(
        clipped(floor(rounded(request, bin * side.bin)) + side.start, side.length),
        clipped(ceil(rounded(request, (bin + 1) * side.bin)) + side.start, side.length),
    )


cdef inline Interval samples_near(Side side, double start) noexcept nogil:
    """Those of a bin's samples that may lie on the image. A huge box has few such."""
    if side.samples <= 4 * side.length + 16:
        return Interval(0, <int32_t>side.samples)
    cdef double step = side.bin / side.samples
    if not step >= 0.25:  # the caller has chosen their number, which is limited
        return Interval(0, <int32_t>side.samples)
    return Interval(
        clipped((-2 - start) / step - 2, <int64_t>side.samples),
        clipped((side.length + 1 - start) / step + 2, <int64_t>side.samples),
    )


cdef inline double start_of_bin(
    const RegionRequest* request, Side side, int64_t bin
) noexcept nogil:
    return rounded(request, side.start + rounded(request, bin * side.bin))


cdef int32_t list_taps(
    const RegionRequest* request, Side side, int64_t bin, Tap* taps
) noexcept nogil:
    """Adds the cells that a bin's samples touch along one axis to zeroed taps, and counts them.

    The samples are taken from the lowest to the highest, so a cell that the bin has already is one
    of its last two. No branch asks which, since the processor could not predict it.
    """
    cdef double start = start_of_bin(request, side, bin), place, share = 1 / side.samples
    cdef Interval near = samples_near(side, start)
    cdef int64_t step, sample, cell, at, count = 0, next_cell = 0
    for step in range(near.stop - near.first):
        sample = near.stop - 1 - step if side.bin < 0 else near.first + step
        place = rounded(request, rounded(request, sample + 0.5) * side.bin)
        place = rounded(request, start + rounded(request, place / side.samples))
        if not -1 <= place <= side.length:
            continue
        place = min(max(place, 0), side.length - 1)
        cell = <int64_t>place
        at = count - max(next_cell - cell, 0)
        taps[at] = Tap(cell, taps[at].weight + (1 - (place - cell)) * share)
        count, next_cell = at + 1, cell + 1
        if place > cell:
            taps[at + 1] = Tap(cell + 1, taps[at + 1].weight + (place - cell) * share)
            count, next_cell = at + 2, cell + 2
    return count


cdef double most_taps(const RegionRequest* request) noexcept nogil:
    """A bound on the taps of all bins. A sample touches two cells, and no bin lists one twice."""
    cdef double total = 0
    cdef int64_t box, bin
    cdef Interval near
    cdef Side side
    cdef int axis
    for box in range(request.count if request.averages else 0):
        for axis in range(2):
            side = side_of(request, box, axis)
            for bin in range(request.bins[axis]):
                near = samples_near(side, start_of_bin(request, side, bin))
                total += min(2.0 * (near.stop - near.first), side.length)
    return total


cdef int check_boxes(const RegionRequest* request, int64_t* bad) noexcept nogil:
    """Scaled coordinates stay under 2**29, so that a box's length and samples fit 32 bits."""
    cdef const double* row
    cdef int64_t box
    cdef int corner
    for box in range(request.count):
        bad[0], row = box, request.boxes + 5 * box
        if not (0 <= row[0] < request.images and row[0] == floor(row[0])):
            return BAD_IMAGE
        for corner in range(1, 5):
            if not fabs(scaled(request, row[corner])) < 2.0**29:
                return BAD_COORDINATE
    return GOOD_BOXES


cdef Interval list_bins(
    const RegionRequest* request, Side side, Interval* bins, int64_t count, Tap* taps, int32_t* used
) noexcept nogil:
    """Writes the bins along one axis and their taps, and gives the cells that they read."""
    cdef Interval hull = Interval(INT32_MAX, 0)
    cdef int64_t bin
    for bin in range(count):
        if not request.averages:
            bins[bin] = cells_of_bin(request, side, bin)
            hull = Interval(min(hull.first, bins[bin].first), max(hull.stop, bins[bin].stop))
            continue
        bins[bin].first = used[0]
        used[0] += list_taps(request, side, bin, taps + used[0])
        bins[bin].stop = used[0]
        if bins[bin].first < used[0]:
            hull.first = min(hull.first, taps[bins[bin].first].cell)
            hull.stop = max(hull.stop, taps[used[0] - 1].cell + 1)
    return Interval(min(hull.first, hull.stop), hull.stop)


cdef uintptr_t place_arrays(
    Regions* table, const RegionRequest* request, int64_t taps, uintptr_t memory
) noexcept nogil:
    cdef int64_t bins = request.count * (request.bins[0] + request.bins[1])
    allocate_from(&memory, sizeof(Regions))
    table.image_starts = <int32_t*>allocate_from(&memory, (request.images + 2) * sizeof(int32_t))
    table.regions = <Region*>allocate_from(&memory, request.count * sizeof(Region))
    table.bins = <Interval*>allocate_from(&memory, bins * sizeof(Interval))
    table.taps = <Tap*>allocate_from(&memory, taps * sizeof(Tap))
    return memory


cdef void fill_table(Regions* table, const RegionRequest* request) noexcept nogil:
    """The regions are put in order by counting those of each image."""
    cdef int32_t* starts = <int32_t*>table.image_starts
    cdef Interval* bins = <Interval*>table.bins
    cdef Region* region
    cdef int64_t box, image
    cdef int32_t used = 0
    cdef int axis
    for box in range(request.count):
        starts[<int64_t>request.boxes[5 * box] + 2] += 1
    for image in range(request.images):
        starts[image + 2] += starts[image + 1]
    for box in range(request.count):
        image = <int64_t>request.boxes[5 * box]
        region = <Region*>table.regions + starts[image + 1]
        region.number, starts[image + 1] = box, starts[image + 1] + 1
        for axis in range(2):
            region.hull[axis] = list_bins(
                request, side_of(request, box, axis), bins, request.bins[axis], <Tap*>table.taps,
                &used,
            )
            bins += request.bins[axis]
    table.size = <const char*>(table.taps + used) - <const char*>table


cdef public int pp_new_regions(
    const RegionRequest* request, Regions** regions, int64_t* bad
) noexcept nogil:
    cdef Regions outline
    cdef int cause = check_boxes(request, bad)
    regions[0] = NULL
    if cause != GOOD_BOXES:
        return cause
    if <double>request.count * (request.bins[0] + request.bins[1]) > INT32_MAX:
        return TABLE_TOO_LARGE
    cdef double taps = most_taps(request)
    if taps > INT32_MAX:
        return TABLE_TOO_LARGE
    cdef int64_t size = place_arrays(&outline, request, <int64_t>taps, 0)
    cdef Regions* table = <Regions*>calloc(1, size)
    if table == NULL:
        return TABLE_WITHOUT_MEMORY
    place_arrays(table, request, <int64_t>taps, <uintptr_t>table)
    table.count, regions[0] = request.count, table
    fill_table(table, request)
    return GOOD_BOXES
