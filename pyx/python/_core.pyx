# cython: freethreading_compatible=True
"""The binding: Python's view of the size arithmetic, and the threads that run the kernels."""

import ctypes
import os
import threading

from cpython.exc cimport PyErr_CheckSignals
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from cython.parallel cimport prange
from libc.stdint cimport int64_t, uint64_t, uintptr_t

cimport core.geometry as geometry
cimport core.job as jobs
cimport core.planner.limits as limits
cimport core.operations as table
from core.cells cimport ABSENT
from core.geometry cimport (
    pp_adaptive_axis, pp_caffe_rounding, pp_count_windows, pp_find_empty_window, pp_same_padding,
    unit_axis,
)
from core.job cimport (
    GAPS, INTERRUPTED, MASK, MOST_AXES, NO_MEMORY, OPERANDS, SOURCE, TARGET, WHERE, X, Y, Axis,
    Buffers, Job, Missing, Options, View, input_pixels, output_pixels, reads_x,
)
from core.scheduler cimport Kernels, count_threads
from platform.interrupt cimport Poll
from platform.machine cimport (
    pp_best_instruction_set, pp_cpu_quota, pp_has_openmp, pp_instruction_set,
    pp_instruction_set_is_known, pp_instruction_set_name, pp_set_local_threads, pp_set_threads,
    pp_thread_limit,
)
from stages.boxes cimport Operand, operand_of

from pypool._paths import LIBRARY

FLOOR = geometry.FLOOR
CEIL = geometry.CEIL
CEIL_KEEP = geometry.CEIL_KEEP
TRUNCATE = geometry.TRUNCATE

IS_NAN = jobs.IS_NAN
EQUALS_FILL = jobs.EQUALS_FILL
POSITION_BITS = jobs.POSITION_BITS

cdef enum:
    # Below this, releasing the GIL would cost more than the kernel.
    WORK_WORTH_RELEASING = 16 * 1024

# By its path, since a program that embeds Python may have loaded another release by the same name.
cdef Kernels kernels
ctypes.CDLL(str(LIBRARY)).pypool_private_kernels(ctypes.c_void_p(<uintptr_t>&kernels))

LOOPS = (
    *("direct", "separable", "van_herk", "rolling", "long_window", "split_window", "per_window"),
    *("gather", "scatter", "disjoint", "broadcast", "by_index", "cell_by_cell"),
    *("network", "selection", "pairs", "tally", "sorted_plane", "histogram", "columns"),
    *("across_planes", "mask_gather"),
)
OPERATIONS = tuple([describe_operation(&table.OPERATIONS[n]) for n in range(table.OPERATION_COUNT)])


cdef tuple describe_operation(const table.Operation* row):
    return (
        row.name.decode("ascii"),
        ("to_outputs", "to_cells", "elementwise")[row.direction],
        (None, "writes", "in_window", "in_range")[row.mask],
        (None, "x_if_omitting", "x", "x_and_y")[row.reads],
        None if row.gradient == table.NO_OPERATION else row.gradient,
    )


def result_type(int operation, int source_type, int method):
    return table.result_type(operation, source_type, method)


def compact_mask_type(double taps):
    return table.compact_mask_type(taps)


def index_mask_type(int64_t cells):
    return table.index_mask_type(cells)


def largest_index(int type):
    return table.largest_index(type)


def is_whole_axis(numbers):
    cdef Axis axis = axis_from(numbers)
    return geometry.is_whole_axis(&axis)


def count_windows(rounding, length, extent, stride, before, after):
    return pp_count_windows(rounding, length, extent, stride, before, after)


def caffe_rounding(ceil_mode, any_axis_padded):
    return pp_caffe_rounding(ceil_mode, any_axis_padded)


def same_padding(length, extent, stride, lower):
    cdef int64_t before, after
    pp_same_padding(length, extent, stride, lower, &before, &after)
    return before, after


cdef Axis axis_from(numbers):
    cdef Axis axis = unit_axis()
    (
        axis.length, axis.outputs, axis.kernel, axis.stride, axis.dilation,
        axis.before, axis.after, axis.adaptive, axis.pad_mode,
    ) = numbers[:9]  # the rest are for pyramid.pxi
    return axis


def adaptive_axis(length, outputs):
    cdef Axis axis
    pp_adaptive_axis(&axis, length, outputs)
    return (
        axis.length, axis.outputs, axis.kernel, axis.stride, axis.dilation,
        axis.before, axis.after, axis.adaptive,
    )


def exceeded_limit(windows, double planes, int operation, bint first_tie):
    cdef Axis axes[MOST_AXES]
    cdef int number, count = min(len(windows), <Py_ssize_t>MOST_AXES)
    for number in range(count):
        axes[number] = axis_from(windows[number])
    cdef const char* fault = limits.exceeded_limit(axes, count, planes, operation, first_tie)
    return None if fault == NULL else fault.decode("ascii")


