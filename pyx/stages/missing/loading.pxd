"""Loading a box of the padded input, with its missing cells dealt with (loading.pyx)."""

from libc.stdint cimport int64_t
from libc.string cimport memset

from core.cells cimport BOOL, FLOAT64, INT16, UINT8, size_of
from core.edges cimport NOT_PRESENT, cell_at, cells_before, needs_full_windows, pad_axis
from core.geometry cimport pp_complete_axes
from core.job cimport CHANNEL, DEPTH, Job, View
from core.operands cimport Operands
from core.schedule cimport Task
from core.tiles cimport Tile
from stages.boxes cimport Operand
from stages.missing.marking cimport CellTest

cdef extern from *:
    """
    #define pp_start_loader PP_JOIN(pp_start_loader_, PP_ISA)
    #define pp_load_cells PP_JOIN(pp_load_cells_, PP_ISA)
    #define pp_offer_cells PP_JOIN(pp_offer_cells_, PP_ISA)
    """

# What a loader gives for each cell.
cdef enum:
    AS_STORED
    REPLACED  # the cell, or the stand-in if it is missing
    WIDENED  # the same in a wider type, which has values to spare
    PRESENCE  # a byte that is true if the cell is present
    NANS  # a byte that is true if the cell is present and is NaN
    PADDING  # a byte that is true in the declared padding that no edge mode fills
    CELL_WEIGHTS  # the cell's weight as float64, or 0 if it is missing
    WEIGHED  # that times the cell, and 0 for the weight 0 even if the cell is NaN

cdef struct Loader:
    const Job* job  # with its real axes
    Operand cells, where, weights
    CellTest test
    int loading
    int64_t stand_in
    double factor  # of the weights under WEIGHED: 1, but for a pass that mends an overflow
    int found  # by mark_cells, in all that was loaded since this was cleared
    const Operands* operands
    Task task
    # A view whose cells this loader makes on demand, and the box that it stands for.
    View* on_demand
    Tile box

# `role` is that of the input. The loader uses the task's first reserve, and keeps `on_demand`.
cdef extern void start_loader "pp_start_loader"(
    Loader* loader, const Job* job, const Operands* operands, int role, const Task* task,
    View* on_demand,
) noexcept nogil
# If memory runs out, it reports that and gives zeros.
cdef extern void load_cells "pp_load_cells"(
    Loader* loader, const Tile* box, char* dense
) noexcept nogil
# Makes a box the source of `part`, and gives its address. The cells stay where they lie if they
# can. Otherwise they go into `buffer`, or if that is NULL are made on demand. Weighed rows may
# be added up on the way, and then the part is left only the other axes to pool.
cdef extern const char* offer_cells "pp_offer_cells"(
    Loader* loader, const Tile* box, Job* part, char* buffer
) noexcept nogil


cdef inline int loaded_type(int loading, int type) noexcept nogil:
    if loading in (CELL_WEIGHTS, WEIGHED):
        return FLOAT64
    if loading == WIDENED:
        return INT16 if size_of(type) == 1 else FLOAT64
    return type if loading == AS_STORED or (loading == REPLACED and type != BOOL) else UINT8


cdef inline void pad_job(Job* padded, const Job* job) noexcept nogil:
    """The same job on an input that was padded beforehand. A loader's boxes lie in that."""
    cdef int number
    padded[0] = job[0]
    for number in range(3):
        pad_axis(&padded.axes[number], needs_full_windows(job))
    memset(padded.pitches, 0, sizeof(padded.pitches))
    pp_complete_axes(padded, False)


cdef inline bint is_real(const Job* job, const Tile* box, Tile* real) noexcept nogil:
    """Whether a box has no padding. `real` gets its place among the real cells."""
    cdef bint inside = True
    cdef int dim
    real[0] = box[0]
    for dim in range(DEPTH, CHANNEL):
        real.begin[dim] -= cells_before(job, dim - DEPTH)
        real.end[dim] -= cells_before(job, dim - DEPTH)
        inside = inside and real.begin[dim] >= 0 and real.end[dim] <= job.axes[dim - DEPTH].length
    return inside


cdef inline bint lacks_cells(const Job* job, const Tile* box) noexcept nogil:
    """Whether a box has padding that is not present."""
    cdef Tile real
    cdef int dim
    is_real(job, box, &real)
    for dim in range(DEPTH, CHANNEL):
        if NOT_PRESENT in (
            cell_at(&job.axes[dim - DEPTH], real.begin[dim]),
            cell_at(&job.axes[dim - DEPTH], real.end[dim] - 1),
        ):
            return True
    return False
