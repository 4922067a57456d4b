/* A C caller of libpypool, for embed_calls.py. */
#include <pypool.h>
#include <stddef.h>

/* Square windows on (N, C, H, W) float32. Averages count their padding. */
int plan_workload(pypool_plan **plan, int is_max, const int64_t *shape, int kernel, int stride,
                  int padding) {
    pypool_params params;
    int status = pypool_params_init(&params, sizeof params);
    params.operation = is_max ? PYPOOL_MAX : PYPOOL_AVERAGE;
    params.count_include_pad = !is_max;
    params.outer = shape[0] * shape[1];
    for (int axis = 0; axis < 2; axis++) {
        params.input_shape[axis] = shape[2 + axis];
        params.kernel[axis] = kernel;
        params.stride[axis] = stride;
        params.pad_before[axis] = params.pad_after[axis] = padding;
    }
    return status ? status : pypool_plan_create(&params, plan);
}

int repeat_forward(const pypool_plan *plan, const float *x, float *y, int calls) {
    int status = PYPOOL_OK;
    while (calls-- && !status) status = pypool_forward(plan, x, y, NULL);
    return status;
}
