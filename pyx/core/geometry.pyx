"""The size arithmetic, shared by Python and C callers."""

from libc.stdint cimport int64_t

from core.cells cimport ABSENT
from core.geometry cimport (
    CEIL, CEIL_KEEP, FLOOR, TRUNCATE, is_whole_axis, passes_through, unit_axis,
)
from core.job cimport DEPTH, HEIGHT, PLANE, ROLES, Axis, Job, Units
from core.operations cimport STOCHASTIC
from core.windows cimport Span, ceil_div, extent_of, span_of


cdef int64_t gcd(int64_t a, int64_t b) noexcept nogil:
    while b:
        a, b = b, a % b
    return a


cdef public int64_t pp_count_windows(
    int rounding, int64_t length, int64_t extent, int64_t stride, int64_t before, int64_t after
) noexcept nogil:
    """Gives 0 where there is no window."""
    cdef int64_t travel = length + before + after - extent
    if rounding != FLOOR:
        travel += stride - 1
    if travel < 0 and rounding != TRUNCATE:
        return 0
    cdef int64_t count = max(travel // stride + 1, 0)
    if rounding == CEIL and (count - 1) * stride >= length + before:
        count -= 1
    return count


cdef public int pp_caffe_rounding(bint ceil_mode, bint any_axis_padded) noexcept nogil:
    if not ceil_mode:
        return FLOOR
    return CEIL if any_axis_padded else CEIL_KEEP


cdef public void pp_same_padding(
    int64_t length, int64_t extent, int64_t stride, bint lower, int64_t* before, int64_t* after
) noexcept nogil:
    cdef int64_t total = max((ceil_div(length, stride) - 1) * stride + extent - length, 0)
    before[0] = (total + 1) // 2 if lower else total // 2
    after[0] = total - before[0]


cdef public void pp_adaptive_axis(Axis* axis, int64_t length, int64_t outputs) noexcept nogil:
    """Where `outputs` divides `length` the windows are regular, and take the faster paths."""
    cdef int64_t common = gcd(length, outputs)
    axis[0] = unit_axis()
    axis.length = axis.place.all_cells = length
    axis.outputs = axis.place.all_outputs = outputs
    axis.units = Units(length // common, outputs // common, 0)
    axis.kernel = ceil_div(length + outputs - common, outputs)
    axis.stride = max(length // outputs, 1)
    axis.adaptive = length % outputs != 0


cdef int64_t first_multiple_between(
    int64_t step, int64_t modulus, int64_t low, int64_t high
) noexcept nogil:
    """The least n with 0 < low <= n * step % modulus <= high, or -1, by Euclid's algorithm."""
    if step == 0:
        return -1
    if ceil_div(low, step) * step <= high:
        return ceil_div(low, step)
    cdef int64_t wraps = first_multiple_between(
        modulus % step, step, step - high % step, step - low % step
    )
    return -1 if wraps < 0 else ceil_div(low + wraps * modulus, step)


cdef public int64_t pp_find_empty_window(const Axis* axis) noexcept nogil:
    """A window with no tap on real data, or -1. Any range may turn out to be one."""
    if axis.listed:
        return 0
    cdef int64_t output, dilation = axis.dilation
    cdef Span first = span_of(axis, 0)
    if first.count == 0:
        return 0
    if dilation > axis.length:
        # Taps can jump over the data. From window to window, the one that comes nearest to it
        # moves on by the stride, modulo the dilation.
        output = first_multiple_between(
            axis.stride % dilation, dilation, axis.length - first.first, dilation - 1 - first.first
        )
        if 0 <= output < axis.outputs:
            return output
    return axis.outputs - 1 if span_of(axis, axis.outputs - 1).count == 0 else -1


cdef int64_t modular_inverse(int64_t value, int64_t modulus) noexcept nogil:
    cdef int64_t inverse = 0, next_inverse = 1, rest = modulus, next_rest = value % modulus
    while next_rest:
        inverse, next_inverse = next_inverse, inverse - rest // next_rest * next_inverse
        rest, next_rest = next_rest, rest % next_rest
    return (inverse + modulus) % modulus


cdef bint is_entire(const Axis* axis) noexcept nogil:
    """Whether it is no part of a longer axis."""
    return axis.length == axis.place.all_cells and axis.outputs == axis.place.all_outputs


cdef bint only_carries(const Job* job, int number) noexcept nogil:
    """Whether a pooled axis might as well be a carried one: no index or draw would count it."""
    cdef const Axis* axis = &job.axes[number]
    if not passes_through(axis):
        return False
    return axis.place.all_cells == 1 or (
        (job.mask_type == ABSENT or job.compact_mask) and job.operation != STOCHASTIC
    )


cdef void drop_axis(Job* job, int number) noexcept nogil:
    cdef int earlier
    for earlier in range(number, 0, -1):
        job.axes[earlier] = job.axes[earlier - 1]
        if earlier < 2:
            job.pitches[DEPTH + earlier] = job.pitches[earlier]
    job.axes[0] = unit_axis()


cdef bint rows_adjoin(const Job* job) noexcept nogil:
    return job.axes[1].length == 1 or job.pitches[HEIGHT] == job.axes[2].length * job.inner


cdef void simplify_axes(Job* job) noexcept nogil:
    """Long rows and few axes keep the vectors full. Tap numbers and indices stay the same."""
    cdef int _merge
    for _merge in range(2):
        if not rows_adjoin(job):
            break
        if is_whole_axis(&job.axes[2]) and is_whole_axis(&job.axes[1]):
            if not (is_entire(&job.axes[2]) and is_entire(&job.axes[1])):
                break
            pp_adaptive_axis(&job.axes[2], job.axes[1].length * job.axes[2].length, 1)
            drop_axis(job, 1)
        elif only_carries(job, 2) and job.axes[0].kernel * job.axes[1].kernel > 1:
            job.inner *= job.axes[2].length
            drop_axis(job, 2)
    if job.axes[0].length == 1 or job.outer == 1 or (
        job.pitches[PLANE] == job.axes[0].length * job.pitches[DEPTH]
    ):
        if job.axes[0].length > 1 and only_carries(job, 0):
            job.outer *= job.axes[0].length
            job.pitches[PLANE] = job.pitches[DEPTH]
            job.axes[0] = unit_axis()


cdef public void pp_complete_axes(Job* job, bint simplifies) noexcept nogil:
    """Sets the axes' derived fields, and if it may puts them in their simplest equal form."""
    cdef Axis* axis
    cdef int number
    cdef bint has_views = False
    if not job.pitches[HEIGHT]:
        job.pitches[HEIGHT] = job.axes[2].length * job.inner
        job.pitches[DEPTH] = job.axes[1].length * job.pitches[HEIGHT]
        job.pitches[PLANE] = job.axes[0].length * job.pitches[DEPTH]
    for number in range(3):
        if job.axes[number].kernel == 1:
            job.axes[number].dilation = 1
        if job.axes[number].outputs == 1:
            job.axes[number].stride = extent_of(&job.axes[number])
    for number in range(ROLES):
        has_views = has_views or job.views[number] != NULL
    if simplifies and not has_views and job.footprint == NULL:
        simplify_axes(job)
    job.has_empty_windows = False
    for number in range(3):
        axis = &job.axes[number]
        axis.reach = min(axis.kernel, ceil_div(axis.length, axis.dilation))
        axis.common = gcd(axis.stride, axis.dilation)
        axis.inverse = modular_inverse(axis.stride // axis.common, axis.dilation // axis.common)
        job.has_empty_windows = job.has_empty_windows or pp_find_empty_window(axis) >= 0
