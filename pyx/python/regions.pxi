# The owner of a table of regions, which runs RoI pooling and RoIAlign on the CPU.

cimport cython
from cpython.buffer cimport PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer
from cpython.bytes cimport PyBytes_FromStringAndSize
from libc.stdint cimport INT32_MAX, int64_t
from libc.stdlib cimport free

cimport core.regions as region_table
from core.cells cimport ANY, is_floating
from core.job cimport MASK, SOURCE, TARGET, Job
from core.operands cimport NO_FAULT
from core.region_jobs cimport RegionRun, add_planes, describe_region_job
from core.regions cimport RegionRequest, Regions, new_regions

# From python/threads.pxi: kernels
# From python/records.pxi: ByRole
# From python/planning.pxi: Refusal
# From python/arrays.pxi: type_number
# From python/prepared_job.pxi: allowed_now, describe_schedule, run_plan

MOST_SAMPLES, MOST_BINS = region_table.MOST_SAMPLES, region_table.MOST_BINS
REGION_CAUSES = {
    region_table.BAD_IMAGE: "bad image", region_table.BAD_COORDINATE: "bad coordinate",
    region_table.TABLE_TOO_LARGE: "unreasonable",
}


@cython.final
cdef class RegionTable:
    cdef RegionRequest request
    cdef Regions* table
    cdef int64_t channels

    def __cinit__(
        self, const double[:, ::1] boxes not None, shape, bins, double scale, bint averages,
        int64_t sampling_ratio, bint aligned, bint is_single,
    ):
        cdef RegionRequest* request = &self.request
        cdef int64_t bad = 0
        request.images, self.channels, request.lengths[0], request.lengths[1] = shape
        request.bins[0], request.bins[1] = bins
        if boxes.shape[1] != 5 or not 1 <= shape[2] * shape[3] <= INT32_MAX or min(bins) < 1:
            raise ValueError(f"images of shape {shape} cannot have these boxes, or {bins} bins")
        request.count, request.scale, request.averages = boxes.shape[0], scale, averages
        request.sampling_ratio, request.aligned = sampling_ratio, aligned
        request.is_single, request.boxes = is_single, &boxes[0, 0]
        cdef int cause = new_regions(request, &self.table, &bad)
        request.boxes = NULL
        if cause == region_table.TABLE_WITHOUT_MEMORY:
            raise MemoryError(f"could not allocate the bins of {request.count} boxes")
        if cause != region_table.GOOD_BOXES:
            raise Refusal(REGION_CAUSES[cause], bad, INT32_MAX, "")

    def __dealloc__(self):
        free(self.table)

    def content(self):
        cdef const Regions* table = self.table
        cdef const char* first = <const char*>table
        offsets = (
            <const char*>table.image_starts - first, <const char*>table.regions - first,
            <const char*>table.bins - first, <const char*>table.taps - first,
        )
        return PyBytes_FromStringAndSize(first, table.size), offsets

    cdef int add_array(
        self, RegionRun* run, int role, array, bint like_input, bint written
    ) except -1:
        """Describes an array, which must have the shape of the images or of the result."""
        cdef const RegionRequest* request = &self.request
        cdef Py_buffer buffer
        cdef int64_t shape[4]
        cdef int64_t strides[4]
        cdef int type = type_number(array.dtype)
        shape[:] = [request.count, self.channels, request.bins[0], request.bins[1]]
        if like_input:
            shape[0], shape[2], shape[3] = request.images, request.lengths[0], request.lengths[1]
        flags = array.flags
        if array.shape != tuple(shape) or type >= ANY or not flags.aligned:
            raise ValueError(f"the regions cannot take {array.dtype} of shape {array.shape}")
        PyObject_GetBuffer(array, &buffer, PyBUF_STRIDES)
        strides[:] = [buffer.strides[0], buffer.strides[1], buffer.strides[2], buffer.strides[3]]
        PyBuffer_Release(&buffer)
        if written and buffer.readonly:
            raise ValueError("the result of the regions is read-only")
        add_planes(run, role, <char*>buffer.buf, shape, strides)
        return type

    cdef bint prepare(self, RegionRun* run, ByRole arrays, bint backward) except -1:
        """Gives False if the result is empty."""
        cdef Job* job = &run.plan.job
        source, target, mask = arrays.source, arrays.target, arrays.mask
        describe_region_job(job, &self.request, self.table, self.channels, backward)
        job.source_type = self.add_array(run, SOURCE, source, not backward, False)
        job.target_type = self.add_array(run, TARGET, target, backward, True)
        if mask is not None:
            job.mask_type = self.add_array(run, MASK, mask, False, not backward)
        if not (is_floating(job.source_type) and job.target_type == job.source_type):
            raise TypeError(f"the regions cannot turn {source.dtype} into {target.dtype}")
        if (mask is not None) if self.request.averages else (backward and mask is None):
            raise ValueError("only RoI pooling has a mask, and its gradient needs it")
        return target.size and kernels.prepare(&run.plan, allowed_now())

    def run(self, ByRole arrays not None, bint backward, bint fill_lowest):
        memory = bytearray(sizeof(RegionRun))
        cdef RegionRun* run = <RegionRun*><char*>memory
        if not self.prepare(run, arrays, backward):
            return NO_FAULT
        run.plan.job.options.extremum.fill_lowest = fill_lowest
        return run_plan(&run.plan, &run.operands)

    def describe(self, ByRole arrays not None):
        memory = bytearray(sizeof(RegionRun))
        cdef RegionRun* run = <RegionRun*><char*>memory
        return describe_schedule(&run.plan.schedule) if self.prepare(run, arrays, False) else {}
