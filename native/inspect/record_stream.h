// Matching records in portions, for a caller that asks for each portion when it is ready for it.
#pragma once

#include <exception>
#include <memory>

#include "inspect/filter.h"
#include "wal/source.h"

namespace walahead {

class RecordStream {
 public:
  RecordStream(SourceOptions options, const RecordFilter& filter, uint64_t limit, Task& task)
      : filter_(filter), left_(limit), task_(task) {
    options.detail = Detail::kReferences;
    options.threads = DefaultDecodeThreads();
    source_ = OpenSource(options, task);
    const SourceInfo& info = source_->info();
    task.Begin("reading WAL", std::max(info.expected_end, info.start) - info.start);
  }

  // Calls take(record, batch) for the next records, until it returns false. Returns false if there
  // were none. Damage is thrown by the call after the one that gave the records before it.
  template <typename Take>
  bool Read(Take take) {
    if (failure_) std::rethrow_exception(failure_);
    bool any = false;
    // A rare match should not wait for a portion to fill.
    for (int batches = 0; left_ > 0 && !(any && batches >= kMaxBatches); ++batches) {
      if ((!batch_ || next_ == batch_->records.size()) && !NextBatch(any)) break;
      while (next_ < batch_->records.size() && left_ > 0) {
        const Record& record = batch_->records[next_++];
        if (!filter_.Matches(record, *batch_)) continue;
        any = true;
        if (--left_ == 0) limit_end_ = {EndReason::kRangeEnd, record.end, "the limit was reached"};
        if (!take(record, *batch_)) return true;
      }
    }
    return any;
  }

  int version() const { return source_->info().version; }
  Lsn start() const { return start_.value_or(source_->info().start); }
  const EndOfWal& end() const { return left_ == 0 ? limit_end_ : source_->end(); }

 private:
  static constexpr int kMaxBatches = 128;

  bool NextBatch(bool defer_failure) {
    batch_.reset();
    next_ = 0;
    try {
      batch_ = source_->Next();
    } catch (const Error&) {
      if (!defer_failure) throw;
      failure_ = std::current_exception();
    }
    if (!batch_) return false;
    if (!start_) start_ = batch_->records.front().lsn;
    task_.Advance(batch_->records.back().end - *start_);
    return true;
  }

  const RecordFilter filter_;
  uint64_t left_;
  Task& task_;
  std::unique_ptr<RecordSource> source_;
  BatchPtr batch_;
  size_t next_ = 0;
  std::optional<Lsn> start_;
  EndOfWal limit_end_;
  std::exception_ptr failure_;
};

}  // namespace walahead
