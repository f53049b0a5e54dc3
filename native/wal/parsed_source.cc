#include "wal/parsed_source.h"

#include <exception>

#include "base/core_contest.h"
#include "base/input_file.h"
#include "base/producer.h"
#include "wal/range.h"

namespace walahead {
namespace {

constexpr size_t kBatchesAhead = 4;

class ParsedSource final : public RecordSource {
 public:
  ParsedSource(std::unique_ptr<RecordParser> parser, std::string name, SourceInfo info,
               const SourceOptions& options, Task& task)
      : parser_(std::move(parser)),
        name_(std::move(name)),
        info_(std::move(info)),
        start_(options.start.value_or(0)),
        limit_(options.end),
        has_thread_(options.threads > 0),
        spare_cores_only_(options.spare_cores_only),
        task_(task) {
    if (options.timeline) task.Warn(Concat(Spelled("--timeline does not apply to "), name_, "."));
    if (options.needs_segments()) {
      throw Error(ErrorCode::kUnsupported, name_,
                  " is a trace or text, which has neither the times nor the contents of its "
                  "records, and does not grow. Give the WAL itself.");
    }
    first_ = Parse();
    end_.lsn = start_;
    if (!first_ && !options.may_be_empty()) {
      throw Error(ErrorCode::kNotFound, name_, " holds no record",
                  options.start || limit_ != kMaxLsn
                      ? Spelled(" in this range. Check --start and --end.")
                      : ". Check the command that wrote it.");
    }
    info_.start = first_ ? first_->records.front().lsn : start_;
    if (limit_ != kMaxLsn && (info_.expected_end == 0 || limit_ < info_.expected_end)) {
      info_.expected_end = limit_;
    }
    ParseAheadIfDue();
  }

  const SourceInfo& info() const override { return info_; }
  const EndOfWal& end() const override { return end_; }
  void set_sizes(SizeLookup sizes) override { info_.sizes = std::move(sizes); }

  PipelineTimes pipeline_times() const override {
    PipelineTimes total = earlier_times_;
    return ahead_ ? total += ahead_->times() : total;
  }

  BatchPtr Next() override {
    BatchPtr batch = std::exchange(first_, nullptr);
    if (!batch && ahead_) batch = ahead_->Next().value_or(nullptr);
    if (!batch) {
      earlier_times_ = pipeline_times();
      ahead_.reset();
      batch = Parse();
      ParseAheadIfDue();
    }
    if (batch) {
      end_.lsn = batch->records.back().end;
    } else if (passed_limit_ || end_.lsn >= limit_) {
      end_.reason = EndReason::kRangeEnd;
      end_.detail = "the requested end was reached";
    } else {
      end_.detail = name_ + " has no more records";
    }
    return batch;
  }

 private:
  // The parser cannot be shared, so a thread that must stand aside ends, and the caller parses.
  void ParseAheadIfDue() {
    if (!has_thread_ || !more_ || MonotonicSeconds() < contest_.rested_until()) return;
    ahead_.emplace(kBatchesAhead, [this, begun = false]() mutable -> std::optional<BatchPtr> {
      if (!std::exchange(begun, true)) contest_.Enter(ThreadUsage::Now());
      if (spare_cores_only_ && contest_.RestSeconds(ThreadUsage::Now()) > 0) return std::nullopt;
      BatchPtr batch = Parse();
      return batch ? std::optional(std::move(batch)) : std::nullopt;
    });
  }

  BatchPtr Parse() {
    while (more_) {
      task_.ThrowIfCancelled();
      const std::shared_ptr<RecordBatch> batch = pool_.Take();
      batch->version = info_.version;
      try {
        more_ = parser_->Fill(*batch);
      } catch (const Error&) {
        // The records before it come first, and it may lie beyond the range.
        failure_ = std::current_exception();
        more_ = false;
      }
      passed_limit_ = TrimToRange(batch->records, start_, limit_);
      if (passed_limit_) more_ = false;
      if (!batch->records.empty()) return batch;
    }
    if (failure_ && !passed_limit_) std::rethrow_exception(failure_);
    return nullptr;
  }

  const std::unique_ptr<RecordParser> parser_;
  const std::string name_;
  SourceInfo info_;
  const Lsn start_;
  const Lsn limit_;
  const bool has_thread_;
  const bool spare_cores_only_;
  Task& task_;
  BatchPool pool_;
  BatchPtr first_;
  EndOfWal end_;
  PipelineTimes earlier_times_;
  // These belong to the parsing thread until it has ended.
  bool more_ = true;
  bool passed_limit_ = false;
  std::exception_ptr failure_;
  CoreContest contest_;
  std::optional<Producer<BatchPtr>> ahead_;
};

}  // namespace

ByteInput FileInput(const std::string& path) {
  const auto file = std::make_shared<InputFile>(File::Open(path));
  return {path, [file](uint64_t offset, std::span<std::byte> out) {
            const size_t got = file->ReadAt(offset, out);
            if (got < out.size() && (file->damaged() || file->cut_short())) {
              throw Error(ErrorCode::kBadInput, file->path(), ": its ", CodecName(file->codec()),
                          " data is damaged or cut short. Copy the file again.");
            }
            return got;
          }};
}

ByteInput MemoryInput(std::string name, Bytes bytes) {
  return {std::move(name), [bytes](uint64_t offset, std::span<std::byte> out) {
            const Bytes rest = bytes.subspan(std::min<uint64_t>(offset, bytes.size()));
            const size_t count = std::min(rest.size(), out.size());
            std::copy_n(rest.begin(), count, out.begin());
            return count;
          }};
}

std::unique_ptr<RecordSource> MakeParsedSource(std::unique_ptr<RecordParser> parser,
                                               std::string name, SourceInfo info,
                                               const SourceOptions& options, Task& task) {
  return std::make_unique<ParsedSource>(std::move(parser), std::move(name), std::move(info),
                                        options, task);
}

}  // namespace walahead
