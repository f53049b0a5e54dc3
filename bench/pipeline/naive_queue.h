// The obvious way to pipeline: a lock and a wake-up for each record.
//
// That is its only handicap. It decodes with the same code as the real pipeline, and queues
// references to records, not copies.
#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <mutex>
#include <thread>

#include "base/clock.h"
#include "walahead/wal/source.h"

namespace walahead::bench {

class NaiveQueue final : public RecordSource {
 public:
  explicit NaiveQueue(std::unique_ptr<RecordSource> source) : source_(std::move(source)) {}

  ~NaiveQueue() override {
    Close();
    if (thread_.joinable()) thread_.join();
  }

  const SourceInfo& info() const override { return source_->info(); }
  const EndOfWal& end() const override { return source_->end(); }
  // Complete once Next has returned null.
  PipelineTimes pipeline_times() const override { return times_; }

  // Takes records one at a time until it has a whole batch.
  BatchPtr Next() override {
    // Not sooner, or the producer would have a head start on the clock.
    if (!thread_.joinable()) thread_ = std::thread([this] { Produce(); });
    for (;;) {
      std::unique_lock lock(mutex_);
      Wait(filled_, lock, times_.consumer_wait_seconds, [&] { return !queue_.empty(); });
      if (queue_.empty()) break;
      BatchPtr completed = std::move(queue_.front().completed);
      queue_.pop_front();
      lock.unlock();
      drained_.notify_one();
      if (completed) return completed;
    }
    if (failure_) std::rethrow_exception(failure_);
    return nullptr;
  }

 private:
  // About as many as the real pipeline's ring holds.
  static constexpr size_t kMaxRecords = 16384;

  struct Item {
    const Record* record;
    // Set on a batch's last record.
    BatchPtr completed;
  };

  template <typename Ready>
  void Wait(std::condition_variable& event, std::unique_lock<std::mutex>& lock, double& waited,
            Ready ready) {
    if (ready()) return;
    const double began = MonotonicSeconds();
    event.wait(lock, [&] { return ready() || closed_; });
    waited += MonotonicSeconds() - began;
  }

  bool Push(const BatchPtr& batch) {
    for (const Record& record : batch->records) {
      std::unique_lock lock(mutex_);
      Wait(drained_, lock, times_.producer_wait_seconds,
           [&] { return queue_.size() < kMaxRecords; });
      if (closed_) return false;
      queue_.push_back({&record, &record == &batch->records.back() ? batch : nullptr});
      lock.unlock();
      filled_.notify_one();
    }
    return true;
  }

  void Produce() {
    const double began = MonotonicSeconds();
    try {
      for (BatchPtr batch; (batch = source_->Next()) && Push(batch);) {
      }
    } catch (const std::exception&) {
      failure_ = std::current_exception();
    }
    times_.producer_busy_seconds = MonotonicSeconds() - began - times_.producer_wait_seconds;
    Close();
  }

  void Close() {
    const std::lock_guard lock(mutex_);
    closed_ = true;
    filled_.notify_one();
    drained_.notify_one();
  }

  const std::unique_ptr<RecordSource> source_;
  std::mutex mutex_;
  std::condition_variable filled_;
  std::condition_variable drained_;
  std::deque<Item> queue_;
  bool closed_ = false;
  std::exception_ptr failure_;
  PipelineTimes times_;
  std::thread thread_;
};

}  // namespace walahead::bench
