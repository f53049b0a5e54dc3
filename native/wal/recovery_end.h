// Where a recovery will end, found without reading all of the WAL that leads there.
#pragma once

#include <optional>
#include <string>

#include "wal/wal_reader.h"

namespace walahead {

struct TargetSearch {
  std::optional<Lsn> found;
  // Otherwise: it is not before this, where a later search can go on.
  Lsn searched = 0;
};

// These move the reader, which must be tailing unless it fetches its segments.

// The end of the WAL that follows `from` without a gap.
EndOfWal FindEndOfWal(WalReader& reader, Lsn from);

// The end of the last transaction that ended before `time`, or else `from`.
Lsn FindTime(WalReader& reader, uint64_t time, Lsn from, Lsn end);

// Gives up at `deadline`, in MonotonicSeconds.
TargetSearch FindTarget(WalReader& reader, const RecoveryTarget& target, Lsn from, Lsn end,
                        double deadline);

}  // namespace walahead
