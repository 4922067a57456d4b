"""RoI pooling and RoIAlign for C callers: check the call, list its regions, and run them."""

from libc.math cimport isfinite
from libc.stdint cimport INT32_MAX, int32_t, int64_t
from libc.stdlib cimport calloc, free
from libc.string cimport memset

from capi.buffers cimport Array, array, check_apart, check_input, check_place
from capi.plan cimport between, capped_product, cell_type, fail, null_pointer, run_in_parallel
from core.cells cimport ABSENT, FLOAT64, INT32
from core.job cimport MASK, SOURCE, TARGET
from core.operands cimport NO_FAULT, NO_MEMORY
from core.region_jobs cimport RegionRun, add_planes, describe_region_job
from core.regions cimport (
    BAD_COORDINATE, BAD_IMAGE, MOST_BINS, MOST_SAMPLES, TABLE_TOO_LARGE, TABLE_WITHOUT_MEMORY,
    RegionRequest, Regions, new_regions,
)
from core.schedule cimport Allowed, prepare
from platform.machine cimport pp_instruction_set, pp_instruction_set_is_known
from pypool cimport capi as api

cdef enum:
    SIZE_BITS = 48  # as for a plan


cdef int check_struct_size(size_t size) noexcept nogil:
    if size == sizeof(api.pypool_roi_params):
        return api.PYPOOL_OK
    return fail(
        api.PYPOOL_BAD_PARAMETER, "struct_size is %zu, but pypool_roi_params has %zu bytes in this "
        "library: call pypool_roi_params_init", size, sizeof(api.pypool_roi_params),
    )


cdef public int pypool_roi_params_init(api.pypool_roi_params* params, size_t size) noexcept nogil:
    cdef int status = null_pointer("params") if params == NULL else check_struct_size(size)
    if not status:
        memset(params, 0, size)
        params.struct_size, params.operation = <int>size, api.PYPOOL_MAX
        params.dtype, params.aligned, params.spatial_scale = api.PYPOOL_FLOAT32, 1, 1
    return status


cdef int check_choices(const api.pypool_roi_params* params) noexcept nogil:
    cdef bint averages = params.operation == api.PYPOOL_AVERAGE
    cdef int bad = api.PYPOOL_BAD_PARAMETER
    if not pp_instruction_set_is_known():
        return fail(bad, "the variable PYPOOL_ISA names no instruction set")
    if not averages and params.operation != api.PYPOOL_MAX:
        return fail(bad, "operation must be PYPOOL_MAX or PYPOOL_AVERAGE, not %d", params.operation)
    if not api.PYPOOL_FLOAT16 <= params.dtype <= api.PYPOOL_FLOAT64:
        return fail(api.PYPOOL_BAD_TYPE, "dtype must be floating, not %d", params.dtype)
    if params.nan_policy and (averages or params.nan_policy != api.PYPOOL_NAN_LEGACY):
        return fail(bad, "nan_policy %d does not apply to this operation", params.nan_policy)
    if not (isfinite(params.spatial_scale) and params.spatial_scale > 0):
        return fail(bad, "spatial_scale must be finite and above 0, not %g", params.spatial_scale)
    return (
        between("channels_last", params.channels_last, 0, 1)
        or between("aligned", params.aligned, not averages, 1)
        or between("sampling_ratio", params.sampling_ratio, 0, MOST_SAMPLES if averages else 0)
    )


cdef int64_t count_cells(const int64_t* shape) noexcept nogil:
    return capped_product(capped_product(shape[0], shape[1]), capped_product(shape[2], shape[3]))


