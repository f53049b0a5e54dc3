// The matching records of some WAL, written out as text.
#pragma once

#include <functional>
#include <optional>

#include "inspect/dump_writer.h"
#include "walahead/wal/source.h"

namespace walahead {

struct DumpResult {
  int version;
  Lsn start;
  EndOfWal end;
};

// Calls `write` on this thread. If that returns false, it stops and gives nothing. The records
// before any damage are written before that is thrown.
std::optional<DumpResult> Dump(Selection selection, DumpFormat format,
                               const std::function<bool(Bytes)>& write, Task& task);

}  // namespace walahead
