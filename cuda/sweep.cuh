// The first release's name for loops/van_herk.cuh.
#include "loops/van_herk.cuh"
