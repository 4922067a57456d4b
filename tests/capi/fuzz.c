/* A libFuzzer target for parameters, masks, bounds and boxes: `tox -e fuzz-c`. The tests feed it seeded bytes.
 *
 * It makes parameters that are mostly valid, damages a few, and runs every call of the plan if the
 * arrays are small. Besides crashes it looks for unwritten results, a plan's own mask being
 * refused, and a bad mask, bound or box being accepted.
 */
#include "expect.h"

enum { MOST_CELLS = 40000, MOST_STEPS = 400000, MOST_INPUTS = 300 };

static const int CELL_BYTES[] = {0, 1, 1, 1, 2, 2, 4, 4, 8, 8, 2, 2, 4, 8};

static const uint8_t *unread, *end;

static unsigned byte(void) { return unread < end ? *unread++ : 0; }
static int below(int count) { return (int)(byte() % count); }

static uint64_t word(void) {
    uint64_t bits = 0;
    for (int number = 0; number < 8; number++) bits = bits << 8 | byte();
    return bits;
}

/* Mostly below `usual`, sometimes in the thousands, and sometimes near a power of two. */
static int64_t amount(int usual) {
    const unsigned kind = byte();
    if (kind < 216) return kind % usual;
    if (kind < 236) return byte();
    if (kind < 244) return (int64_t)byte() * 37;
    const int64_t power = (int64_t)1 << (kind < 250 ? 31 : below(62));
    return power - below(4);
}

static double real(void) {
    static const double values[] = {0, 1, 2, 0.5, -2, 3, 1e-300, 1e300, 1e19, -1e30, 1 + 1e-9};
    return values[below(sizeof values / sizeof *values)];
}

static int takes_missing_cells(const pypool_params *params) {
    return (params->operation <= PYPOOL_AVERAGE || params->operation >= PYPOOL_SUM) &&
           params->nan_policy != PYPOOL_NAN_LEGACY && params->size_rule != PYPOOL_CAFFE &&
           params->size_rule != PYPOOL_PADDLE;
}

static void choose_statistics(pypool_params *params) {
    static uint64_t nodata, fill;
    const int op = params->operation;
    nodata = below(2) ? word() : 0, fill = word();
    if (below(3) == 1) params->nodata = &nodata;
    if (op != PYPOOL_COUNT && below(2)) params->fill = &fill, params->min_count = amount(5);
    if (op == PYPOOL_VARIANCE || op == PYPOOL_DEVIATION) params->ddof = below(3);
    if (op == PYPOOL_QUANTILE) params->method = below(5), params->q = byte() / 255.0;
    if (op == PYPOOL_MODE) params->ties = below(2);
}

static void choose_windows(pypool_params *params) {
    const int rule = params->size_rule = below(PYPOOL_CAUSAL + 1);
    const int legacy = rule == PYPOOL_CAFFE || rule == PYPOOL_PADDLE;
    params->rank = 1 + below(3);
    for (int axis = 0; axis < params->rank; axis++) {
        params->input_shape[axis] = 1 + amount(axis == params->rank - 1 ? 72 : 12);
        if (rule == PYPOOL_ADAPTIVE) params->output_size[axis] = 1 + amount(12);
        if (rule == PYPOOL_ADAPTIVE || rule == PYPOOL_GLOBAL) continue;
        if (takes_missing_cells(params) && below(5) == 1) {
            params->ranges[axis] = 1 + amount(12);
            continue;
        }
        params->kernel[axis] = 1 + amount(below(4) ? 4 : 24);
        params->stride[axis] = amount(4);
        if (!legacy && below(4) == 1) params->dilation[axis] = 1 + amount(4);
        if (takes_missing_cells(params) && below(3) == 1)
            params->pad_mode[axis] = below(PYPOOL_PAD_WRAP + 1);
        if (rule == PYPOOL_SAME || rule == PYPOOL_SAME_LOWER || rule == PYPOOL_CAUSAL) continue;
        if (below(2)) continue;
        params->pad_before[axis] = amount(3);
        params->pad_after[axis] = legacy || below(2) ? params->pad_before[axis] : amount(3);
    }
    if (below(4) == 1) params->dx_keep = real(), params->dx_scale = real();
}

