"""A job: the request for one operation on arrays of given shapes, types and layouts.

A job says nothing of how it will run, which is in its Schedule (schedule.pxd), or of where its
arrays lie, which is in its Operands (operands.pxd). Loops never change it.

Every problem has the shape (outer, D, H, W, inner). Channels-first is inner = 1 and channels-last
is inner = C, so no loop knows about rank or about the order of axes.
"""

from libc.stdint cimport int64_t

from core.cells cimport INT128, is_floating, size_of
from core.operations cimport (
    ELEMENTWISE, MASK_IN_RANGE, MASK_IN_WINDOW, NOTHING, OPERATIONS, TO_CELLS, TO_OUTPUTS,
    WRITES_MASK, X_IF_OMITTING, Operation,
)
from core.options cimport Missing, Options
from core.regions cimport Regions
from core.taps cimport Footprint, TapWeights

# The dimensions of a problem. Job.axes has the three from DEPTH to WIDTH.
cdef enum:
    PLANE, DEPTH, HEIGHT, WIDTH, CHANNEL, DIMENSIONS

# The edge modes: see edges.pxd.
cdef enum:
    NO_PAD_MODE, CONSTANT, EDGE, REFLECT, SYMMETRIC, WRAP

# The roles of a job's arrays. Going backward, the source is dy and the target is dx, and X and Y
# are the arrays of the forward pass. WHERE has a boolean for each cell. GAPS gets one for each
# output, which is true where the output has no value. WEIGHTS has a number for each cell.
cdef enum:
    SOURCE, TARGET, MASK, X, Y, WHERE, GAPS, WEIGHTS, ROLES

cdef enum:
    MOST_AXES = 64  # NumPy's limit
    MOST_LEVELS = 12  # of a pyramid, in one job

# The windows of an adaptive axis. Cell j covers the units from j * cell, and output i covers
# `window` units from i * window + offset. A window holds every cell that it touches.
cdef struct Units:
    int64_t window, cell, offset

# Where an axis of a block lies in the same axis of the whole job: see stages/block.pxd.
cdef struct AxisPlace:
    int64_t first_cell, first_output, all_cells, all_outputs

cdef struct PlanePlace:
    int64_t first_plane, first_channel, all_channels

# The windows along one pooled axis. windows.pxd says which cells each of them holds.
cdef struct Axis:
    int64_t length, outputs, kernel, stride, dilation, before, after
    int pad_mode
    bint adaptive  # then `units` give the windows, and `kernel` is the longest of them
    bint weighs_area  # each cell counts by the units that it has in the window
    Units units
    # Unless this is 0, the windows are ranges, and their bounds have this number among those of a
    # run, counted from 1: see bounds.pxd. `kernel` is then the length, which no range exceeds.
    int listed
    const TapWeights* weights  # of a sliding axis, or NULL if each tap weighs 1
    # `prepare` derives the rest.
    int64_t reach  # the most real cells in one window
    int64_t common  # gcd(stride, dilation)
    int64_t inverse  # of stride / common, modulo dilation / common
    AxisPlace place

# The axes of an array that make up one dimension, from the fastest. Strides are in bytes.
cdef struct ViewDim:
    int count
    int64_t lengths[MOST_AXES]
    int64_t strides[MOST_AXES]

# How an array lies in memory, unless it is dense, aligned and in native byte order.
cdef struct View:
    ViewDim dims[5]
    bint swapped, unaligned
    # If this is not NULL, the array lies nowhere, and the function writes any box of it on demand.
    void (*make)(void* maker, const int64_t* begin, const int64_t* end, char* dense) noexcept nogil
    void* maker

# The sorted cells that a quantile's loop picks: see loops/order/keys.pxd.
cdef struct Ranks:
    int64_t lowest, highest  # if they differ, Operands.ranks has the rank for each window
    bint with_next  # the cell of the next rank goes to Operands.next_cells

