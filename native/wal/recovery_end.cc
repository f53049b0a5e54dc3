#include "wal/recovery_end.h"

#include <algorithm>

#include "base/clock.h"

namespace walahead {
namespace {

// Transactions end roughly in the order of their times and their ids, so a few are looked at. A
// segment that begins with none counts as too late, which only makes the search start earlier.
bool BeginsBefore(WalReader& reader, Lsn segment, const RecoveryTarget& target) {
  constexpr int kBatches = 4;
  reader.SkipTo(segment);
  for (int i = 0; i < kBatches; ++i) {
    const BatchPtr batch = reader.Next();
    if (!batch) break;
    bool has_outcome = false;
    for (const Record& record : batch->records) {
      const std::optional<bool> reached = target.IsReachedBy(*batch, record);
      if (!reached) continue;
      if (*reached) return false;
      has_outcome = true;
    }
    if (has_outcome) return true;
  }
  return false;
}

Lsn StartOfSearch(WalReader& reader, const RecoveryTarget& target, Lsn from, Lsn end) {
  if (!target.time && !target.xid) return from;
  const uint32_t size = reader.info().segment_size;
  uint64_t early = from / size;
  for (uint64_t late = end / size + 1; late > early + 1;) {
    const uint64_t middle = early + (late - early) / 2;
    (BeginsBefore(reader, middle * size, target) ? early : late) = middle;
  }
  return std::max(from, early * size);
}

}  // namespace

EndOfWal FindEndOfWal(WalReader& reader, Lsn from) {
  reader.SkipTo(std::max(from, reader.LastSegment(from)));
  while (reader.Next()) continue;
  return reader.end();
}

TargetSearch FindTarget(WalReader& reader, const RecoveryTarget& target, Lsn from, Lsn end,
                        double deadline) {
  TargetSearch search{.searched = StartOfSearch(reader, target, from, end)};
  reader.SkipTo(search.searched);
  while (const BatchPtr batch = reader.Next()) {
    for (const Record& record : batch->records) {
      search.found = target.StopAt(*batch, record);
      if (search.found) return search;
    }
    search.searched = batch->records.back().end;
    if (MonotonicSeconds() > deadline) break;
  }
  return search;
}

}  // namespace walahead
