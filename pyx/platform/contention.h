/* Whether more threads have lately paid. A team waits for its last member, so where another process
 * holds a core, a short job can wait a whole time slice. Jobs then run on one thread for a while. */
#ifndef PYPOOL_CONTENTION_H
#define PYPOOL_CONTENTION_H

#include <stdint.h>

/* All times are in nanoseconds. */
int64_t pp_wall_time(void);

int pp_should_work_alone(int64_t now);
/* What a team saved, beside one thread; negative if it lost. */
void pp_record_saving(int64_t saving, int64_t now);

#endif
