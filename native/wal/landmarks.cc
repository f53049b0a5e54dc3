#include "wal/landmarks.h"

#include <ranges>

#include "base/clock.h"
#include "wal/rmgr.h"
#include "wal/wal_reader.h"
#include "walahead/wal/meaning.h"

namespace walahead {

namespace {

// A restore would open at a gap, and say nothing.
std::optional<std::string> FaultAt(Lsn end, SourceOptions options, const DataDirectory& pgdata,
                                   Task& task) {
  options.start = AlignDown(end - 1, pgdata.control().segment_size);
  options.tail = false;
  options.target.reset();
  options.landmarks = nullptr;
  try {
    for (WalReader reader(options, &pgdata, task); reader.Next();) continue;
  } catch (const Error& error) {
    if (error.code() == ErrorCode::kWalMissing || error.code() == ErrorCode::kWalDamaged)
      return error.cause();
  }
  return std::nullopt;
}

}  // namespace

void Landmarks::Note(const RecordBatch& batch) {
  for (const Record& record : std::views::reverse(batch.records)) {
    const auto ended =
        record.rmgr == kRmgrTransaction ? TransactionEndOf(batch, record) : std::nullopt;
    if (!ended) continue;
    last_transaction = ended->time;
    break;
  }
  for (const Record& record : batch.records) {
    if (record.rmgr != kRmgrXlog) continue;
    const Bytes data = batch.MainDataOf(record);
    if (IsXlog(record, kXlogBackupEnd) && data.size() >= sizeof(Lsn)) {
      backup_ends.emplace(Load<Lsn>(data.data()), record.end);
    } else if (IsXlog(record, kXlogParameterChange) && data.size() >= sizeof(PrimarySettings)) {
      primary_settings.emplace(record.lsn, Load<PrimarySettings>(data.data()));
    }
  }
  end = batch.records.back().end;
}

Landmarks FindLandmarks(SourceOptions options, double seconds, Task& task) {
  const double deadline = MonotonicSeconds() + seconds;
  const DataDirectory pgdata(options.pgdata, options.assume_version);
  const auto found = options.landmarks = std::make_shared<Landmarks>();
  options.detail = Detail::kReferences;
  options.tail = true;
  WalReader reader(options, &pgdata, task);
  while (reader.Next()) {
    if (found->has_gap || MonotonicSeconds() < deadline) continue;
    if (const Lsn last = reader.LastSegment(found->end); last > found->end) {
      found->has_gap = true;
      found->last_transaction.reset();
      reader.SkipTo(last);
    }
  }
  if (found->end_of_wal && options.paths.size() > 1)
    found->fault = FaultAt(found->end, options, pgdata, task);
  if (found->fault) task.Warn(*found->fault);
  return *found;
}

}  // namespace walahead
