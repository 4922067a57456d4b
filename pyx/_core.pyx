"""The binding: Python's view of the size arithmetic, and the threads that run the kernels."""

import os
import threading

from cpython.buffer cimport PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer
from cpython.exc cimport PyErr_CheckSignals
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from cpython.pythread cimport PyThread_get_thread_ident
from cython.parallel cimport prange
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memset

cimport job as engine
from cells cimport ABSENT, ANY
from interrupt cimport Poll
from job cimport Axis, Buffers, Job
from team cimport Team, pp_muster, pp_work

FLOOR = engine.FLOOR
CEIL = engine.CEIL
CEIL_KEEP = engine.CEIL_KEEP
TRUNCATE = engine.TRUNCATE

cdef enum:
    # Below this, releasing the GIL would cost more than the kernel.
    WORK_WORTH_RELEASING = 16 * 1024


def count_windows(rounding, length, extent, stride, before, after):
    return engine.pp_count_windows(rounding, length, extent, stride, before, after)


def caffe_rounding(ceil_mode, any_axis_padded):
    return engine.pp_caffe_rounding(ceil_mode, any_axis_padded)


def same_padding(length, extent, stride, lower):
    cdef int64_t before, after
    engine.pp_same_padding(length, extent, stride, lower, &before, &after)
    return before, after


cdef Axis axis_from(numbers):
    cdef Axis axis = engine.unit_axis()
    (
        axis.length, axis.outputs, axis.kernel, axis.stride, axis.dilation,
        axis.before, axis.after, axis.adaptive,
    ) = numbers
    return axis


def adaptive_axis(length, outputs):
    cdef Axis axis
    engine.pp_adaptive_axis(&axis, length, outputs)
    return (
        axis.length, axis.outputs, axis.kernel, axis.stride, axis.dilation,
        axis.before, axis.after, axis.adaptive,
    )


def find_empty_window(numbers):
    cdef Axis axis = axis_from(numbers)
    return engine.pp_find_empty_window(&axis)


cdef list levels_below(int stop):
    names = []
    while len(names) < stop and engine.pp_instruction_set_name(len(names)) != NULL:
        names.append(engine.pp_instruction_set_name(len(names)).decode("ascii"))
    return names


def instruction_set():
    return instruction_sets()[engine.pp_instruction_set()]


def instruction_sets():
    return levels_below(engine.pp_best_instruction_set() + 1)


if not engine.pp_instruction_set_is_known():
    raise ValueError(
        f"PYPOOL_ISA must be one of {', '.join(levels_below(100))}, "
        f"not {os.environ.get('PYPOOL_ISA')!r}"
    )


def has_openmp():
    return engine.pp_has_openmp()


def cpu_quota(bytes cgroup, bytes mountinfo):
    return engine.pp_cpu_quota(cgroup, mountinfo)


def set_num_threads(int count):
    engine.pp_set_threads(count)


def get_num_threads():
    return engine.pp_thread_limit()


def set_local_threads(int count):
    return engine.pp_set_local_threads(count)


cdef unsigned long main_thread = threading.main_thread().ident
cdef object interruption = None


def _become_main_thread():
    global main_thread
    main_thread = PyThread_get_thread_ident()


os.register_at_fork(after_in_child=_become_main_thread)


cdef int run_signal_handlers() noexcept with gil:
    global interruption
    try:
        PyErr_CheckSignals()
    except BaseException as error:
        interruption = error
        return True
    return False


cdef int64_t run_phase(const Job* job, bint checking, const Buffers* buffers) except? -3:
    global interruption
    cdef Team team
    cdef int thread
    cdef bint brief = job.work < WORK_WORTH_RELEASING
    cdef bint polls = not brief and PyThread_get_thread_ident() == main_thread
    pp_muster(&team, job, checking, buffers, <Poll>run_signal_handlers if polls else NULL)
    if brief:
        pp_work(&team, 0)
    elif team.threads == 1:
        with nogil:
            pp_work(&team, 0)
    else:
        for thread in prange(team.threads, nogil=True, num_threads=team.threads, schedule="static"):
            pp_work(&team, thread)
    if team.interrupt.stopped:
        try:
            raise interruption
        finally:
            interruption = None
    if team.fault == engine.NO_MEMORY:
        raise MemoryError(f"could not allocate {job.scratch_bytes} bytes of scratch per thread")
    return team.fault


cdef int64_t run_job(const Job* job, const Buffers* buffers) except? -3:
    cdef int64_t fault = engine.NO_FAULT
    if job.check != NULL:
        fault = run_phase(job, True, buffers)
    return run_phase(job, False, buffers) if fault == engine.NO_FAULT else fault


cdef int prepare(Job* job) except -1:
    if not engine.pp_prepare(job):
        raise TypeError(f"kernel {job.rule.kernel} does not take type {job.source_type}")
    return 0


