/* A fuzzer's finding: an average did arithmetic on a mask code in its scratch that nothing had set.
 * With extreme integers left there it overflows, which a library built with UBSan reports.
 */
#include "expect.h"

enum { CELLS = 2 * 3 * 3 * 2 * 12, OUTPUTS = 2 * 2 * 3 * 1 * 12, STACK_WORDS = 8192 };

/* AddressSanitizer calls it for each new block. */
void __sanitizer_malloc_hook(const volatile void *block, size_t size) {
    for (size_t at = 0; at < size / 8; at++) ((volatile int64_t *)block)[at] = INT64_MIN;
}

__attribute__((noinline, no_sanitize_address)) static void soil_stack(void) {
    volatile int64_t words[STACK_WORDS];
    for (int at = 0; at < STACK_WORDS; at++) words[at] = INT64_MIN;
    (void)words;
}

int main(void) {
    static int32_t x[CELLS];
    static double y[OUTPUTS];
    const int64_t lengths[] = {3, 3, 2}, kernel[] = {3, 2, 11}, stride[] = {2, 1, 2};
    pypool_params params = square(PYPOOL_AVERAGE, PYPOOL_NO_MASK, 0, 0);
    params.dtype = PYPOOL_INT32;
    params.size_rule = PYPOOL_SAME;
    params.rank = 3;
    params.outer = 2;
    params.inner = 12;
    memcpy(params.input_shape, lengths, sizeof lengths);
    memcpy(params.kernel, kernel, sizeof kernel);
    memcpy(params.stride, stride, sizeof stride);
    pypool_plan *plan = planned(params);
    for (int cell = 0; cell < CELLS; cell++) x[cell] = 7;
    soil_stack();
    SUCCEEDS(pypool_forward(plan, x, y, NULL));
    for (int cell = 0; cell < OUTPUTS; cell++) REQUIRE(y[cell] > 6.999999 && y[cell] < 7.000001);
    pypool_plan_destroy(plan);
    return 0;
}
