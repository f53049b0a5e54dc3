// What someone may want to restore to just before: transactions that destroyed data, and restore
// points.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "walahead/wal/source.h"

namespace walahead {

// lib/core/bindings/wal.ts explains each field.
struct TargetRelation {
  std::optional<std::string> path;
  std::optional<std::string> name;
  std::optional<std::string> table;
  std::optional<uint64_t> rows;
  bool is_unlogged = false;
};

struct Target {
  std::string_view kind;
  std::optional<uint32_t> xid;
  bool is_prepared = false;
  bool is_within_backup = false;
  int64_t time = 0;
  Lsn lsn = 0;
  std::optional<std::string> database;
  std::optional<std::string> name;
  std::optional<uint64_t> rows;
  std::vector<TargetRelation> relations;
  // Set where stopping by the xid or the name would be wrong.
  std::optional<Lsn> stop_before;
};

struct TargetOptions {
  SourceOptions wal;
  // Of deletes, or of updates, in one transaction.
  uint64_t min_rows = 0;
  // In microseconds since 1970.
  std::optional<uint64_t> since;
  std::optional<uint64_t> until;
};

struct TargetList {
  int version = 0;
  Lsn start = 0;
  EndOfWal end;
  // Set if a server would by default follow a later timeline than the one that was read.
  std::optional<Timeline> timeline;
  std::vector<Target> targets;
};

TargetList FindTargets(TargetOptions options, Task& task);

}  // namespace walahead
