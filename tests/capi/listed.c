/* Ranges and boxes through the C interface: some known results, and what is refused. */
#include <math.h>

#include "expect.h"

static pypool_params rows(int operation, int mask) {
    pypool_params params = square(operation, mask, 3, 0);
    params.input_shape[1] = 2;
    params.ranges[0] = 3;
    params.kernel[1] = 2;
    return params;
}

static void ranges(void) {
    const float x[] = {1, 2, 6, 4, 5, 0}, dy[] = {12, 100, 4};
    int64_t starts[] = {0, 3, 1}, stops[] = {3, 3, 3};
    const pypool_ranges bounds[] = {{starts, stops}, {NULL, NULL}};
    float y[3], dx[6];
    int32_t mask[3];

    pypool_plan *mean = planned(rows(PYPOOL_AVERAGE, PYPOOL_NO_MASK));
    SUCCEEDS(pypool_forward_ranges(mean, bounds, x, NULL, NULL, y, NULL));
    REQUIRE(y[0] == 3 && isnan(y[1]) && y[2] == 3.75);
    SUCCEEDS(pypool_backward_ranges(mean, bounds, dy, NULL, NULL, NULL, NULL, dx));
    REQUIRE(dx[0] == 2 && dx[1] == 2 && dx[2] == 3 && dx[5] == 3);

    pypool_plan *max = planned(rows(PYPOOL_MAX, PYPOOL_EXPOSED_MASK));
    starts[2] = 2;
    SUCCEEDS(pypool_forward_ranges(max, bounds, x, NULL, NULL, y, mask));
    REQUIRE(y[0] == 6 && y[2] == 5 && mask[0] == 2 && mask[1] == -1 && mask[2] == 4);
    SUCCEEDS(pypool_backward_ranges(max, bounds, dy, mask, NULL, NULL, NULL, dx));
    REQUIRE(dx[0] == 0 && dx[2] == 12 && dx[4] == 4);
    mask[2] = 0;
    FAILS(pypool_backward_ranges(max, bounds, dy, mask, NULL, NULL, NULL, dx), PYPOOL_BAD_MASK,
          "mask[2] is 0");

    pypool_plan *median = planned(rows(PYPOOL_QUANTILE, PYPOOL_NO_MASK));
    SUCCEEDS(pypool_forward_ranges(median, bounds, x, NULL, NULL, y, NULL));
    REQUIRE(y[0] == 3 && isnan(y[1]) && y[2] == 2.5);
    pypool_plan_destroy(median);

    FAILS(pypool_forward(mean, x, y, NULL), PYPOOL_WRONG_PLAN, "this plan has some");
    FAILS(pypool_forward_ranges(mean, NULL, x, NULL, NULL, y, NULL), PYPOOL_NULL_POINTER, "ranges");
    const pypool_ranges lacking[] = {{starts, NULL}, {NULL, NULL}};
    FAILS(pypool_forward_ranges(mean, lacking, x, NULL, NULL, y, NULL), PYPOOL_NULL_POINTER,
          "stops");
    FAILS(pypool_forward_ranges(mean, bounds, x, NULL, NULL, stops, NULL), PYPOOL_BAD_BUFFER,
          "overlaps stops");
    stops[1] = 4;
    FAILS(pypool_forward_ranges(mean, bounds, x, NULL, NULL, y, NULL), PYPOOL_BAD_INPUT,
          "range 1 of axis 0 is from 3 to 4");
    pypool_plan_destroy(mean);
    pypool_plan_destroy(max);

    pypool_params params = rows(PYPOOL_MAX, PYPOOL_NO_MASK);
    params.kernel[0] = 2;
    FAILS(pypool_plan_create(&params, &max), PYPOOL_BAD_PARAMETER, "axis 0 has ranges");
}

static void regions(void) {
    const float x[] = {1, 5, 2, 8, 0, 3}, dy[] = {4, 6};
    double box[] = {0, 0, 0, 2, 1};
    float y[2], dx[6];
    int32_t mask[2];
    pypool_roi_params params;
    SUCCEEDS(pypool_roi_params_init(&params, sizeof params));
    params.images = params.height = params.output_height = params.output_width = 1;
    params.channels = 2;
    params.width = 3;

    SUCCEEDS(pypool_roi_forward(&params, box, 1, x, y, mask));
    REQUIRE(y[0] == 5 && y[1] == 8 && mask[0] == 1 && mask[1] == 0);
    SUCCEEDS(pypool_roi_backward(&params, box, 1, dy, mask, dx));
    REQUIRE(dx[0] == 0 && dx[1] == 4 && dx[3] == 6);
    SUCCEEDS(pypool_roi_backward(&params, NULL, 0, NULL, NULL, dx));
    REQUIRE(dx[1] == 0);
    mask[1] = 3;
    FAILS(pypool_roi_backward(&params, box, 1, dy, mask, dx), PYPOOL_BAD_MASK, "neither -1");

    params.operation = PYPOOL_AVERAGE;
    params.channels_last = 1;
    SUCCEEDS(pypool_roi_forward(&params, box, 1, x, y, NULL));
    REQUIRE(y[0] == 1.5 && y[1] == 6.5);
    SUCCEEDS(pypool_roi_backward(&params, box, 1, dy, NULL, dx));
    REQUIRE(dx[0] == 2 && dx[1] == 3 && dx[3] == 3 && dx[4] == 0);

    FAILS(pypool_roi_forward(&params, box, 1, x, y, mask), PYPOOL_BAD_PARAMETER, "has no mask");
    FAILS(pypool_roi_forward(&params, NULL, 1, x, y, NULL), PYPOOL_NULL_POINTER, "boxes");
    box[3] = INFINITY;
    FAILS(pypool_roi_forward(&params, box, 1, x, y, NULL), PYPOOL_BAD_INPUT, "not finite");
    box[0] = 1;
    FAILS(pypool_roi_forward(&params, box, 1, x, y, NULL), PYPOOL_BAD_INPUT, "names image 1");
}

int main(void) {
    ranges();
    regions();
    return 0;
}
