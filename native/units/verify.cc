#include "verify/rehearsal.cc"
#include "verify/unpack.cc"