TYPE_NAMES = (
    *("bool", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"),
    *("float16", "bfloat16", "float32", "float64"),
)
cdef dict type_numbers = {}


cdef int type_number(dtype) except -1:
    """ANY for a type that no kernel takes."""
    number = type_numbers.get(dtype)
    if number is None:
        if not (dtype.name in TYPE_NAMES and dtype.isnative):
            return ANY
        number = type_numbers[dtype] = TYPE_NAMES.index(dtype.name)
    return number


cdef bint is_one_block(const Py_buffer* view) noexcept:
    cdef Py_ssize_t spanned = view.itemsize
    cdef int axis
    for axis in range(view.ndim):
        if view.shape[axis] > 1 and view.strides[axis] < 0:
            return False
        spanned += (view.shape[axis] - 1) * view.strides[axis]
    return spanned == view.len and <size_t>view.buf % view.itemsize == 0


cdef char* cells_of(array, int type, int64_t count, bint written) except? NULL:
    """The one way by which an array's memory reaches a kernel. The caller keeps it alive."""
    cdef Py_buffer view
    if array is None and type == ABSENT:
        return NULL
    if array is None or type_number(array.dtype) != type:
        wanted = "no array" if type == ABSENT else TYPE_NAMES[type]
        raise ValueError(f"a kernel that takes {wanted} got {getattr(array, 'dtype', None)}")
    PyObject_GetBuffer(array, &view, PyBUF_STRIDES)  # asking for no format lets bfloat16 through
    cdef bint fits = view.len == count * view.itemsize and is_one_block(&view)
    PyBuffer_Release(&view)
    if not fits or (written and view.readonly):
        raise ValueError(
            f"a kernel that takes {count} {'writable ' * written}cells in one aligned block "
            f"got shape {array.shape} with strides {array.strides}"
        )
    return <char*>view.buf


cdef class WindowJob:
    """A window kernel, prepared for one geometry and one set of types."""

    cdef Job job
    cdef Buffers blank

    def __cinit__(self, geometry, rule, source_type, target_type, mask_type, x_type, y_type):
        cdef Job* job = &self.job
        job.outer, windows, job.inner = geometry
        for number in range(3):
            job.axes[number] = axis_from(windows[number])
        job.rule = engine.Rule(
            kernel=rule.operation, compact_mask=rule.compact_mask, minimum=rule.minimum,
            omit_nan=rule.omit_nan, fill_lowest=rule.fill_lowest,
            count_padding=rule.count_padding, last_writer=rule.last_writer,
            divisor=rule.divisor, divisor_rest=rule.divisor_rest, p=rule.p, keep=rule.keep,
            scale=rule.scale, rescues=False, op=0, inputs=0,
        )
        job.source_type, job.target_type, job.mask_type = source_type, target_type, mask_type
        job.x_type, job.y_type = x_type, y_type
        prepare(job)

    cpdef int64_t run(self, source, target, mask, x, y, uint64_t key) except? -3:
        cdef const Job* job = &self.job
        cdef int64_t cells = job.outer * engine.input_pixels(job) * job.inner
        cdef int64_t outputs = job.outer * engine.output_pixels(job) * job.inner
        cdef bint forward = job.rule.kernel < engine.ROUTE
        cdef Buffers buffers = self.blank
        buffers.key = key
        buffers.source = cells_of(source, job.source_type, cells if forward else outputs, False)
        buffers.target = cells_of(target, job.target_type, outputs if forward else cells, True)
        buffers.mask = cells_of(mask, job.mask_type, outputs, job.rule.kernel < engine.GATHER)
        buffers.x = cells_of(x, job.x_type, cells, False)
        buffers.y = cells_of(y, job.y_type, outputs, False)
        return run_job(job, &buffers)


def eltwise(rule, inputs, dy, targets, mask, int input_type, int target_type, int mask_type):
    """The forward pass into the one target if `dy` is None, and otherwise the backward pass."""
    cdef Job job
    cdef Buffers buffers
    cdef Py_ssize_t number, count = len(rule.coeffs)
    memset(&job, 0, sizeof(job))
    memset(&buffers, 0, sizeof(buffers))
    job.outer = (inputs[0] if dy is None else dy).size
    job.inner = 1
    job.axes[0] = job.axes[1] = job.axes[2] = engine.unit_axis()
    job.rule.kernel = engine.ELTWISE if dy is None else engine.ELTWISE_BACKWARD
    job.rule.op = (rule.operation - 11) % 3
    job.rule.inputs = count
    job.rule.scale = 1
    job.source_type = input_type if dy is None else target_type
    job.target_type, job.mask_type = target_type, mask_type
    job.x_type, job.y_type = input_type, ABSENT
    prepare(&job)

    cdef double* coeffs = <double*>PyMem_Malloc(count * (sizeof(double) + 2 * sizeof(char*)))
    if coeffs == NULL:
        raise MemoryError(f"could not allocate a list of {count} arrays")
    try:
        buffers.coeffs = coeffs
        buffers.targets = <char**>(coeffs + count)
        buffers.inputs = <const char**>(buffers.targets + count)
        for number in range(count):
            coeffs[number] = rule.coeffs[number]
            buffers.inputs[number] = buffers.targets[number] = NULL
            if dy is None or job.rule.op == engine.ELTWISE_PROD:
                buffers.inputs[number] = cells_of(inputs[number], input_type, job.outer, False)
            if dy is not None and targets[number] is not None:
                buffers.targets[number] = cells_of(targets[number], target_type, job.outer, True)
        if dy is None:
            buffers.target = cells_of(targets[0], target_type, job.outer, True)
        else:
            buffers.source = cells_of(dy, target_type, job.outer, False)
        buffers.mask = cells_of(mask, mask_type, job.outer, dy is None)
        return run_job(&job, &buffers)
    finally:
        PyMem_Free(coeffs)


include "allocate.pxi"
include "call_cache.pxi"
