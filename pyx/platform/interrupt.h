/* Stopping a job that is under way, so that Ctrl-C need not wait for it.
 *
 * Loops call pp_checkpoint every few milliseconds at most. They own nothing, so a checkpoint can
 * leave them by longjmp, and they need no way out of their own.
 */
#ifndef PYPOOL_INTERRUPT_H
#define PYPOOL_INTERRUPT_H

#include <stdint.h>

/* Shared by the threads of one job. */
typedef struct {
    int (*poll)(void); /* gives other than 0 to stop the job; NULL if nothing can */
    int stopped;
} pp_interrupt;

/* Runs body(context) until it ends or the job is stopped. Only the calling thread `polls`. */
void pp_run_interruptibly(pp_interrupt *interrupt, int polls, void (*body)(void *), void *context);
void pp_checkpoint(void);
/* Goes on polling while other threads count `unfinished` down to 0. */
void pp_wait_interruptibly(const int *unfinished);
/* A memset to 0 with checkpoints. */
void pp_clear(void *memory, int64_t bytes);

#endif
