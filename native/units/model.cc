#include "model/cache_model.cc"
#include "model/modelled_disk.cc"
#include "model/write_back.cc"
