#include "prefetch/lookup_timing.cc"