cdef int check_sizes(const api.pypool_roi_params* params, int64_t count) noexcept nogil:
    return (
        between("images", params.images, 0, INT32_MAX) or between("count", count, 0, INT32_MAX)
        or between("channels", params.channels, 0, INT32_MAX)
        or between("height", params.height, 1, INT32_MAX)
        or between("width", params.width, 1, INT32_MAX // params.height)
        or between("output_height", params.output_height, 1, MOST_BINS)
        or between("output_width", params.output_width, 1, MOST_BINS)
    )


cdef int list_regions(
    const api.pypool_roi_params* params, RegionRequest* request, Regions** regions
) noexcept nogil:
    """`request` already has its boxes."""
    cdef int64_t bad = 0
    request.images, request.scale = params.images, params.spatial_scale
    request.lengths[0], request.lengths[1] = params.height, params.width
    request.bins[0], request.bins[1] = params.output_height, params.output_width
    request.averages = params.operation == api.PYPOOL_AVERAGE
    request.sampling_ratio, request.aligned = params.sampling_ratio, params.aligned
    request.is_single = params.dtype != api.PYPOOL_FLOAT64
    cdef int cause = new_regions(request, regions, &bad)
    if cause == BAD_IMAGE:
        return fail(
            api.PYPOOL_BAD_INPUT, "box %jd names image %g, but there are %jd images",
            bad, request.boxes[5 * bad], params.images,
        )
    if cause == BAD_COORDINATE:
        return fail(
            api.PYPOOL_BAD_INPUT, "box %jd has a coordinate that is not finite, or 2^29 or more",
            bad,
        )
    if cause == TABLE_TOO_LARGE:
        return fail(api.PYPOOL_TOO_LARGE, "the boxes have 2^31 or more bins or samples")
    if cause == TABLE_WITHOUT_MEMORY:
        return fail(api.PYPOOL_NO_MEMORY, "could not allocate the bins of %jd boxes", request.count)
    return api.PYPOOL_OK


cdef void add_array(
    RegionRun* run, int role, Array buffer, const int64_t* shape, bint channels_last
) noexcept nogil:
    cdef int64_t size = buffer.alignment, pixel = size * shape[1] if channels_last else size
    cdef int64_t[4] strides = [
        shape[1] * shape[2] * shape[3] * size,
        size if channels_last else shape[2] * shape[3] * size, shape[3] * pixel, pixel,
    ]
    add_planes(run, role, <char*>buffer.address, shape, strides)


cdef int report(int64_t fault) noexcept nogil:
    if fault == NO_FAULT:
        return api.PYPOOL_OK
    if fault == NO_MEMORY:
        return fail(api.PYPOOL_NO_MEMORY, "could not allocate a copy of some channels of an image")
    return fail(api.PYPOOL_BAD_MASK, "the mask has an entry that is neither -1 nor a cell's index")


cdef int pool_regions(
    const api.pypool_roi_params* params, const double* boxes, int64_t count, const void* source,
    void* target, const int32_t* mask, bint backward,
) noexcept nogil:
    if params == NULL:
        return null_pointer("params")
    cdef int status = (
        check_struct_size(<unsigned int>params.struct_size) or check_choices(params)
        or check_sizes(params, count)
    )
    if status:
        return status
    cdef int64_t[4] cells = [params.images, params.channels, params.height, params.width]
    cdef int64_t[4] outputs = [count, params.channels, params.output_height, params.output_width]
    if max(count_cells(cells), count_cells(outputs)) > <int64_t>1 << SIZE_BITS:
        return fail(api.PYPOOL_TOO_LARGE, "x or y has more than 2^%d elements", SIZE_BITS)
    cdef bint averages = params.operation == api.PYPOOL_AVERAGE
    if averages and mask != NULL:
        return fail(api.PYPOOL_BAD_PARAMETER, "mask is not NULL, but RoIAlign has no mask")
    cdef int type = cell_type(params.dtype)
    cdef int mask_type = INT32 if mask != NULL or (backward and not averages) else ABSENT
    cdef int64_t* read_shape = &outputs[0] if backward else &cells[0]
    cdef int64_t* written_shape = &cells[0] if backward else &outputs[0]
    cdef Array read = array("x", source, count_cells(read_shape), type)
    cdef Array written = array("y", target, count_cells(written_shape), type)
    if backward:
        read.name, written.name = "dy", "dx"
    cdef Array winners = array("mask", mask, count_cells(outputs), mask_type)
    cdef RegionRequest request
    cdef Regions* regions = NULL
    request.boxes, request.count = boxes, count
    status = (
        check_place(written) or check_input(read, written) or check_input(winners, written)
        or (0 if backward else check_apart(winners, read))
        or check_place(array("boxes", boxes, 5 * count, FLOAT64))
        or list_regions(params, &request, &regions)
    )
    cdef RegionRun* run = NULL
    if written.size and not status:
        run = <RegionRun*>calloc(1, sizeof(RegionRun))
    if run != NULL:
        describe_region_job(&run.plan.job, &request, regions, params.channels, backward)
        run.plan.job.source_type = run.plan.job.target_type = type
        run.plan.job.mask_type = mask_type
        run.plan.job.options.extremum.fill_lowest = params.nan_policy == api.PYPOOL_NAN_LEGACY
        add_array(run, SOURCE, read, read_shape, params.channels_last)
        add_array(run, TARGET, written, written_shape, params.channels_last)
        add_array(run, MASK, winners, outputs, params.channels_last)
        prepare(&run.plan, Allowed(pp_instruction_set(), 0, 0, -1))
        status = report(run_in_parallel(&run.plan, &run.operands))
    elif written.size and not status:
        status = report(NO_MEMORY)
    free(run)
    free(regions)
    return status


cdef public int pypool_roi_forward(
    const api.pypool_roi_params* params, const double* boxes, int64_t count, const void* x, void* y,
    int32_t* mask,
) noexcept nogil:
    return pool_regions(params, boxes, count, x, y, mask, False)


cdef public int pypool_roi_backward(
    const api.pypool_roi_params* params, const double* boxes, int64_t count, const void* dy,
    const int32_t* mask, void* dx,
) noexcept nogil:
    return pool_regions(params, boxes, count, dy, dx, mask, True)
