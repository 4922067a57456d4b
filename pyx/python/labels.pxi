# The binding of the label counts of mode pyramids: see loops/labels/labels.pxd.

from cpython.buffer cimport PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer
from cpython.bytes cimport PyBytes_FromStringAndSize
from libc.math cimport NAN
from libc.stdint cimport INT64_MIN, int64_t
from libc.string cimport memset

from core.bits cimport bits_of
from core.cells cimport size_of
from loops.labels.labels cimport Labels, WindowCounts, count_windows as count_label_windows
from loops.labels.tally cimport LabelCount, free_tally
from core.options cimport Missing
from platform.interrupt cimport Poll
from stages.missing.marking cimport test_for_missing

import numpy

# From python/threads.pxi: raise_interruption, run_signal_handlers
# From python/planning.pxi: missing_from
# From python/allocate.pxi: new_array

LABEL_COUNT_BYTES = sizeof(LabelCount)
WINDOW_COUNTS = numpy.dtype([(name, "i8") for name in ("begin", "end", "mode", "cells")], True)


cdef char* first_cell(array, int64_t itemsize) except NULL:
    cdef Py_buffer view
    if array.itemsize != itemsize or not (array.flags.aligned and array.dtype.isnative):
        raise ValueError(f"an array of labels needs aligned, native cells of {itemsize} bytes")
    PyObject_GetBuffer(array, &view, PyBUF_STRIDES)
    PyBuffer_Release(&view)
    return <char*>view.buf


cdef void describe_labels(Labels* labels, options, int type) except *:
    cdef Missing missing = missing_from(options.missing, type, type)
    memset(labels, 0, sizeof(Labels))
    labels.type, labels.test = type, test_for_missing(&missing, type)
    labels.first_tie = options.mode.first_tie
    labels.nan = INT64_MIN if missing.has_nat else bits_of(NAN, type)


cdef tuple count_all_windows(Labels* labels, source, kernel):
    cdef int axis
    if source.size == 0 or min(kernel) < 1:
        raise ValueError(f"windows of {kernel} cannot tile the shape {source.shape}")
    labels.rank, labels.poll = source.ndim, <Poll>run_signal_handlers
    for axis in range(labels.rank):
        labels.axes[axis].length, labels.axes[axis].kernel = source.shape[axis], kernel[axis]
        labels.axes[axis].step.source = source.strides[axis]
    shape = [-(-length // size) for length, size in zip(source.shape, kernel, strict=True)]
    windows = new_array(shape, WINDOW_COUNTS)
    cdef WindowCounts* place = <WindowCounts*>first_cell(windows, sizeof(WindowCounts))
    try:
        with nogil:
            count_label_windows(labels, place)
        if labels.interrupted:
            raise_interruption()
        if labels.tally.out_of_memory:
            raise MemoryError(f"could not keep more than {labels.tally.size} counts of labels")
        size = labels.tally.size * sizeof(LabelCount)
        return windows, PyBytes_FromStringAndSize(<char*>labels.tally.counts, size)
    finally:
        free_tally(&labels.tally)


def count_labels(cells, where, kernel, options, int type, first_position, steps):
    cdef Labels labels
    describe_labels(&labels, options, type)
    labels.source, labels.first_position = first_cell(cells, size_of(type)), first_position
    if where is not None:
        if where.shape != cells.shape:
            raise ValueError(f"where has shape {where.shape}, but the cells have {cells.shape}")
        labels.where = first_cell(where, 1)
    for axis in range(cells.ndim):
        labels.axes[axis].step.position = steps[axis]
        labels.axes[axis].step.where = 0 if where is None else where.strides[axis]
    return count_all_windows(&labels, cells, kernel)


def merge_label_counts(windows, bytes counts not None, kernel, options, int type):
    cdef Labels labels
    describe_labels(&labels, options, type)
    if windows["begin"].min() < 0 or windows["end"].max() * LABEL_COUNT_BYTES > len(counts):
        raise ValueError(f"the windows name entries beyond the {len(counts)} bytes of counts")
    labels.source = first_cell(windows, sizeof(WindowCounts))
    labels.below = <const LabelCount*><const char*>counts
    return count_all_windows(&labels, windows, kernel)
