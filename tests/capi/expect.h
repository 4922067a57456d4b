/* Assertions for the test programs. */
#include <pypool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define REQUIRE(condition)                                                                 \
    do {                                                                                   \
        if (!(condition)) {                                                                \
            fprintf(stderr, "%s:%d: %s is false; the last error is: %s\n", __FILE__, __LINE__, \
                    #condition, pypool_last_error());                                      \
            abort();                                                                       \
        }                                                                                  \
    } while (0)

#define SUCCEEDS(call) REQUIRE((call) == PYPOOL_OK)
#define FAILS(call, status, words) REQUIRE((call) == (status) && strstr(pypool_last_error(), words))

/* Square planes and windows. */
static inline pypool_params square(int operation, int mask, int64_t length, int64_t kernel) {
    pypool_params params;
    SUCCEEDS(pypool_params_init(&params, sizeof params));
    params.operation = operation;
    params.mask = mask;
    params.input_shape[0] = params.input_shape[1] = length;
    params.kernel[0] = params.kernel[1] = kernel;
    return params;
}

static inline pypool_plan *planned(pypool_params params) {
    pypool_plan *plan;
    SUCCEEDS(pypool_plan_create(&params, &plan));
    return plan;
}
