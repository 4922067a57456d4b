// The first release's name for loops/long_window.cuh.
#include "loops/long_window.cuh"