/* It comes after the damage, since the tables must be as long as the kernel says. */
static void choose_taps(pypool_params *params) {
    enum { MOST_TAPS = 4096 };
    static uint8_t flags[MOST_TAPS];
    static double weights[MOST_TAPS];
    int64_t taps = 1;
    for (int axis = 0; axis < 3 && axis < params->rank; axis++) {
        if (params->kernel[axis] < 1 || params->kernel[axis] > MOST_TAPS / taps) return;
        taps *= params->kernel[axis];
    }
    const uint64_t bits = word();
    const double first = real(), second = real();
    for (int64_t tap = 0; tap < taps; tap++) {
        flags[tap] = bits >> tap % 61 & 3;
        weights[tap] = flags[tap] & 1 ? first : second;
    }
    const int adds = params->operation == PYPOOL_AVERAGE || params->operation == PYPOOL_SUM;
    if (adds && below(2)) params->kernel_weights[below(3)] = weights;
    else params->footprint = flags;
}

static int is_elementwise(int operation) {
    return operation >= PYPOOL_ELTWISE_SUM && operation <= PYPOOL_ELTWISE_MAX;
}

static pypool_params choose_params(void) {
    pypool_params params;
    SUCCEEDS(pypool_params_init(&params, sizeof params));
    const int op = params.operation = 1 + below(PYPOOL_MODE);
    params.dtype = below(2) ? PYPOOL_FLOAT32 : 1 + below(13);
    params.outer = below(2) ? 1 : amount(6);
    params.inner = below(2) ? 1 : amount(36);
    if (op <= PYPOOL_MIN || op == PYPOOL_STOCHASTIC || op == PYPOOL_ELTWISE_MAX)
        params.mask = below(3);
    if (params.mask == PYPOOL_EXPOSED_MASK && below(2)) params.mask_dtype = below(14);
    if (op == PYPOOL_MAX || op == PYPOOL_MAX_ALL_TIES) params.nan_policy = below(3);
    const int adds = op == PYPOOL_AVERAGE || (op >= PYPOOL_SUM && op < PYPOOL_MODE);
    if (op == PYPOOL_MIN || op == PYPOOL_MODE || adds) params.nan_policy = below(2);
    if (adds) params.output_dtype = below(2) ? below(14) : below(2) * params.dtype;
    if (op == PYPOOL_AVERAGE) {
        params.count_include_pad = below(2);
        params.divisor = below(3) ? 0 : real();
    }
    if (op == PYPOOL_LP) params.p = real();
    if (is_elementwise(op)) params.inputs = 2 + amount(4);
    else choose_windows(&params);
    if (takes_missing_cells(&params)) choose_statistics(&params);
    while (below(8) == 1) {
        const uint64_t bits = word();
        memcpy((char *)&params + 8 * below(offsetof(pypool_params, nodata) / 8), &bits, 8);
    }
    if (takes_missing_cells(&params) && below(3) == 1) choose_taps(&params);
    return params;
}

struct sizes {
    size_t cells, outputs, x, y, dx, mask;
    int64_t indices; /* every index of an exposed mask lies below it */
    int32_t mask_dtype;
};

