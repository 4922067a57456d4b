/* Makes the calls that relay.py sends to its standard input, and sends back the results.
 *
 * So the Python tests can drive a library that they could not load: one built with sanitizers, or
 * for another processor. Each buffer is an allocation of its exact size.
 */
#include <pypool.h>
#include <stdio.h>
#include <stdlib.h>

enum call {
    DESCRIBE, FORWARD, STOCHASTIC, BACKWARD, UNPOOL, UNPOOL_BACKWARD, COMBINE, DISTRIBUTE,
    FORWARD_WHERE, BACKWARD_WHERE, FORWARD_WEIGHTED, BACKWARD_WEIGHTED
};
enum { MOST_BUFFERS = 1024 };

struct request {
    pypool_params params;
    int64_t call, buffers;
    uint64_t key;
    uint64_t cells[3]; /* what nodata, fill and pad_value are to point to, unless they are NULL */
};

struct reply {
    int64_t status, shape[3];
    size_t output_bytes, mask_bytes;
    int32_t output_dtype, mask_dtype;
    char error[256];
};

static int describe(const pypool_params *params, const pypool_plan *plan, struct reply *reply) {
    int has_axes = params->operation < PYPOOL_ELTWISE_SUM || params->operation >= PYPOOL_SUM;
    return (has_axes ? pypool_output_shape(plan, reply->shape) : PYPOOL_OK) |
           pypool_output_bytes(plan, &reply->output_bytes) |
           pypool_output_dtype(plan, &reply->output_dtype) |
           pypool_mask_bytes(plan, &reply->mask_bytes) |
           pypool_mask_dtype(plan, &reply->mask_dtype);
}

static int perform(const struct request *request, const pypool_plan *plan, void **at) {
    const void *const *xs = (const void *const *)at + 3;
    switch (request->call) {
    case FORWARD:
        return pypool_forward(plan, at[0], at[1], at[2]);
    case STOCHASTIC:
        return pypool_stochastic_forward(plan, at[0], at[1], at[2], request->key);
    case BACKWARD:
        return pypool_backward(plan, at[0], at[1], at[2], at[3], at[4]);
    case FORWARD_WHERE:
        return pypool_forward_where(plan, at[0], at[1], at[2], at[3]);
    case BACKWARD_WHERE:
        return pypool_backward_where(plan, at[0], at[1], at[2], at[3], at[4]);
    case FORWARD_WEIGHTED:
        return pypool_forward_weighted(plan, at[0], at[1], at[2], at[3]);
    case BACKWARD_WEIGHTED:
        return pypool_backward_weighted(plan, at[0], at[1], at[2], at[3], at[4]);
    case UNPOOL:
        return pypool_unpool(plan, at[0], at[1], at[2]);
    case UNPOOL_BACKWARD:
        return pypool_unpool_backward(plan, at[0], at[1], at[2]);
    case COMBINE:
        return pypool_eltwise_forward(plan, xs, at[0], at[1], at[2]);
    default:
        return pypool_eltwise_backward(plan, at[0], at[1], xs, at[2],
                                       at + 3 + request->params.inputs);
    }
}

static void receive(void *bytes, size_t size) {
    if (fread(bytes, 1, size, stdin) != size) exit(EXIT_FAILURE);
}

/* Gives NULL for a size of 0. */
static void *receive_buffer(int64_t *size) {
    receive(size, sizeof *size);
    void *bytes = *size > 0 ? malloc(*size) : NULL;
    if (bytes) receive(bytes, *size);
    return bytes;
}

static void serve(struct request *request) {
    void *buffers[MOST_BUFFERS] = {NULL};
    int64_t sizes[MOST_BUFFERS];
    struct reply reply = {0};
    pypool_plan *plan;
    request->params.footprint = receive_buffer(sizes);
    for (int axis = 0; axis < 3; axis++)
        request->params.kernel_weights[axis] = receive_buffer(sizes);
    for (int number = 0; number < request->buffers; number++)
        buffers[number] = receive_buffer(&sizes[number]);
    if (request->params.nodata) request->params.nodata = &request->cells[0];
    if (request->params.fill) request->params.fill = &request->cells[1];
    if (request->params.pad_value) request->params.pad_value = &request->cells[2];
    reply.status = pypool_plan_create(&request->params, &plan);
    /* The plan must have made its own copies. */
    free((void *)request->params.footprint);
    for (int axis = 0; axis < 3; axis++) free((void *)request->params.kernel_weights[axis]);
    if (reply.status == PYPOOL_OK)
        reply.status = request->call == DESCRIBE ? describe(&request->params, plan, &reply)
                                                 : perform(request, plan, buffers);
    pypool_plan_destroy(plan);
    snprintf(reply.error, sizeof reply.error, "%s", pypool_last_error());
    fwrite(&reply, sizeof reply, 1, stdout);
    for (int number = 0; number < request->buffers; number++) {
        if (sizes[number] > 0) fwrite(buffers[number], 1, sizes[number], stdout);
        free(buffers[number]);
    }
    fflush(stdout);
}

int main(void) {
    struct request request;
    if (pypool_params_init(&request.params, sizeof request.params)) return EXIT_FAILURE;
    fwrite(&request.params, sizeof request.params, 1, stdout);
    fflush(stdout);
    while (fread(&request, sizeof request, 1, stdin) == 1) serve(&request);
    return EXIT_SUCCESS;
}
