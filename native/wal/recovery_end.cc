#include "wal/recovery_end.h"

#include <algorithm>

#include "base/clock.h"
#include "wal/rmgr.h"

namespace walahead {
namespace {

// The server counts from the year 2000.
constexpr int64_t kEpochMicroseconds = int64_t{946'684'800} * 1'000'000;

bool IsXlog(const Record& record, uint8_t type) {
  return record.rmgr == kRmgrXlog && (record.info & kRmgrInfoMask) == type;
}

// These begin with their time.
bool IsOutcome(const RecordBatch& batch, const Record& record) {
  return EndsTransaction(record.rmgr, record.info) &&
         batch.MainDataOn(record).size() >= sizeof(int64_t);
}

// For an outcome, and a target by time or transaction.
bool IsLater(const RecordBatch& batch, const Record& record, const RecoveryTarget& target) {
  if (target.xid) return record.xid != 0 && static_cast<int32_t>(record.xid - *target.xid) > 0;
  const auto time = Load<int64_t>(batch.MainDataOn(record).data());
  return time > static_cast<int64_t>(*target.time) - kEpochMicroseconds;
}

bool IsRestorePoint(const RecordBatch& batch, const Record& record, const std::string& name) {
  const Bytes data = batch.MainDataOn(record);
  const auto wanted = std::as_bytes(std::span(name.c_str(), name.size() + 1));
  return IsXlog(record, kXlogRestorePoint) && data.size() >= sizeof(int64_t) + wanted.size() &&
         std::ranges::equal(data.subspan(sizeof(int64_t), wanted.size()), wanted);
}

bool IsTarget(const RecordBatch& batch, const Record& record, const RecoveryTarget& target) {
  if (target.immediate) return IsXlog(record, kXlogBackupEnd);
  if (target.name) return IsRestorePoint(batch, record, *target.name);
  if (!IsOutcome(batch, record)) return false;
  return target.xid ? record.xid == *target.xid : IsLater(batch, record, target);
}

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
      if (!IsOutcome(*batch, record)) continue;
      if (IsLater(*batch, record, target) || record.xid == target.xid) return false;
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
      if (!IsTarget(*batch, record, target)) continue;
      // The first transaction after the time is not replayed.
      search.found = target.time ? record.lsn : record.end;
      return search;
    }
    search.searched = batch->records.back().end;
    if (MonotonicSeconds() > deadline) break;
  }
  return search;
}

}  // namespace walahead