/* Gives 0 if running would take too much memory or time. */
static int measure(const pypool_params *params, const pypool_plan *plan, struct sizes *sizes) {
    int32_t dtype;
    int64_t shape[3], taps = 1, outputs = params->outer * params->inner;
    SUCCEEDS(pypool_output_bytes(plan, &sizes->y));
    SUCCEEDS(pypool_output_dtype(plan, &dtype));
    SUCCEEDS(pypool_mask_bytes(plan, &sizes->mask));
    SUCCEEDS(pypool_mask_dtype(plan, &sizes->mask_dtype));
    sizes->cells = outputs;
    if (is_elementwise(params->operation)) {
        taps = sizes->indices = params->inputs;
    } else {
        SUCCEEDS(pypool_output_shape(plan, shape));
        sizes->indices = 1;
        for (int axis = 0; axis < params->rank; axis++) {
            const int64_t length = params->input_shape[axis], kernel = params->kernel[axis];
            const int64_t parts = params->ranges[axis] ? 1 : shape[axis];
            const int64_t span = kernel ? kernel : length / parts + 2;
            REQUIRE(shape[axis] > 0);
            if (params->ranges[axis] > MOST_CELLS) return 0;
            outputs *= shape[axis];
            sizes->indices *= length;
            const int pads = params->pad_mode[axis] || params->operation >= PYPOOL_QUANTILE ||
                             params->footprint || params->kernel_weights[axis];
            const double padded = (double)span * params->dilation[axis] + params->pad_before[axis] +
                                  params->pad_after[axis] + params->stride[axis];
            if (pads && (taps > MOST_STEPS || padded > 300)) return 0;
            taps *= span < length || pads ? span : length;
        }
        sizes->cells *= sizes->indices;
    }
    sizes->outputs = outputs;
    sizes->x = sizes->cells * CELL_BYTES[params->dtype];
    sizes->dx = sizes->cells * CELL_BYTES[dtype];
    REQUIRE(sizes->y == sizes->outputs * CELL_BYTES[dtype]);
    REQUIRE(sizes->mask == sizes->outputs * CELL_BYTES[sizes->mask_dtype]);
    return sizes->cells <= MOST_CELLS && outputs <= MOST_CELLS && outputs * taps <= MOST_STEPS &&
           params->inputs <= MOST_INPUTS && !params->takes_where;
}

static uint8_t *filled(size_t size, int value) {
    return size ? memset(malloc(size), value, size) : NULL;
}

/* Repeats a short pattern. Small bytes are small positive numbers in every type. */
static uint8_t *patterned(size_t size) {
    uint8_t pattern[23], *bytes = filled(size, 0);
    const unsigned kept = below(2) ? 0xFF : 0x3F;
    for (size_t at = 0; at < sizeof pattern; at++) pattern[at] = byte() & kept;
    for (size_t at = 0; at < size; at++) bytes[at] = pattern[at % sizeof pattern];
    return bytes;
}

static int same(const void *first, const void *second, size_t size) {
    return size == 0 || memcmp(first, second, size) == 0;
}

struct trial {
    pypool_params params;
    const pypool_plan *plan;
    struct sizes sizes;
    const void *xs[MOST_INPUTS];
    uint8_t *y, *mask;
    int has_ranges;
    pypool_ranges ranges[3];
};

/* Gives each listed axis its bounds. One is sometimes damaged, and then it gives 0 if that is bad. */
static int choose_ranges(struct trial *trial) {
    int are_good = 1;
    trial->has_ranges = 0;
    for (int axis = 0; axis < 3; axis++) {
        const int64_t count = trial->params.ranges[axis], length = trial->params.input_shape[axis];
        int64_t *starts = (int64_t *)filled(2 * count * sizeof(int64_t), 0);
        trial->ranges[axis].starts = starts;
        if (!count) continue;
        int64_t *stops = starts + count;
        const uint64_t seed = word(), is_ordered = below(2), longest = 1 + amount(40);
        for (int64_t at = 0; at < count; at++) {
            const uint64_t mixed = seed * (at + 1) >> 20, size = is_ordered ? longest : mixed % 97;
            starts[at] = is_ordered ? length * at / count : (int64_t)(mixed % (length + 1));
            stops[at] = size < (uint64_t)(length - starts[at]) ? starts[at] + (int64_t)size : length;
        }
        if (below(8) == 1) starts[word() % (2 * count)] = below(2) ? (int64_t)word() : amount(9) - 2;
        for (int64_t at = 0; at < count; at++)
            are_good &= 0 <= starts[at] && starts[at] <= stops[at] && stops[at] <= length;
        trial->ranges[axis].stops = stops;
        trial->has_ranges = 1;
    }
    return are_good;
}

static int forward(const struct trial *trial, void *y, void *mask) {
    if (is_elementwise(trial->params.operation))
        return pypool_eltwise_forward(trial->plan, trial->xs, NULL, y, mask);
    if (trial->params.operation == PYPOOL_STOCHASTIC)
        return pypool_stochastic_forward(trial->plan, trial->xs[0], y, mask, 7);
    if (trial->has_ranges)
        return pypool_forward_ranges(trial->plan, trial->ranges, trial->xs[0], NULL, NULL, y, mask);
    return pypool_forward(trial->plan, trial->xs[0], y, mask);
}

