"""What a reducer and a loop hand each other.

A reducer says how cells combine, and knows no geometry. It is a .pxd file of inline functions on
vectors, with a struct State of vectors and a struct Constants. Each lane belongs to another window.

    state_vectors()       how many vectors of a State a loop must store
    constants_for(job)    the values that the reducer wants in registers
    empty(promise)        the state of no cells
    load(constants, cells, position, valid, promise)
                          the state of one cell in each lane that `valid` flags
    combine(earlier, later, promise)
                          the state of the cells of both
    finish(constants, state, columns, rows, promise)
                          the results; `columns` and `rows` say where the windows lie

defaults.pxi has the optional members.
"""

from libc.stdint cimport int64_t

from core.job cimport Job
from core.windows cimport Span, counted_along, entry_along, first_entry
from simd.vector cimport (
    FLOAT_LANES, LANE_BITS, MASKING, OMITTING, i_add, i_all, i_set, lane_t, v_all, v_set, vec,
)

# What a loop promises about the cells or states that it passes. A reducer may ignore it.
cdef enum:
    ANYTHING
    ALIKE  # NaN apart, the earlier state is empty only where the later is
    FEW  # ALIKE, and the states hold only a few cells
    QUICK  # ALIKE, in windows that are not empty, and the loop will check for NaN

# A vector of finished windows.
cdef struct Result:
    vec values
    vec extra  # their mask entries, the upper halves of INT128 values, or divisors yet to apply

# What finishing a window needs to know of its place along one or more axes.
cdef struct WindowInfo:
    int64_t counted  # by an average's divisor
    int64_t cells  # that are real
    int64_t entry  # in the mask, of the cell whose position is 0

# A WindowInfo for each lane, in the form that the variant needs. A window's counts are the products
# of its column's and its row's, and its entry is their sum.
cdef struct Infos:
    vec divisor
    # The entry if MASKING, the real cells if OMITTING, or a 16-bit reciprocal of the divisor.
    vec detail


cdef inline WindowInfo info_along(const Job* job, int axis, Span span) noexcept nogil:
    """Describes a window along one axis."""
    return WindowInfo(counted_along(job, span), span.count, entry_along(job, axis, span))


cdef inline WindowInfo joined(WindowInfo first, WindowInfo second) noexcept nogil:
    """Describes a window along the axes of both descriptions."""
    return WindowInfo(
        first.counted * second.counted, first.cells * second.cells, first.entry + second.entry
    )


cdef inline void set_info(Infos* infos, int64_t lane, WindowInfo info) noexcept nogil:
    """Writes a description to one lane."""
    v_set(&infos.divisor, lane, <lane_t>info.counted)
    if MASKING:
        i_set(&infos.detail, lane, info.entry)
    elif OMITTING:
        v_set(&infos.detail, lane, <lane_t>info.cells)
    elif LANE_BITS == 16:
        i_set(&infos.detail, lane, <int64_t>(0xFFFF / <double>info.counted))


cdef inline Infos infos_of(WindowInfo info) noexcept nogil:
    """Gives a description in every lane."""
    cdef vec detail = i_all(info.entry)
    if OMITTING and not MASKING:
        detail = v_all(<lane_t>info.cells)
    elif LANE_BITS == 16 and not MASKING:
        detail = i_all(<int64_t>(0xFFFF / <double>info.counted))
    return Infos(v_all(<lane_t>info.counted), detail)


cdef inline Infos as_rows(const Job* job, Infos infos) noexcept nogil:
    """Completes the Infos of a row.

    They also carry a divisor that the caller chose, and a block's place in its plane.
    """
    if MASKING:
        infos.detail = i_add(infos.detail, i_all(first_entry(job)))
    elif FLOAT_LANES and job.options.average.divisor:
        infos.divisor = v_all(job.options.average.divisor)
    return infos


cdef inline Infos no_infos() noexcept nogil:
    """Gives Infos that change nothing when they are joined with others."""
    return infos_of(WindowInfo(1, 1, 0))
