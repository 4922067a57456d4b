/* See cache.h. */
#include "cache.h"

#include <stdio.h>

static int64_t last_level = INT64_MAX;

/* Not sysconf, which on AMD's processors gives the whole package's: a core can use only a part. */
__attribute__((constructor)) static void measure_cache(void) {
    FILE *file = fopen("/sys/devices/system/cpu/cpu0/cache/index3/size", "r");
    int kibibytes = 0;
    if (file == NULL) return;
    if (fscanf(file, "%dK", &kibibytes) == 1 && kibibytes > 0) last_level = kibibytes * (int64_t)1024;
    fclose(file);
}

int64_t pp_last_level_cache(void) { return last_level; }
