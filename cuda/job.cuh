// The first release's name for core/job.cuh.
#include "core/job.cuh"
