"""The job for a table of regions. It is made anew for each run, which takes a microsecond or so."""

from libc.stdint cimport int64_t
from libc.string cimport memset

from core.cells cimport ABSENT
from core.geometry cimport unit_axis
from core.job cimport CHANNEL, DEPTH, DIMENSIONS, HEIGHT, PLANE, WIDTH, Job, View
from core.operands cimport Operands, field_of
from core.operations cimport AVERAGE, AVERAGE_BACKWARD, EXTREMUM, EXTREMUM_BACKWARD
from core.options cimport BlendOptions, none_missing
from core.regions cimport RegionRequest, Regions
from core.schedule cimport Plan

# It is too large for the stack of a small thread.
cdef struct RegionRun:
    Plan plan
    Operands operands
    View views[3]  # of the source, the target and the mask


cdef inline void describe_region_job(
    Job* job, const RegionRequest* request, const Regions* regions, int64_t channels, bint backward
) noexcept nogil:
    """The caller adds the types of the source, the target and any mask, and then those arrays."""
    cdef int axis
    memset(job, 0, sizeof(Job))
    if request.averages:
        job.operation = AVERAGE_BACKWARD if backward else AVERAGE
    else:
        job.operation = EXTREMUM_BACKWARD if backward else EXTREMUM
    job.regions, job.outer, job.inner = regions, request.images, channels
    job.axes[0] = job.axes[1] = job.axes[2] = unit_axis()
    for axis in range(2):
        job.axes[1 + axis].length = request.lengths[axis]
        job.axes[1 + axis].outputs = request.bins[axis]
    job.missing, job.options.blend = none_missing(), BlendOptions(0, 1)
    job.mask_type = job.x_type = job.y_type = job.where_type = job.gaps_type = ABSENT
    job.weights_type = ABSENT


cdef inline void add_planes(
    RegionRun* run, int role, char* cells, const int64_t* shape, const int64_t* strides
) noexcept nogil:
    """Gives the run an aligned, native array with the shape (N, C, H, W), and strides in bytes."""
    cdef View* view = &run.views[role]
    cdef int[4] dims = [PLANE, CHANNEL, HEIGHT, WIDTH]
    cdef int number
    view.swapped = view.unaligned = False
    view.make, run.plan.job.views[role] = NULL, view
    field_of(&run.operands, role)[0] = cells
    for number in range(DIMENSIONS):
        view.dims[number].count = 1
    view.dims[DEPTH].lengths[0], view.dims[DEPTH].strides[0] = 1, 0
    for number in range(4):
        view.dims[dims[number]].lengths[0] = shape[number]
        view.dims[dims[number]].strides[0] = strides[number]
