"""A job: one operation on arrays of given shapes and types, and how its loop will run.

Every problem is (outer, D, H, W, inner). Channels-first is inner = 1 and channels-last is
inner = C, so no loop knows about rank or layout.
"""

from libc.stdint cimport int64_t, uint64_t

from core.cells cimport is_floating, size_of
from core.operations cimport (
    AVERAGE_BACKWARD, MASK_IN_RANGE, MASK_IN_WINDOW, NOTHING, OPERATIONS, TO_CELLS, TO_OUTPUTS,
    UNPOOL_BACKWARD, WRITES_MASK, X_IF_OMITTING,
)

# A run gives one of these, or the position of the first bad mask entry, input or result.
cdef enum:
    NO_FAULT = -1
    NO_MEMORY = -2
    INTERRUPTED = -4

# Why a result was refused. The cause lies in the top bits of the fault, above any position.
cdef enum:
    OUT_OF_RANGE, IS_NAN, EQUALS_FILL
cdef enum:
    POSITION_BITS = 61

# The dimensions of a problem. Job.axes has the three from DEPTH to WIDTH.
cdef enum:
    PLANE, DEPTH, HEIGHT, WIDTH, CHANNEL, DIMENSIONS

# See edges.pxd.
cdef enum:
    NO_PAD_MODE, CONSTANT, EDGE, REFLECT, SYMMETRIC, WRAP

cdef struct Axis:
    int64_t length, outputs, kernel, stride, dilation, before, after
    bint adaptive
    int pad_mode
    # `prepare` sets the rest.
    int64_t reach  # the most real cells in one window
    int64_t common  # gcd(stride, dilation)
    int64_t inverse  # of stride / common, modulo dilation / common
    # Where the axis of a block lies in that of the whole job: see stages/block.pxd.
    int64_t first_cell, first_output, all_cells, all_outputs

# The arrays of a job, in the order of their places in Buffers and of their types in Job.
# WHERE has a boolean for each cell. GAPS gets one for each output, true where cells are too few.
cdef enum:
    SOURCE, TARGET, MASK, X, Y, WHERE, GAPS, OPERANDS

cdef enum:
    MOST_AXES = 64  # NumPy's
    EARLIER = 4  # phases that a loop may have before its last

# The axes of an array that make up one dimension, from the fastest. Strides are in bytes.
cdef struct ViewDim:
    int count
    int64_t lengths[MOST_AXES]
    int64_t strides[MOST_AXES]

# How an array lies in memory, unless it is dense, aligned and in native byte order.
cdef struct View:
    ViewDim dims[5]
    bint swapped, unaligned
    # Unless NULL, the array lies nowhere, and this makes any box of it: see stages/missing/loading.pyx.
    void (*make)(void* maker, const int64_t* begin, const int64_t* end, char* dense) noexcept nogil
    void* maker

# See missing.pxd. A cell is given by its bits, which are the low ones of a number.
cdef struct Missing:
    bint has_nodata, has_fill, avoids
    bint has_nat  # the cells are times, whose NaN is the least int64
    bint where_hides  # WHERE is true at the missing cells, as a masked array's mask is
    int64_t min_count
    int64_t nodata  # in x's type
    int64_t fill, avoided  # in the target's; a result equal to the second becomes the next value

cdef struct Options:
    bint compact_mask, minimum, omit_nan, fill_lowest, count_padding, last_writer
    bint rescues  # a pass on scaled cells, after an overflow or underflow: see loops/overflow.pxi
    bint gives_divisors  # in place of the means that omit NaN
    double divisor, divisor_rest, p
    double keep, scale  # the target becomes keep * target + scale * result
    int64_t inputs  # of an elementwise operation
    Missing missing
    int64_t pad_value  # the bits of a cell of x
    bint root  # of a variance
    double ddof, q
    int method  # of a quantile: see operations.pxd
    int64_t lowest_rank, highest_rank  # that a block's quantiles need: see ops/order.pyx
    bint first_tie  # of a mode

