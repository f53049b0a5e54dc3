// Matching records in portions, for a caller that asks for each portion when it is ready for it.
#pragma once

#include <exception>
#include <memory>

#include "inspect/filter.h"
#include "walahead/wal/source.h"

namespace walahead {

class RecordStream {
 public:
  RecordStream(SourceOptions options, const RecordFilter& filter, std::optional<uint64_t> limit,
               Task& task)
      : filter_(filter), left_(limit), task_(task) {
    options.detail = Detail::kReferences;
    options.threads = DefaultDecodeThreads();
    source_ = OpenSource(options, task);
    const SourceInfo& info = source_->info();
    task.Begin("reading WAL", std::max(info.expected_end, info.start) - info.start);
  }

  // Calls take(batch, records) for the next batches with a match, until it returns false. `records`
  // are the batch's as far as the limit, matching or not. Returns false if there were none. Damage
  // is thrown by the call after the one that gave the records before it.
  template <typename Take>
  bool Read(Take take) {
    if (failure_) std::rethrow_exception(failure_);
    bool any = false;
    // A rare match should not wait for a portion to fill.
    for (int batches = 0; left_ != 0 && !(any && batches >= kMaxBatches); ++batches) {
      const BatchPtr batch = NextBatch(any);
      if (!batch) break;
      const auto matches = [&](const Record& record) { return filter_.Matches(record, *batch); };
      if (std::ranges::none_of(batch->records, matches)) continue;
      any = true;
      if (!take(*batch, WithinLimit(*batch))) break;
    }
    return any;
  }

  int version() const { return source_->info().version; }
  Lsn start() const { return start_.value_or(source_->info().start); }
  const EndOfWal& end() const { return left_ == 0 ? limit_end_ : source_->end(); }

 private:
  static constexpr int kMaxBatches = 256;

  BatchPtr NextBatch(bool defer_failure) {
    BatchPtr batch;
    try {
      batch = source_->Next();
    } catch (const Error&) {
      if (!defer_failure) throw;
      failure_ = std::current_exception();
    }
    if (!batch) return nullptr;
    if (!start_) start_ = batch->records.front().lsn;
    task_.Advance(batch->records.back().end - *start_);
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
  std::optional<uint64_t> left_;
  Task& task_;
  std::unique_ptr<RecordSource> source_;
  std::optional<Lsn> start_;
  EndOfWal limit_end_;
  std::exception_ptr failure_;
};

}  // namespace walahead
