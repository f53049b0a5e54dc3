// Where a server's settings tell its recovery to stop.
#pragma once

#include <optional>
#include <string>

#include "walahead/wal/record.h"

namespace walahead {

// One of the first five members is set.
struct RecoveryTarget {
  // Microseconds since 1970.
  std::optional<uint64_t> time;
  std::optional<uint32_t> xid;
  std::optional<std::string> name;
  std::optional<Lsn> lsn;
  // The end of the base backup.
  bool immediate = false;
  // For a time, a transaction or an LSN: whether what is exactly there is replayed.
  bool inclusive = true;

  // If this record is the target: where replay ends, before it or after it.
  std::optional<Lsn> StopAt(const RecordBatch& batch, const Record& record) const;

  // For a time or a transaction: whether the record ends a transaction that comes too late, or is
  // the one. Nothing if it ends none.
  std::optional<bool> IsReachedBy(const RecordBatch& batch, const Record& record) const;
};

}  // namespace walahead
