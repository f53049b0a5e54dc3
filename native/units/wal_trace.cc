#include "wal/trace/reader.cc"
#include "wal/trace/writer.cc"
