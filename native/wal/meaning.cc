#include "walahead/wal/meaning.h"

#include "base/cursor.h"
#include "cluster/releases.h"
#include "wal/rmgr.h"

namespace walahead {
namespace {

// The server counts from the year 2000. Text that shows no time has 0 in its place.
std::optional<int64_t> TakeTime(Cursor& cursor) {
  constexpr uint64_t kEpochMicroseconds = uint64_t{946'684'800} * 1'000'000;
  const auto time = cursor.Take<uint64_t>();
  return time == 0 ? std::nullopt : std::optional<int64_t>(time + kEpochMicroseconds);
}

template <typename T>
void TakeList(Cursor& cursor, std::vector<T>& items) {
  items.resize(std::min<size_t>(cursor.Take<uint32_t>(), cursor.left() / sizeof(T)));
  for (T& item : items) item = cursor.Take<T>();
}

// They come in this order, each if its bit is set.
void TakeParts(Cursor& cursor, int version, TransactionEnd& end) {
  enum Part : uint32_t {
    kDatabase = 0x1,
    kSubtransactions = 0x2,
    kDrops = 0x4,
    kStatistics = 0x100,
    kInvalidations = 0x8,
    kPrepared = 0x10,
  };
  constexpr uint64_t kInvalidationBytes = 16;
  const auto parts = cursor.Take<uint32_t>();
  if ((parts & kDatabase) != 0) {
    end.database = cursor.Take<Oid>();
    cursor.Skip(sizeof(Oid));
  }
  if ((parts & kSubtransactions) != 0) TakeList(cursor, end.subxids);
  if ((parts & kDrops) != 0) TakeList(cursor, end.dropped);
  if ((parts & kPrepared) == 0) return;
  if ((parts & kStatistics) != 0)
    cursor.Skip(cursor.Take<uint32_t>() * ReleaseOf(version).dropped_statistics_bytes);
  if ((parts & kInvalidations) != 0) cursor.Skip(cursor.Take<uint32_t>() * kInvalidationBytes);
  end.xid = cursor.Take<uint32_t>();
}

}  // namespace

std::optional<TransactionEnd> TransactionEndOf(const RecordBatch& batch, const Record& record) {
  enum : uint8_t { kCommit = 0x00, kAbort = 0x20, kCommitPrepared = 0x30, kAbortPrepared = 0x40 };
  const uint8_t operation = record.info & kOperationMask;
  if (record.rmgr != kRmgrTransaction ||
      (operation != kCommit && (operation < kAbort || operation > kAbortPrepared)))
    return std::nullopt;
  Cursor cursor(batch.MainDataOf(record));
  TransactionEnd end{.committed = operation == kCommit || operation == kCommitPrepared,
                     .prepared = operation >= kCommitPrepared,
                     .xid = record.xid,
                     .time = TakeTime(cursor)};
  if (record.main_length == 0) {
    for (const Effect& effect : batch.EffectsOf(record)) {
      if (effect.kind == EffectKind::kDrop) end.dropped.push_back(effect.relation);
    }
  } else if ((record.info & kInfoFlag) != 0) {
    TakeParts(cursor, batch.version, end);
  }
  return end;
}

std::optional<FileChange> FileChangeOf(const RecordBatch& batch, const Record& record) {
  if (record.rmgr != kRmgrStorage || !record.reshapes) return std::nullopt;
  // A truncation comes to the main fork last.
  const Effect& last = batch.EffectsOf(record).back();
  return FileChange{{last.relation, last.fork},
                    last.kind == EffectKind::kCreate ? std::nullopt : std::optional(last.block)};
}

std::optional<RestorePoint> RestorePointOf(const RecordBatch& batch, const Record& record) {
  if (!IsXlog(record, kXlogRestorePoint) || record.main_length == 0) return std::nullopt;
  Cursor cursor(batch.MainDataOf(record));
  const std::optional<int64_t> time = TakeTime(cursor);
  return RestorePoint{cursor.TakeName(), time};
}

}  // namespace walahead