cdef struct Buffers:
    const char* source
    char* target
    char* mask
    const char* x
    const char* y
    const char* where
    char* gaps
    uint64_t key  # of the stochastic draws
    # Elementwise only. The inputs have x_type. Backward, the source is dy, and a NULL entry of
    # `targets` is skipped.
    const char** inputs
    char** targets
    const double* coeffs
    int64_t* fault  # the scheduler's: see report_fault
    char* shared  # the scheduler's: scratch for all threads and phases

cdef struct Tiling:
    int64_t extent[5]
    int64_t chunk[5]
    int64_t parts[5]
    int64_t count
    bint columns_slowest

# Memory that a thread keeps until it is done with a phase.
cdef struct Reserve:
    char* memory
    int64_t size

# One of `count` even runs of a job's tiles. Tiles do not depend on `count`, so neither do results.
cdef struct Task:
    int number, count
    char* scratch
    Reserve* more  # see more_scratch; a job within this one gets the next

cdef struct Job

ctypedef public void (*Phase)(const Job*, const Buffers*, const Task*) noexcept nogil

cdef struct Job:
    int operation
    Options options
    # An elementwise job has `outer` cells, `inner` 1, and axes of one cell.
    int64_t outer, inner
    Axis axes[3]
    int source_type, target_type, mask_type, x_type, y_type, where_type, gaps_type
    const View* views[7]  # NULL for each operand that needs none
    # `prepare` sets the rest. After that the job is only read, so threads can share it.
    # It may widen source_type, which is then the type that the loop reads. The source lies in
    # memory as stored_type, and began as cell_type before any block was loaded.
    int stored_type, cell_type
    int best_instruction_set, instruction_set  # that it may use, and that its loop does
    int64_t pitches[3]  # in cells, of the planes, slices and rows of what has the input's shape
    int64_t first_plane, first_channel, all_channels  # as in Axis
    int quotient_type  # that the loop stores, if it sums in 32-bit integers
    bint has_empty_windows
    # Each phase ends on all threads before the next starts. All but `run` may be NULL.
    Phase check  # of an exposed mask
    Phase earlier[EARLIER]
    Phase run
    Phase first_pass  # what `run` calls, if it may need two
    int loop, layout  # see selection.pxd; a loop numbers its own layouts
    bint loads_boxes  # the loop calls load_box itself, and so takes any source as it is
    Tiling tiling
    int64_t scratch_bytes, shared_bytes  # for each thread, and for all
    int64_t more_bytes  # about what a thread will ask for beyond that
    int64_t work  # roughly in bytes streamed

# dispatch.pyx. They give False if no variant takes the job, which must have no dimension of length
# 0. The second is for a part of a job, which already knows its place in the whole.
cdef extern bint prepare "pp_prepare"(Job* job, int best_instruction_set) noexcept nogil
cdef extern bint prepare_part "pp_prepare_part"(Job* job) noexcept nogil

# scheduler.pyx. The least position that is reported becomes the job's fault.
cdef extern void report_fault "pp_report_fault"(
    const Buffers* buffers, int64_t position
) noexcept nogil
# NULL if memory ran out. It replaces what the last call gave.
cdef extern char* more_scratch "pp_more_scratch"(const Task* task, int64_t size) noexcept nogil
# Runs a job's check or else its other phases, on this thread. Gives False if memory ran out.
cdef extern bint run_part "pp_run_part"(
    const Job* job, const Buffers* buffers, const Task* task, bint checks
) noexcept nogil


cdef inline int64_t refusal(int cause, int64_t position) noexcept nogil:
    """The fault to report for a result that its type cannot hold."""
    return (<int64_t>cause << POSITION_BITS) + position


cdef inline int64_t input_pixels(const Job* job) noexcept nogil:
    return job.axes[0].length * job.axes[1].length * job.axes[2].length


