#include <stdint.h>

/* In bytes; the largest number if it is not known. */
int64_t pp_last_level_cache(void);
