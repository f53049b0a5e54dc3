#include "cluster/control_file.cc"
#include "cluster/data_directory.cc"
#include "cluster/releases.cc"
#include "cluster/write_guard.cc"