enum reader { BACKWARD, UNPOOL, UNPOOL_BACKWARD };

static int transfer(const struct trial *trial, enum reader call, const void *from, void *to) {
    void *dxs[MOST_INPUTS] = {NULL};
    dxs[trial->params.inputs - 1] = to;
    if (call == UNPOOL) return pypool_unpool(trial->plan, from, trial->mask, to);
    if (call == UNPOOL_BACKWARD) return pypool_unpool_backward(trial->plan, from, trial->mask, to);
    if (is_elementwise(trial->params.operation))
        return pypool_eltwise_backward(trial->plan, from, trial->mask, trial->xs, NULL, dxs);
    if (trial->has_ranges) {
        return pypool_backward_ranges(trial->plan, trial->ranges, from, trial->mask, trial->xs[0],
                                      NULL, NULL, to);
    }
    return pypool_backward(trial->plan, from, trial->mask, trial->xs[0], trial->y, to);
}

enum verdict { ACCEPT, REFUSE, EITHER };

static void try_transfer(const struct trial *trial, enum reader call, enum verdict verdict) {
    const size_t small = trial->sizes.y, large = trial->sizes.dx;
    const size_t size = call == UNPOOL_BACKWARD ? small : large;
    uint8_t *from = patterned(call == UNPOOL_BACKWARD ? large : small);
    uint8_t *first = filled(size, 0x11), *second = filled(size, 0x11);
    const int status = transfer(trial, call, from, first);
    if (status == PYPOOL_OK) {
        REQUIRE(verdict != REFUSE);
        if (size && (call != BACKWARD || trial->params.dx_keep == 0)) memset(second, 0xEE, size);
        SUCCEEDS(transfer(trial, call, from, second));
    } else {
        REQUIRE(status == PYPOOL_WRONG_PLAN || status == PYPOOL_BAD_TYPE ||
                (status == PYPOOL_BAD_MASK && verdict != ACCEPT));
    }
    /* All of the result was written, or none of it. */
    REQUIRE(same(first, second, size));
    free(from), free(first), free(second);
}

/* Overwrites one entry, and says what follows if that is plain to see. */
static enum verdict damage_mask(struct trial *trial) {
    const int size = CELL_BYTES[trial->sizes.mask_dtype];
    const int64_t value = below(2) ? (int64_t)word() : amount(200) - 2;
    const size_t high = byte();
    uint8_t *entry = trial->mask + (high << 8 | byte()) % trial->sizes.outputs * size;
    double number = 0;
    memcpy(entry, &value, size);
    if (trial->sizes.mask_dtype == PYPOOL_INT32) number = *(int32_t *)entry;
    if (trial->sizes.mask_dtype == PYPOOL_INT64) number = (double)value;
    if (trial->sizes.mask_dtype == PYPOOL_FLOAT32) number = *(float *)entry;
    const int in_range = number >= -1 && number < trial->sizes.indices;
    return in_range && number == (int64_t)number ? EITHER : REFUSE;
}

static void run(struct trial *trial) {
    const struct sizes *sizes = &trial->sizes;
    uint8_t *x = patterned(sizes->x), *other = patterned(sizes->x);
    uint8_t *y = filled(sizes->y, 0xEE), *mask = filled(sizes->mask, 0xEE);
    for (int number = 0; number < trial->params.inputs; number++)
        trial->xs[number] = number % 3 ? other : x;
    trial->y = filled(sizes->y, 0x11);
    trial->mask = filled(sizes->mask, 0x11);
    const int has_good_bounds = choose_ranges(trial);
    const int status = forward(trial, trial->y, trial->mask);
    REQUIRE(has_good_bounds || status == PYPOOL_BAD_INPUT);
    REQUIRE(forward(trial, y, mask) == status);
    if (status == PYPOOL_OK) {
        REQUIRE(same(y, trial->y, sizes->y) && same(mask, trial->mask, sizes->mask));
        for (int call = BACKWARD; call <= UNPOOL_BACKWARD; call++)
            try_transfer(trial, call, ACCEPT);
    } else {
        REQUIRE(status == PYPOOL_BAD_INPUT);
    }
    if (sizes->mask && has_good_bounds) {
        if (below(4) == 1) free(trial->mask), trial->mask = patterned(sizes->mask);
        const enum verdict verdict = damage_mask(trial);
        for (int call = BACKWARD; call <= UNPOOL_BACKWARD; call++)
            try_transfer(trial, call, verdict);
    }
    free(x), free(other), free(y), free(mask), free(trial->y), free(trial->mask);
    for (int axis = 0; axis < 3; axis++) free((void *)trial->ranges[axis].starts);
}

