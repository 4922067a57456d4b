/* A C caller of libpypool, for sweep.py. It takes the fields that a random job may set. */
#include <pypool.h>
#include <stddef.h>

typedef struct {
    int64_t operation, dtype, output_dtype, rank, outer, inner, shape[3], kernel, stride;
    int64_t pad_mode, omits_nan, has_nodata, takes_where, min_count;
} job_fields;

/* Both nodata and the fill are 0, which has the same bytes in every type. */
int plan_job(pypool_plan **plan, const job_fields *job) {
    static const int64_t zero = 0;
    pypool_params params;
    int status = pypool_params_init(&params, sizeof params);
    params.operation = job->operation, params.rank = job->rank;
    params.dtype = job->dtype, params.output_dtype = job->output_dtype;
    params.outer = job->outer, params.inner = job->inner;
    params.size_rule = job->stride < job->kernel ? PYPOOL_SAME : PYPOOL_FLOOR;
    for (int axis = 0; axis < job->rank; axis++) {
        params.input_shape[axis] = job->shape[axis];
        params.kernel[axis] = job->kernel, params.stride[axis] = job->stride;
        params.pad_mode[axis] = job->pad_mode;
    }
    params.nan_policy = job->omits_nan ? PYPOOL_NAN_OMIT : PYPOOL_NAN_PROPAGATE;
    params.nodata = job->has_nodata ? &zero : NULL;
    params.takes_where = job->takes_where, params.min_count = job->min_count;
    if ((job->takes_where || job->min_count > 1) && job->operation != PYPOOL_COUNT)
        params.fill = &zero;
    return status ? status : pypool_plan_create(&params, plan);
}
