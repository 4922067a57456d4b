// The first release's name for loops/gather.cuh.
#include "loops/gather.cuh"