# One level of a pyramid: see stages/pyramid/pyramid.pyx.
cdef struct Level:
    int64_t kernel[3]  # over the level before
    double weight  # the most cells of x under one output, in any part of the array
    const View* target_view
    const View* gaps_view

cdef struct Pyramid:
    int depth
    bint resumes  # it starts from the states that another job saved, and has no source
    bint saves  # it saves the states of its last level
    double source_weight  # the most cells of x under one of the states that it resumes from
    Level levels[MOST_LEVELS]

cdef struct Job:
    int operation
    Options options
    Missing missing
    int64_t pad_value  # the bits of a cell of x
    bint compact_mask  # the mask holds tap numbers, and all ones for "no winner"
    # An elementwise job has `outer` cells in each of its `terms`, and all other lengths are 1.
    int64_t outer, inner, terms
    Axis axes[3]
    const Footprint* footprint  # which taps of the axes' box count, or NULL for all
    const Pyramid* pyramid  # NULL for a job with one result
    const Regions* regions  # unless this is NULL, the outputs have a plane for each region
    # The type of each array, or ABSENT. A loop reads the source as source_type. That may be wider
    # than stored_type, in which it lies in memory, and than cell_type, which the caller's x had.
    int source_type, target_type, mask_type, x_type, y_type, where_type, gaps_type, weights_type
    int stored_type, cell_type
    const View* views[8]  # by role; NULL for each array that needs none
    int64_t pitches[3]  # in cells, of the planes, slices and rows of what has the input's shape
    # Only the jobs that a stage makes for a block have these.
    PlanePlace place
    Ranks ranks
    bint has_presence  # a mode reads Operands.presence
    bint is_overflow_pass  # the cells are scaled: see loops/overflow.pxi
    # `prepare` derives this.
    bint has_empty_windows


cdef inline int type_of(const Job* job, int role) noexcept nogil:
    """The type in which a loop reads or writes the array of this role."""
    cdef int[8] types = [
        job.source_type, job.target_type, job.mask_type, job.x_type, job.y_type, job.where_type,
        job.gaps_type, job.weights_type,
    ]
    return types[role]


cdef inline int64_t input_pixels(const Job* job) noexcept nogil:
    return job.axes[0].length * job.axes[1].length * job.axes[2].length


cdef inline int64_t all_pixels(const Job* job) noexcept nogil:
    """The input pixels of the whole job, if this one is a block of it."""
    return job.axes[0].place.all_cells * job.axes[1].place.all_cells * job.axes[2].place.all_cells


cdef inline int64_t output_pixels(const Job* job) noexcept nogil:
    return job.axes[0].outputs * job.axes[1].outputs * job.axes[2].outputs


cdef inline int64_t real_taps(const Job* job) noexcept nogil:
    """The most real cells in one window."""
    if job.footprint != NULL:
        return job.footprint.taps
    return job.axes[0].reach * job.axes[1].reach * job.axes[2].reach


cdef inline double declared_taps(const Job* job) noexcept nogil:
    """The size of a window, padding included."""
    return <double>job.axes[0].kernel * job.axes[1].kernel * job.axes[2].kernel


cdef inline bint weighs_area(const Job* job) noexcept nogil:
    return job.axes[0].weighs_area or job.axes[1].weighs_area or job.axes[2].weighs_area


cdef inline bint weighs_taps(const Job* job) noexcept nogil:
    return job.axes[0].weights != NULL or job.axes[1].weights != NULL or job.axes[2].weights != NULL


cdef inline bint has_ranges(const Job* job) noexcept nogil:
    return job.axes[0].listed or job.axes[1].listed or job.axes[2].listed


cdef inline bint has_weighted_windows(const Job* job) noexcept nogil:
    """Whether a cell's weight depends on its place in the window."""
    return weighs_area(job) or weighs_taps(job)


cdef inline bint has_negative_taps(const Job* job) noexcept nogil:
    cdef int axis
    for axis in range(3):
        if job.axes[axis].weights != NULL and job.axes[axis].weights.has_negative:
            return True
    return False


