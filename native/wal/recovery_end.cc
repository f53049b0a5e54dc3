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
  std::vector<Lsn> segments = reader.LocalSegments(from + 1);
  std::erase_if(segments, [end](Lsn segment) { return segment > end; });
  size_t early = 0;
  for (size_t late = segments.size(); early < late;) {
    const size_t middle = early + (late - early) / 2;
    if (BeginsBefore(reader, segments[middle], target)) {
      early = middle + 1;
    } else {
      late = middle;
    }
  }
  return early == 0 ? from : segments[early - 1];
}

}  // namespace

EndOfWal FindEndOfWal(WalReader& reader, Lsn from) {
  reader.SkipTo(std::max(from, reader.LastSegment(from)));
  while (reader.Next()) continue;
  return reader.end();
}

Lsn FindTime(WalReader& reader, uint64_t time, Lsn from, Lsn end) {
  const RecoveryTarget target{.time = time, .inclusive = false};
  Lsn found = StartOfSearch(reader, target, from, end);
  reader.SkipTo(found);
  while (const BatchPtr batch = reader.Next()) {
    for (const Record& record : batch->records) {
      const std::optional<bool> reached = target.IsReachedBy(*batch, record);
      if (reached == true) return found;
      if (reached == false) found = record.end;
    }
  }
  return found;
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
