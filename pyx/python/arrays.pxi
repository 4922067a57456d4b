# The one way by which an array's memory reaches a kernel, with the checks that keep it in bounds.

from cpython.buffer cimport PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer
from libc.stdint cimport int64_t

from core.cells cimport ABSENT, ANY
from core.job cimport DIMENSIONS, MOST_AXES, View, ViewDim

TYPE_NAMES = (
    *("bool", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"),
    *("float16", "bfloat16", "float32", "float64"),
)
cdef dict type_numbers = {}

cdef enum:
    SWAPPED = 64  # added to a type's number

# The bytes that an array spans, counted from its first cell.
cdef struct Reach:
    int64_t lowest, highest


cdef int type_number(dtype) except -1:
    """ANY for a type that no kernel takes."""
    number = type_numbers.get(dtype)
    if number is None:
        if dtype.name not in TYPE_NAMES:
            return ANY
        number = type_numbers[dtype] = TYPE_NAMES.index(dtype.name) + SWAPPED * (not dtype.isnative)
    return number


cdef inline void extend(Reach* reach, int64_t length, int64_t stride) noexcept:
    reach.lowest += min((length - 1) * stride, 0)
    reach.highest += max((length - 1) * stride, 0)


cdef Reach reach_of_buffer(const Py_buffer* buffer) noexcept:
    cdef Reach reach = Reach(0, buffer.itemsize)
    cdef int axis
    for axis in range(buffer.ndim):
        extend(&reach, buffer.shape[axis], buffer.strides[axis])
    return reach


cdef Reach reach_of_view(const View* view, int64_t itemsize) noexcept:
    cdef Reach reach = Reach(0, itemsize)
    cdef int dim, axis
    for dim in range(DIMENSIONS):
        for axis in range(view.dims[dim].count):
            extend(&reach, view.dims[dim].lengths[axis], view.dims[dim].strides[axis])
    return reach


cdef void fill_view(View* view, layout, const int64_t* extent) except *:
    cdef ViewDim* axes
    cdef int dim, axis
    dims, view.swapped, view.unaligned = layout.dims, layout.swapped, layout.unaligned
    view.make = NULL
    for dim in range(DIMENSIONS):
        axes, cells = &view.dims[dim], 1
        axes.count = min(len(dims[dim]), MOST_AXES)
        for axis in range(axes.count):
            axes.lengths[axis], axes.strides[axis] = dims[dim][axis]
            cells *= dims[dim][axis][0]
        if not axes.count or cells != extent[dim]:
            raise ValueError(f"a dimension of {extent[dim]} cells cannot have the axes {dims[dim]}")


cdef char* cells_of(
    array, int type, int64_t count, bint written, const View* view
) except? NULL:
    """The address of an array that has the type, size and layout that a job was prepared for."""
    cdef Py_buffer buffer
    if array is None or type_number(array.dtype) != type + SWAPPED * (
        view != NULL and view.swapped
    ):
        wanted = "no array" if type == ABSENT else TYPE_NAMES[type]
        raise ValueError(f"a kernel that takes {wanted} got {getattr(array, 'dtype', None)}")
    PyObject_GetBuffer(array, &buffer, PyBUF_STRIDES)  # asking for no format lets bfloat16 through
    cdef Reach has = reach_of_buffer(&buffer), needs = Reach(0, buffer.len)
    PyBuffer_Release(&buffer)
    if count == 0 and buffer.len == 0:  # such as an axis without cells, whose ranges are empty
        return <char*>buffer.buf
    if view != NULL:
        needs = reach_of_view(view, buffer.itemsize)
    if (
        buffer.len != count * buffer.itemsize or (written and buffer.readonly)
        or has.lowest != needs.lowest or has.highest != needs.highest
        or (<size_t>buffer.buf % buffer.itemsize and not (view != NULL and view.unaligned))
    ):
        raise ValueError(
            f"a kernel that takes {count} {'writable ' * written}cells in "
            f"{needs.highest - needs.lowest} bytes got shape {array.shape} with strides "
            f"{array.strides}"
        )
    return <char*>buffer.buf
