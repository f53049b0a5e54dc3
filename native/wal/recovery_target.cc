#include "walahead/wal/recovery_target.h"

#include <algorithm>

#include "wal/rmgr.h"

namespace walahead {
namespace {

// The name follows a time.
bool IsRestorePoint(Bytes data, const Record& record, const std::string& name) {
  const auto wanted = std::as_bytes(std::span(name.c_str(), name.size() + 1));
  return IsXlog(record, kXlogRestorePoint) && data.size() >= sizeof(int64_t) + wanted.size() &&
         std::ranges::equal(data.subspan(sizeof(int64_t), wanted.size()), wanted);
}

}  // namespace

std::optional<bool> RecoveryTarget::IsReachedBy(const RecordBatch& batch,
                                                const Record& record) const {
  const Bytes data = batch.MainDataOn(record);
  if (!EndsTransaction(record.rmgr, record.info) || data.size() < sizeof(int64_t))
    return std::nullopt;
  if (xid) return record.xid != 0 && static_cast<int32_t>(record.xid - *xid) >= 0;
  const auto ended = Load<int64_t>(data.data());
  const int64_t limit = static_cast<int64_t>(time.value_or(0)) - kEpochMicroseconds;
  return inclusive ? ended > limit : ended >= limit;
}

std::optional<Lsn> RecoveryTarget::StopAt(const RecordBatch& batch, const Record& record) const {
  const auto at = [&](bool is_target, bool is_replayed) {
    return is_target ? std::optional(is_replayed ? record.end : record.lsn) : std::nullopt;
  };
  if (immediate) return at(IsXlog(record, kXlogBackupEnd), true);
  if (name) return at(IsRestorePoint(batch.MainDataOn(record), record, *name), true);
  if (lsn) return at(record.lsn >= *lsn, inclusive);
  if (xid) return at(EndsTransaction(record.rmgr, record.info) && record.xid == *xid, inclusive);
  return at(IsReachedBy(batch, record).value_or(false), false);
}

}  // namespace walahead