static pypool_roi_params choose_roi_params(void) {
    pypool_roi_params params;
    SUCCEEDS(pypool_roi_params_init(&params, sizeof params));
    params.dtype = PYPOOL_FLOAT16 + below(4);
    params.channels_last = below(2);
    params.images = 1 + below(3), params.channels = below(70);
    params.height = 1 + below(12), params.width = 1 + below(20);
    params.output_height = 1 + below(5), params.output_width = 1 + below(5);
    params.spatial_scale = below(4) ? 0.25 : real();
    if (below(2)) return params;
    params.operation = PYPOOL_AVERAGE;
    params.aligned = below(2), params.sampling_ratio = amount(4);
    return params;
}

/* Boxes are mostly near the image, but any of their numbers may have any bits. */
static void try_boxes(void) {
    enum { MOST_BOXES = 6 };
    const pypool_roi_params params = choose_roi_params();
    const int count = below(MOST_BOXES + 1), size = CELL_BYTES[params.dtype];
    double boxes[5 * MOST_BOXES];
    int are_good = 1;
    for (int at = 0; at < 5 * count; at++) {
        boxes[at] = at % 5 ? amount(200) / 2.0 - 20 : below(params.images);
        const uint64_t bits = below(30) == 1 ? word() : 0;
        if (bits) memcpy(&boxes[at], &bits, sizeof bits);
        are_good &= at % 5 ? boxes[at] - boxes[at] == 0 : boxes[at] >= 0 && boxes[at] < params.images;
    }
    const size_t cells = params.images * params.channels * params.height * params.width;
    const size_t bins = count * params.channels * params.output_height * params.output_width;
    uint8_t *x = patterned(cells * size), *dx = filled(cells * size, 0xEE);
    uint8_t *y = filled(bins * size, 0x11), *again = filled(bins * size, 0xEE);
    int32_t *mask = params.operation == PYPOOL_MAX ? (int32_t *)filled(4 * bins, 0x11) : NULL;
    const int status = pypool_roi_forward(&params, boxes, count, x, y, mask);
    if (status == PYPOOL_OK) {
        SUCCEEDS(pypool_roi_forward(&params, boxes, count, x, again, mask));
        REQUIRE(are_good && same(y, again, bins * size));
        SUCCEEDS(pypool_roi_backward(&params, boxes, count, y, mask, dx));
        SUCCEEDS(pypool_roi_backward(&params, boxes, count, y, mask, x));
        REQUIRE(same(dx, x, cells * size));
    } else {
        REQUIRE(status == PYPOOL_BAD_INPUT || status == PYPOOL_BAD_PARAMETER);
    }
    if (status == PYPOOL_OK && mask != NULL) {
        const int32_t entry = mask[word() % bins] = below(2) ? (int32_t)word() : below(250) - 5;
        const int is_good = entry >= -1 && entry < params.height * params.width;
        REQUIRE(pypool_roi_backward(&params, boxes, count, y, mask, dx) ==
                (is_good ? PYPOOL_OK : PYPOOL_BAD_MASK));
    }
    free(x), free(dx), free(y), free(again), free(mask);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static struct trial trial;
    pypool_plan *plan;
    unread = data, end = data + size;
    if (below(10) == 1) {
        try_boxes();
        return 0;
    }
    trial.params = choose_params();
    const int status = pypool_plan_create(&trial.params, &plan);
    if (status != PYPOOL_OK) {
        REQUIRE(plan == NULL && status >= PYPOOL_BAD_PARAMETER && status <= PYPOOL_TOO_LARGE);
        return 0;
    }
    trial.plan = plan;
    if (measure(&trial.params, plan, &trial.sizes)) run(&trial);
    pypool_plan_destroy(plan);
    return 0;
}
