#include "walahead/wal/recovery_target.h"

#include "wal/rmgr.h"
#include "walahead/wal/meaning.h"

namespace walahead {

std::optional<bool> RecoveryTarget::IsReachedBy(const RecordBatch& batch,
                                                const Record& record) const {
  const std::optional<TransactionEnd> end = TransactionEndOf(batch, record);
  if (!end || !end->time) return std::nullopt;
  if (xid) return static_cast<int32_t>(end->xid - *xid) >= 0;
  const auto limit = static_cast<int64_t>(time.value_or(0));
  return inclusive ? *end->time > limit : *end->time >= limit;
}

std::optional<Lsn> RecoveryTarget::StopAt(const RecordBatch& batch, const Record& record) const {
  const auto at = [&](bool is_target, bool is_replayed) {
    return is_target ? std::optional(is_replayed ? record.end : record.lsn) : std::nullopt;
  };
  if (lsn) return at(record.lsn >= *lsn, inclusive);
  if (record.rmgr > kRmgrTransaction) return std::nullopt;
  if (immediate) return at(IsXlog(record, kXlogBackupEnd), true);
  if (name) {
    const std::optional<RestorePoint> point = RestorePointOf(batch, record);
    return at(point && point->name == *name, true);
  }
  if (xid) {
    const std::optional<TransactionEnd> end = TransactionEndOf(batch, record);
    return at(end && end->xid == *xid, inclusive);
  }
  return at(IsReachedBy(batch, record).value_or(false), false);
}

}  // namespace walahead
