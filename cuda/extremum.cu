// The first release's name for ops/extremum.cu.
#include "ops/extremum.cu"
