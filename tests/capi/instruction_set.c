/* Prints the instruction set that the library chose, or why it makes no plan. */
#include "expect.h"

int main(void) {
    pypool_params params = square(PYPOOL_MAX, PYPOOL_NO_MASK, 4, 2);
    pypool_plan *plan;
    int status = pypool_plan_create(&params, &plan);
    fputs(status == PYPOOL_OK ? pypool_instruction_set() : pypool_last_error(), stdout);
    pypool_plan_destroy(plan);
    return 0;
}
