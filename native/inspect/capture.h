// From WAL to a trace file.
#pragma once

#include <string>

#include "walahead/wal/source.h"

namespace walahead {

struct CaptureResult {
  int version = 0;
  Lsn start = 0;
  EndOfWal end;
  uint64_t records = 0;
  uint64_t bytes = 0;
  bool has_sizes = false;
};

// `output` appears whole or not at all, and a file of that name stays as it is until then.
CaptureResult Capture(SourceOptions options, const std::string& output, Task& task);

}  // namespace walahead
