// Matching records in portions, for a caller that asks for each portion when it is ready for it.
#pragma once

#include <exception>
#include <memory>
#include <thread>

#include "catalog/catalog.h"
#include "inspect/filter.h"

namespace walahead {

// What dump and readWal are asked for.
struct Selection {
  SourceOptions wal;
  RecordFilter filter;
  std::optional<uint64_t> limit;
  bool names = false;
  bool main_data = false;
};

class RecordStream {
 public:
  RecordStream(Selection selection, Task& task)
      : filter_(selection.filter),
        follows_(selection.wal.follows),
        left_(selection.limit),
        task_(task) {
    SourceOptions& wal = selection.wal;
    wal.detail = Detail::kReferences;
    wal.threads = DefaultDecodeThreads();
    wal.allows_empty_range = true;
    wal.needs_data |= selection.main_data;
    wal.tail = follows_;
    source_ = OpenSource(wal, task);
    if (selection.names) names_.emplace(wal, task);
    const SourceInfo& info = source_->info();
    task.Begin("reading WAL", follows_ ? 0 : std::max(info.expected_end, info.start) - info.start);
  }

  // Calls take(batch, records) for the next batches with a match, until it returns false. `records`
  // are some of the batch's, matching or not, and `names()` are as of the last of them. Returns
  // false if there were none. Damage is thrown by the call after the one that gave the records
  // before it.
  template <typename Take>
  bool Read(Take take) {
    if (failure_) std::rethrow_exception(failure_);
    bool any = false;
    bool has_room = true;
    // A rare match should not wait for a portion to fill.
    for (int batches = 0; has_room && left_ != 0 && !(any && batches >= kMaxBatches);
         batches += any ? 1 : 0) {
      const BatchPtr batch = NextBatch(any);
      if (!batch) break;
      const auto matches = [&](const Record& record) { return filter_.Matches(record, *batch); };
      const std::span<const Record> records = WithinLimit(*batch);
      const bool has_match = std::ranges::any_of(records, matches);
      any |= has_match;
      if (names_) {
        for (const Record& record : records) {
          names_->Apply(*batch, record);
          if (has_match) has_room = take(*batch, {&record, 1});
        }
      } else if (has_match) {
        has_room = take(*batch, records);
      }
    }
    return any;
  }

  // Null unless they were asked for.
  Catalog* names() { return names_ ? &*names_ : nullptr; }
  int version() const { return source_->info().version; }
  Lsn start() const { return start_.value_or(source_->info().start); }
  const EndOfWal& end() const { return left_ == 0 ? limit_end_ : source_->end(); }

 private:
  static constexpr int kMaxBatches = 256;
  static constexpr std::chrono::milliseconds kFollowInterval{50};

  // With records in hand, it neither throws nor waits.
  BatchPtr NextBatch(bool has_records) {
    BatchPtr batch;
    try {
      while (!(batch = source_->Next()) && follows_ && !has_records &&
             source_->end().reason != EndReason::kRangeEnd) {
        std::this_thread::sleep_for(kFollowInterval);
        source_->Resume();
      }
    } catch (const Error&) {
      if (!has_records) throw;
      failure_ = std::current_exception();
    }
    if (!batch) return nullptr;
    if (!start_) start_ = batch->records.front().lsn;
    task_.Advance(std::max(batch->records.back().end, *start_) - *start_);
    return batch;
  }

  std::span<const Record> WithinLimit(const RecordBatch& batch) {
    if (!left_) return batch.records;
    for (const Record& record : batch.records) {
      if (!filter_.Matches(record, batch) || --*left_ > 0) continue;
      limit_end_ = {EndReason::kRangeEnd, record.end, "the limit was reached"};
      return {batch.records.data(), &record + 1};
    }
    return batch.records;
  }

  const RecordFilter filter_;
  const bool follows_;
  std::optional<uint64_t> left_;
  Task& task_;
  std::unique_ptr<RecordSource> source_;
  std::optional<Catalog> names_;
  std::optional<Lsn> start_;
  EndOfWal limit_end_;
  std::exception_ptr failure_;
};

}  // namespace walahead
