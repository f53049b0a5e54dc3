// The matching records of some WAL, written out as text.
#pragma once

#include <functional>
#include <optional>

#include "inspect/dump_writer.h"
#include "walahead/wal/source.h"

namespace walahead {

struct DumpOptions {
  SourceOptions wal;
  RecordFilter filter;
  std::optional<uint64_t> limit;
  DumpFormat format = DumpFormat::kText;
};

struct DumpResult {
  int version;
  Lsn start;
  EndOfWal end;
};

// Calls `write` on this thread. If that returns false, it stops and gives nothing. The records
// before any damage are written before that is thrown.
std::optional<DumpResult> Dump(DumpOptions options, const std::function<bool(Bytes)>& write,
                               Task& task);

}  // namespace walahead
