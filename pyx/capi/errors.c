/* The words for each status, and for the calling thread's latest failure. */
#include <stdarg.h>
#include <stdio.h>

#include "pypool.h"
#include "support.h"

static _Thread_local char last_error[256];

int pp_fail(int status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(last_error, sizeof last_error, format, arguments);
    va_end(arguments);
    return status;
}

const char *pypool_last_error(void) { return last_error; }

const char *pypool_status_message(int status) {
    static const char *const messages[] = {
        [PYPOOL_OK] = "success",
        [PYPOOL_NULL_POINTER] = "a required pointer is null",
        [PYPOOL_BAD_PARAMETER] = "a parameter is not valid",
        [PYPOOL_BAD_TYPE] = "an element type does not suit the operation",
        [PYPOOL_TOO_LARGE] = "a size is too large",
        [PYPOOL_BAD_BUFFER] = "a buffer is misaligned or overlaps another",
        [PYPOOL_BAD_MASK] = "a mask entry is out of range",
        [PYPOOL_BAD_INPUT] = "an input value is negative or not finite, or a sum does not fit",
        [PYPOOL_WRONG_PLAN] = "the plan is not one for this call",
        [PYPOOL_NO_MEMORY] = "out of memory",
    };
    int known = status >= 0 && (size_t)status < sizeof messages / sizeof *messages;
    return known ? messages[status] : "unknown status";
}