cdef inline int64_t all_pixels(const Job* job) noexcept nogil:
    """Of the whole job, if this is a block of it."""
    return job.axes[0].all_cells * job.axes[1].all_cells * job.axes[2].all_cells


cdef inline int64_t output_pixels(const Job* job) noexcept nogil:
    return job.axes[0].outputs * job.axes[1].outputs * job.axes[2].outputs


cdef inline int64_t real_taps(const Job* job) noexcept nogil:
    return job.axes[0].reach * job.axes[1].reach * job.axes[2].reach


cdef inline double declared_taps(const Job* job) noexcept nogil:
    return <double>job.axes[0].kernel * job.axes[1].kernel * job.axes[2].kernel


cdef inline bint is_backward(const Job* job) noexcept nogil:
    return OPERATIONS[job.operation].direction == TO_CELLS


cdef inline bint reads_x(const Job* job) noexcept nogil:
    cdef int reads = OPERATIONS[job.operation].reads
    if reads == X_IF_OMITTING:
        return job.options.omit_nan or job.options.missing.has_nodata
    return reads != NOTHING


cdef inline int64_t task_begin(const Task* task, int64_t total) noexcept nogil:
    return total // task.count * task.number + min(task.number, total % task.count)


cdef inline int64_t task_end(const Task* task, int64_t total) noexcept nogil:
    return task_begin(task, total) + total // task.count + (task.number < total % task.count)


cdef inline bint is_written(const Job* job, int role) noexcept nogil:
    if role == MASK:
        return OPERATIONS[job.operation].mask == WRITES_MASK
    return role in (TARGET, GAPS)


cdef inline bint has_checked_mask(const Job* job) noexcept nogil:
    cdef int mask = OPERATIONS[job.operation].mask
    return mask in (MASK_IN_WINDOW, MASK_IN_RANGE) and not job.options.compact_mask


cdef inline bint takes_pitches(const Job* job) noexcept nogil:
    """Whether the source's rows may have gaps between them."""
    return OPERATIONS[job.operation].direction == TO_OUTPUTS and job.operation != UNPOOL_BACKWARD


cdef inline bint counts_present_cells(const Job* job) noexcept nogil:
    return job.operation == AVERAGE_BACKWARD and job.options.omit_nan and (
        not job.options.divisor or job.options.missing.min_count > 1
    )


cdef inline int64_t row_start(
    const Job* job, int64_t plane, int64_t depth, int64_t height
) noexcept nogil:
    """In cells, in what has the input's shape."""
    return plane * job.pitches[PLANE] + depth * job.pitches[DEPTH] + height * job.pitches[HEIGHT]


cdef inline const char* source_end(const Job* job, const Buffers* buffers) noexcept nogil:
    if buffers.source == NULL:  # its cells are made on demand
        return NULL
    cdef int64_t cells = row_start(
        job, job.outer - 1, job.axes[0].length - 1, job.axes[1].length - 1
    )
    cells += job.axes[2].length * job.inner
    if is_backward(job):
        cells = job.outer * output_pixels(job) * job.inner
    return buffers.source + cells * size_of(job.source_type)


cdef inline bint omits_nan(const Job* job) noexcept nogil:
    return job.options.omit_nan and is_floating(job.cell_type)


cdef inline bint sums_fit(const Job* job, int bits) noexcept nogil:
    """Whether the cells are integers, and each window's sum has at most this many bits."""
    cdef int spare = bits - 8 * size_of(job.cell_type)
    return not is_floating(job.cell_type) and spare >= 0 and real_taps(job) <= <int64_t>1 << spare


cdef inline bint needs_128_bits(const Job* job) noexcept nogil:
    """Whether float64 could round an integer sum, or put its mean on the wrong side of a half."""
    return not (is_floating(job.cell_type) or is_floating(job.target_type) or sums_fit(job, 52))
