/* The library's threads, and what it says about itself. */
#include "platform/machine.h"
#include "pypool.h"
#include "support.h"

/* Not a prange, which would call Python's GIL functions. */
void pp_in_parallel(int threads, void (*body)(void *context, int thread), void *context) {
#pragma omp parallel for num_threads(threads) schedule(static)
    for (int thread = 0; thread < threads; thread++) body(context, thread);
}

int pypool_set_num_threads(int count) {
    if (count < 0 || count > PP_MOST_THREADS)
        return pp_fail(PYPOOL_BAD_PARAMETER, "count must be between 0 and %d, not %d",
                       PP_MOST_THREADS, count);
    pp_set_threads(count);
    return PYPOOL_OK;
}

int pypool_get_num_threads(void) { return pp_thread_limit(); }
int pypool_version(void) { return PYPOOL_VERSION; }
const char *pypool_instruction_set(void) { return pp_instruction_set_name(pp_instruction_set()); }