cdef inline bint has_weightless_taps(const Job* job) noexcept nogil:
    cdef int axis
    for axis in range(3):
        if job.axes[axis].weights != NULL and job.axes[axis].weights.has_zero:
            return True
    return False


cdef inline double window_weight(const Job* job) noexcept nogil:
    """A bound on the total weight of one window's taps. A plain tap weighs 1."""
    cdef const Axis* axis
    cdef double weight = 1
    cdef int number
    if job.footprint != NULL:
        return job.footprint.taps
    for number in range(3):
        axis = &job.axes[number]
        if axis.weights != NULL:
            weight *= max(axis.weights.magnitude, 1)
        else:
            weight *= axis.units.window if axis.weighs_area else axis.reach
    return weight


cdef inline bint is_backward(const Job* job) noexcept nogil:
    return OPERATIONS[job.operation].direction == TO_CELLS


cdef inline bint is_elementwise(const Job* job) noexcept nogil:
    return OPERATIONS[job.operation].direction == ELEMENTWISE


cdef inline bint reads_x(const Job* job) noexcept nogil:
    cdef int reads = OPERATIONS[job.operation].reads
    if reads == X_IF_OMITTING:
        return job.missing.omit_nan or job.missing.has_nodata
    return reads != NOTHING


cdef inline bint is_written(const Job* job, int role) noexcept nogil:
    if role == MASK:
        return OPERATIONS[job.operation].mask == WRITES_MASK
    return role in (TARGET, GAPS)


cdef inline bint has_checked_mask(const Job* job) noexcept nogil:
    """Whether the job reads a mask that came from a caller, and so must be checked first."""
    cdef int mask = OPERATIONS[job.operation].mask
    return mask in (MASK_IN_WINDOW, MASK_IN_RANGE) and not job.compact_mask


cdef inline bint takes_pitches(const Job* job) noexcept nogil:
    """Whether the loops can read a source that has unused memory between its rows."""
    cdef const Operation* row = &OPERATIONS[job.operation]
    return row.direction == TO_OUTPUTS and row.mask != MASK_IN_RANGE


cdef inline int64_t row_start(
    const Job* job, int64_t plane, int64_t depth, int64_t height
) noexcept nogil:
    """The offset of a row, in cells, in an array that has the input's shape."""
    return plane * job.pitches[PLANE] + depth * job.pitches[DEPTH] + height * job.pitches[HEIGHT]


cdef inline bint omits_nan(const Job* job) noexcept nogil:
    return job.missing.omit_nan and is_floating(job.cell_type)


cdef inline bint sum_fits(int type, double weight, int bits) noexcept nogil:
    """Whether `type` is an integer one, of which any `weight` cells add up within so many bits."""
    cdef int spare = bits - 8 * size_of(type)
    return not is_floating(type) and spare >= 0 and weight <= <int64_t>1 << spare


cdef inline bint sums_fit(const Job* job, int bits) noexcept nogil:
    return sum_fits(job.cell_type, window_weight(job), bits)


cdef inline bint has_short_quotients(const Job* job) noexcept nogil:
    """Whether float32 can divide the job's integer sums.

    A float32 quotient of a sum under 2**24 by a divisor under 2**12 lies on the right side of every
    tie of a second rounding, to an integer or to a half type.
    """
    return declared_taps(job) < 1 << 12 and sum_fits(job.cell_type, declared_taps(job) + 1, 24)


cdef inline bint needs_exact_sums(const Job* job) noexcept nogil:
    """Whether the job adds up integers to an integer result."""
    if is_floating(job.cell_type) or is_floating(job.target_type):
        return False
    return OPERATIONS[job.operation].adds and not job.options.average.has_weights


cdef inline bint needs_128_bits(const Job* job) noexcept nogil:
    """Whether float64 could round an integer sum, or put its mean on the wrong side of a half."""
    return job.target_type == INT128 or (needs_exact_sums(job) and not sums_fit(job, 52))