def find_empty_window(numbers):
    cdef Axis axis = axis_from(numbers)
    return pp_find_empty_window(&axis)


cdef list levels_below(int stop):
    names = []
    while len(names) < stop and pp_instruction_set_name(len(names)) != NULL:
        names.append(pp_instruction_set_name(len(names)).decode("ascii"))
    return names


def instruction_set():
    return instruction_sets()[pp_instruction_set()]


def instruction_sets():
    return levels_below(pp_best_instruction_set() + 1)


if not pp_instruction_set_is_known():
    raise ValueError(
        f"PYPOOL_ISA must be one of {', '.join(levels_below(100))}, "
        f"not {os.environ.get('PYPOOL_ISA')!r}"
    )


def has_openmp():
    return pp_has_openmp()


def cpu_quota(bytes cgroup, bytes mountinfo):
    return pp_cpu_quota(cgroup, mountinfo)


def set_num_threads(int count):
    pp_set_threads(count)


def get_num_threads():
    return pp_thread_limit()


def set_local_threads(int count):
    return pp_set_local_threads(count)


cdef extern from "pythread.h":
    unsigned long PyThread_get_thread_native_id()

# The system's number for the thread, because gevent replaces `ident` with that of a greenlet.
cdef unsigned long main_thread = threading.main_thread().native_id
cdef object interruption = None  # only the main thread touches it


def _become_main_thread():
    global main_thread
    main_thread = PyThread_get_thread_native_id()


cdef void call_in_forked_child(function) except *:
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=function)


call_in_forked_child(_become_main_thread)


cdef int run_signal_handlers() noexcept with gil:
    global interruption
    try:
        PyErr_CheckSignals()
    except BaseException as error:
        interruption = error
        return True
    return False


cdef void raise_interruption() except *:
    global interruption
    try:
        raise interruption
    finally:
        interruption = None


cdef void launch(void* team, int threads) noexcept nogil:
    cdef int thread
    for thread in prange(threads, num_threads=threads, schedule="static"):
        kernels.work(team, thread)


cdef int64_t run_job(const Job* job, const Buffers* buffers) except? -3:
    cdef bint in_place = table.OPERATIONS[job.operation].direction == table.ELEMENTWISE
    cdef Poll poll = NULL
    cdef int64_t fault
    if job.work < WORK_WORTH_RELEASING:
        fault = kernels.run(job, buffers, 1, launch, NULL)
    else:
        if PyThread_get_thread_native_id() == main_thread:
            poll = <Poll>run_signal_handlers
        with nogil:
            fault = kernels.run(job, buffers, count_threads(job), launch, poll)
    if fault == INTERRUPTED:
        raise_interruption()
    # A job that adds to its target, or that works in place, cannot run twice.
    if fault == NO_MEMORY and release_kept_blocks() and job.options.keep == 0 and not in_place:
        return run_job(job, buffers)
    if fault == NO_MEMORY:
        raise MemoryError(f"could not allocate {scratch_of(job)} bytes of scratch per thread")
    return fault


cdef int64_t scratch_of(const Job* job) noexcept:
    return job.scratch_bytes + job.more_bytes + job.shared_bytes // count_threads(job)


include "python/operands.pxi"


cdef tuple NO_BITS = (None,) * 4


cdef Missing missing_from(missing, bits) except *:
    nodata, fill, avoided = bits[:3]
    return Missing(
        has_nodata=nodata is not None, has_fill=fill is not None, avoids=avoided is not None,
        has_nat=missing.has_nat, where_hides=missing.where_hides, min_count=missing.min_count,
        nodata=nodata or 0, fill=fill or 0, avoided=avoided or 0,
    )


