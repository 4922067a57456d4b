/* What the Cython of the C interface cannot say itself. */
#ifndef PYPOOL_SUPPORT_H
#define PYPOOL_SUPPORT_H

/* Words this thread's pypool_last_error, and gives `status`. */
int pp_fail(int status, const char *format, ...) __attribute__((cold, format(printf, 2, 3)));

/* Calls body(context, thread) once for each number below `threads`, each on its own thread. */
void pp_in_parallel(int threads, void (*body)(void *context, int thread), void *context);

#endif
