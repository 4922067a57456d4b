/* Max pooling, forward and backward, in C89.
 *
 *     cc pool.c $(pypool-config --cflags --libs) && ./a.out
 */
#include <pypool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void check(int status) {
    if (status == PYPOOL_OK) return;
    fprintf(stderr, "%s: %s\n", pypool_status_message(status), pypool_last_error());
    exit(EXIT_FAILURE);
}

int main(void) {
    static const float x[2][4] = {{1, 5, 2, 0}, {3, 4, 8, 6}};
    static const float dy[2] = {10, 20};
    static const float expected_y[2] = {5, 8};
    static const float expected_dx[2][4] = {{0, 10, 0, 0}, {0, 0, 20, 0}};
    float y[2], dx[2][4];
    pypool_params params;
    pypool_plan *plan;
    size_t mask_bytes;
    void *mask;

    check(pypool_params_init(&params, sizeof params));
    params.operation = PYPOOL_MAX;
    params.mask = PYPOOL_COMPACT_MASK;
    params.input_shape[0] = 2;
    params.input_shape[1] = 4;
    params.kernel[0] = params.kernel[1] = 2;
    check(pypool_plan_create(&params, &plan));

    check(pypool_mask_bytes(plan, &mask_bytes));
    mask = malloc(mask_bytes);
    check(pypool_forward(plan, x, y, mask));
    check(pypool_backward(plan, dy, mask, NULL, NULL, dx));
    free(mask);
    pypool_plan_destroy(plan);

    if (memcmp(y, expected_y, sizeof y) != 0 || memcmp(dx, expected_dx, sizeof dx) != 0) {
        fputs("wrong result\n", stderr);
        return EXIT_FAILURE;
    }
    printf("ok: y = %g %g, with %s kernels\n", y[0], y[1], pypool_instruction_set());
    return EXIT_SUCCESS;
}
