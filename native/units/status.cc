#include "status/estimator.cc"
#include "status/probe.cc"
#include "status/progress.cc"
#include "status/speeds.cc"
