"""The description of one kernel run, and the entry points that the binding and C callers share.

Nothing below the binding touches Python: these units are compiled without their module
initialisers, so they may hold no Python object and no module state.
"""

from libc.stdint cimport int64_t, uint64_t

# Numbered as in pypool/_rule.py, which says what each reads and writes.
cdef enum:
    EXTREMUM, AVERAGE, LP, STOCHASTIC, EXPECTATION, GATHER
    ROUTE, AVERAGE_BACKWARD, LP_BACKWARD, TIES, UNPOOL
    ELTWISE, ELTWISE_BACKWARD

cdef enum:
    ELTWISE_SUM, ELTWISE_PROD, ELTWISE_MAX

cdef enum:
    FLOOR
    CEIL  # drops a last window that starts past the data
    CEIL_KEEP  # drops nothing: Caffe without padding
    TRUNCATE  # Paddle's

# A run gives one of these, or the position of the first bad mask entry or stochastic input.
cdef enum:
    NO_FAULT = -1
    NO_MEMORY = -2

# The dimensions of a problem. Job.axes has the three from DEPTH to WIDTH.
cdef enum:
    PLANE, DEPTH, HEIGHT, WIDTH, CHANNEL, DIMENSIONS

cdef struct Axis:
    int64_t length, outputs, kernel, stride, dilation, before, after
    bint adaptive
    # pp_prepare sets the rest.
    int64_t reach  # the most real cells in one window
    int64_t common  # gcd(stride, dilation)
    int64_t inverse  # of stride / common, modulo dilation / common

cdef struct Rule:
    int kernel
    bint compact_mask, minimum, omit_nan, fill_lowest, count_padding, last_writer
    double divisor, divisor_rest, p, keep, scale
    bint rescues  # the second pass of a mean whose sum overflowed: see average.pyx
    int op  # of ELTWISE and ELTWISE_BACKWARD
    int64_t inputs

cdef struct Buffers:
    const char* source
    char* target
    char* mask
    const char* x
    const char* y
    uint64_t key
    # Eltwise only. Forward, the inputs have source_type. Backward they have x_type, the source
    # is dy, and a NULL target is skipped.
    const char** inputs
    char** targets
    const double* coeffs

cdef struct Tiling:
    int64_t extent[5]
    int64_t chunk[5]
    int64_t parts[5]
    int64_t count
    bint columns_slowest

cdef struct Job

# Does part `share` of `shares` (see sharing.pyx).
# Tiles do not depend on `shares`, so neither do the results.
ctypedef int64_t (*Phase)(
    const Job* job, const Buffers* buffers, int share, int shares, char* scratch
) noexcept nogil

cdef struct Job:
    # An eltwise job has `outer` cells, `inner` 1, and axes of one cell.
    int64_t outer, inner
    Axis axes[3]
    Rule rule
    int source_type, target_type, mask_type, x_type, y_type
    # pp_prepare sets the rest. After that the job is only read, so threads can share it.
    bint has_empty_windows
    Phase check  # of an exposed mask, or NULL; it ends on all threads before `run` starts
    Phase run
    Phase loop  # what `run` calls, if it wraps one
    Tiling tiling
    int layout  # the kernel's own choice of path
    bint separable
    int64_t scratch_bytes
    int64_t work  # roughly in bytes streamed

# geometry.pyx
cdef extern int64_t pp_count_windows(
    int rounding, int64_t length, int64_t extent, int64_t stride, int64_t before, int64_t after
) noexcept nogil
cdef extern int pp_caffe_rounding(bint ceil_mode, bint any_axis_padded) noexcept nogil
cdef extern void pp_same_padding(
    int64_t length, int64_t extent, int64_t stride, bint lower, int64_t* before, int64_t* after
) noexcept nogil
cdef extern void pp_adaptive_axis(Axis* axis, int64_t length, int64_t outputs) noexcept nogil
cdef extern int64_t pp_find_empty_window(const Axis* axis) noexcept nogil
cdef extern void pp_complete_axes(Job* job) noexcept nogil

# dispatch.pyx. A job must have no dimension of length 0.
cdef extern bint pp_prepare(Job* job) noexcept nogil

cdef extern from "machine.h" nogil:
    enum:
        PP_MOST_THREADS
    int pp_instruction_set()
    int pp_best_instruction_set()
    bint pp_instruction_set_is_known()
    const char* pp_instruction_set_name(int level)
    int pp_cpu_quota(const char* cgroup, const char* mountinfo)
    bint pp_has_openmp()
    int pp_thread_limit()
    void pp_set_threads(int count)
    int pp_set_local_threads(int count)


cdef inline Axis unit_axis() noexcept nogil:
    cdef Axis axis
    axis.length = axis.outputs = axis.kernel = axis.stride = axis.dilation = 1
    axis.before = axis.after = 0
    axis.adaptive = False
    axis.reach = axis.common = 1
    axis.inverse = 0
    return axis


cdef inline int64_t input_pixels(const Job* job) noexcept nogil:
    return job.axes[0].length * job.axes[1].length * job.axes[2].length


cdef inline int64_t output_pixels(const Job* job) noexcept nogil:
    return job.axes[0].outputs * job.axes[1].outputs * job.axes[2].outputs


cdef inline int64_t real_taps(const Job* job) noexcept nogil:
    return job.axes[0].reach * job.axes[1].reach * job.axes[2].reach