cdef class PreparedJob:
    """An operation, prepared for one geometry and one set of types."""

    cdef Job job
    cdef double* coeffs  # of an elementwise operation
    cdef View* views

    def __cinit__(self, operation, options, sizes, types, coeffs=(), layouts=(), bits=NO_BITS):
        cdef Job* job = &self.job
        cdef Operand operand
        cdef Py_ssize_t number
        if not 0 <= operation < table.OPERATION_COUNT:
            raise ValueError(f"there is no operation {operation}")
        job.operation = operation
        job.outer, windows, job.inner = sizes
        for number in range(3):
            job.axes[number] = axis_from(windows[number]) if windows else unit_axis()
        job.options = Options(
            compact_mask=options.compact_mask, minimum=options.minimum, omit_nan=options.omit_nan,
            fill_lowest=options.fill_lowest, count_padding=options.count_padding,
            last_writer=options.last_writer, rescues=False, gives_divisors=False,
            divisor=options.divisor,
            divisor_rest=options.divisor_rest, p=options.p, keep=options.keep, scale=options.scale,
            inputs=len(coeffs), missing=missing_from(options.missing, bits), pad_value=bits[3] or 0,
            root=options.root, ddof=options.ddof, q=options.q, method=options.method,
            lowest_rank=0, highest_rank=0, first_tie=options.first_tie,
        )
        for number in range(OPERANDS):
            (&job.source_type)[number] = types[number] if number < len(types) else ABSENT
        self.coeffs = <double*>PyMem_Malloc(len(coeffs) * sizeof(double))
        if self.coeffs == NULL:
            raise MemoryError(f"could not allocate {len(coeffs)} coefficients")
        for number in range(len(coeffs)):
            self.coeffs[number] = coeffs[number]
        if any(layouts):
            self.views = <View*>PyMem_Malloc(OPERANDS * sizeof(View))
            if self.views == NULL:
                raise MemoryError("could not allocate the strides of a job")
            for number in range(min(len(layouts), <Py_ssize_t>OPERANDS)):
                if layouts[number]:
                    operand = operand_of(job, NULL, number)
                    fill_view(&self.views[number], layouts[number], operand.extent)
                    job.views[number] = &self.views[number]
        cdef const table.Operation* row = &table.OPERATIONS[job.operation]
        if (
            (job.mask_type == ABSENT and row.mask in (table.MASK_IN_WINDOW, table.MASK_IN_RANGE))
            or (job.x_type == ABSENT and reads_x(job))
            or (job.y_type == ABSENT and row.reads == table.X_AND_Y)
            or not kernels.prepare(job, pp_instruction_set())
        ):
            raise TypeError(f"{OPERATIONS[operation][0]} does not take operands of types {types}")

    def __dealloc__(self):
        PyMem_Free(self.coeffs)
        PyMem_Free(self.views)

    def describe(self):
        level = instruction_sets()[self.job.instruction_set]
        return LOOPS[self.job.loop], level, count_threads(&self.job), scratch_of(&self.job)

    cpdef int64_t run(
        self, source, target, mask, x, y, uint64_t key=0, where=None, gaps=None
    ) except? -3:
        cdef const Job* job = &self.job
        cdef const table.Operation* row = &table.OPERATIONS[job.operation]
        cdef int64_t cells = job.outer * input_pixels(job) * job.inner
        cdef int64_t outputs = job.outer * output_pixels(job) * job.inner
        cdef bint backward = row.direction == table.TO_CELLS
        cdef Buffers buffers
        buffers.mask = cells_of(
            mask, job.mask_type, outputs, row.mask == table.WRITES_MASK, job.views[MASK]
        )
        if row.direction == table.ELEMENTWISE:
            return self.run_elementwise(&buffers, source, target, x)
        buffers.source = cells_of(
            source, job.stored_type, outputs if backward else cells, False, job.views[SOURCE]
        )
        buffers.target = cells_of(
            target, job.target_type, cells if backward else outputs, True, job.views[TARGET]
        )
        buffers.x = cells_of(x, job.x_type, cells, False, job.views[X])
        buffers.y = cells_of(y, job.y_type, outputs, False, job.views[Y])
        buffers.where = cells_of(where, job.where_type, cells, False, job.views[WHERE])
        buffers.gaps = cells_of(gaps, job.gaps_type, outputs, True, job.views[GAPS])
        buffers.key = key
        return run_job(job, &buffers)

    cdef int64_t run_elementwise(self, Buffers* buffers, dy, target, inputs) except? -3:
        cdef const Job* job = &self.job
        cdef bint forward = table.OPERATIONS[job.operation].gradient != table.NO_OPERATION
        cdef Py_ssize_t number, count = job.options.inputs
        if forward:
            buffers.target = cells_of(target, job.target_type, job.outer, True)
        else:
            buffers.source = cells_of(dy, job.source_type, job.outer, False)
        buffers.coeffs = self.coeffs
        buffers.targets = <char**>PyMem_Malloc(2 * count * sizeof(char*))
        if buffers.targets == NULL:
            raise MemoryError(f"could not allocate a list of {count} arrays")
        buffers.inputs = <const char**>(buffers.targets + count)
        try:
            for number in range(count):
                buffers.targets[number] = NULL
                if reads_x(job):
                    buffers.inputs[number] = cells_of(inputs[number], job.x_type, job.outer, False)
                if not forward and target[number] is not None:
                    buffers.targets[number] = cells_of(
                        target[number], job.target_type, job.outer, True
                    )
            return run_job(job, buffers)
        finally:
            PyMem_Free(buffers.targets)


include "python/pyramid.pxi"
include "python/allocate.pxi"
include "python/labels.pxi"
include "python/call_cache.pxi"
