"""A job: one operation on arrays of given shapes and types, and how its loop will run.

Every problem is (outer, D, H, W, inner), dense. Channels-first is inner = 1 and channels-last is
inner = C, so no loop knows about rank or layout.
"""

from libc.stdint cimport int64_t, uint64_t

from core.cells cimport is_floating, size_of
from core.operations cimport NOTHING, OPERATIONS, TO_CELLS, X_IF_OMITTING

# A run gives one of these, or the position of the first bad mask entry, input or result.
cdef enum:
    NO_FAULT = -1
    NO_MEMORY = -2

# The dimensions of a problem. Job.axes has the three from DEPTH to WIDTH.
cdef enum:
    PLANE, DEPTH, HEIGHT, WIDTH, CHANNEL, DIMENSIONS

cdef struct Axis:
    int64_t length, outputs, kernel, stride, dilation, before, after
    bint adaptive
    # `prepare` sets the rest.
    int64_t reach  # the most real cells in one window
    int64_t common  # gcd(stride, dilation)
    int64_t inverse  # of stride / common, modulo dilation / common

cdef struct Options:
    bint compact_mask, minimum, omit_nan, fill_lowest, count_padding, last_writer
    bint rescues  # the second pass of a mean whose sum overflowed: see ops/average.pyx
    double divisor, divisor_rest, p
    double keep, scale  # the target becomes keep * target + scale * result
    int64_t inputs  # of an elementwise operation

cdef struct Buffers:
    const char* source
    char* target
    char* mask
    const char* x
    const char* y
    uint64_t key  # of the stochastic draws
    # Elementwise only. The inputs have x_type. Backward, the source is dy, and a NULL entry of
    # `targets` is skipped.
    const char** inputs
    char** targets
    const double* coeffs
    int64_t* fault  # the scheduler's: see report_fault

cdef struct Tiling:
    int64_t extent[5]
    int64_t chunk[5]
    int64_t parts[5]
    int64_t count
    bint columns_slowest

# One of `count` even runs of a job's tiles. Tiles do not depend on `count`, so neither do results.
cdef struct Task:
    int number, count
    char* scratch

cdef struct Job

ctypedef public void (*Phase)(const Job*, const Buffers*, const Task*) noexcept nogil

cdef struct Job:
    int operation
    Options options
    # An elementwise job has `outer` cells, `inner` 1, and axes of one cell.
    int64_t outer, inner
    Axis axes[3]
    int source_type, target_type, mask_type, x_type, y_type
    # `prepare` sets the rest. After that the job is only read, so threads can share it.
    bint has_empty_windows
    Phase check  # of an exposed mask, or NULL; it ends on all threads before `run` starts
    Phase run
    Phase first_pass  # what `run` calls, if it may need two
    int loop, layout  # see selection.pxd; a loop numbers its own layouts
    Tiling tiling
    int64_t scratch_bytes  # for each thread
    int64_t work  # roughly in bytes streamed

# dispatch.pyx. Gives False if no variant takes the job, which must have no dimension of length 0.
cdef extern bint prepare "pp_prepare"(Job* job) noexcept nogil
# scheduler.pyx. The least position that is reported becomes the job's fault.
cdef extern void report_fault "pp_report_fault"(
    const Buffers* buffers, int64_t position
) noexcept nogil


cdef inline int64_t input_pixels(const Job* job) noexcept nogil:
    return job.axes[0].length * job.axes[1].length * job.axes[2].length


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
    return job.options.omit_nan if reads == X_IF_OMITTING else reads != NOTHING


cdef inline int64_t task_begin(const Task* task, int64_t total) noexcept nogil:
    return total // task.count * task.number + min(task.number, total % task.count)


cdef inline int64_t task_end(const Task* task, int64_t total) noexcept nogil:
    return task_begin(task, total) + total // task.count + (task.number < total % task.count)


cdef inline const char* source_end(const Job* job, const Buffers* buffers) noexcept nogil:
    cdef int64_t pixels = output_pixels(job) if is_backward(job) else input_pixels(job)
    return buffers.source + job.outer * pixels * job.inner * size_of(job.source_type)


cdef inline bint omits_nan(const Job* job) noexcept nogil:
    return job.options.omit_nan and is_floating(job.source_type)


cdef inline bint sums_fit(const Job* job, int bits) noexcept nogil:
    """Whether the cells are integers, and each window's sum has at most this many bits."""
    cdef int spare = bits - 8 * size_of(job.source_type)
    return not is_floating(job.source_type) and spare >= 0 and real_taps(job) <= <int64_t>1 << spare


cdef inline bint needs_128_bits(const Job* job) noexcept nogil:
    """Whether float64 could round an integer sum, or put its mean on the wrong side of a half."""
    return not (is_floating(job.source_type) or is_floating(job.target_type) or sums_fit(job, 52))
