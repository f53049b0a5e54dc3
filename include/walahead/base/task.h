// What long work shares with the thread that waits for it: progress, messages and cancellation.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "walahead/base/error.h"

namespace walahead {

// Where two threads that hand work along have spent their time.
struct PipelineTimes {
  double producer_busy_seconds = 0;
  double producer_wait_seconds = 0;
  double consumer_wait_seconds = 0;

  PipelineTimes& operator+=(const PipelineTimes& other) {
    producer_busy_seconds += other.producer_busy_seconds;
    producer_wait_seconds += other.producer_wait_seconds;
    consumer_wait_seconds += other.consumer_wait_seconds;
    return *this;
  }
};

// Every method may be called from any thread.
class Task {
 public:
  struct Progress {
    std::string phase;
    uint64_t done = 0;
    // 0 if unknown.
    uint64_t total = 0;
  };

  void Cancel() { cancelled_.store(true, std::memory_order_relaxed); }
  bool cancelled() const { return cancelled_.load(std::memory_order_relaxed); }

  void ThrowIfCancelled() const {
    if (cancelled()) throw Error(ErrorCode::kAborted, "cancelled");
  }

  void Begin(std::string phase, uint64_t total) {
    const std::lock_guard lock(mutex_);
    notes_.Add(phase);
    progress_ = {std::move(phase), 0, total};
  }

  // Reports progress within the phase. This is also where cancelled work stops.
  void Advance(uint64_t done) {
    ThrowIfCancelled();
    const std::lock_guard lock(mutex_);
    progress_.done = progress_.total == 0 ? done : std::min(done, progress_.total);
  }

  Progress progress() const {
    const std::lock_guard lock(mutex_);
    return progress_;
  }

  void Warn(std::string message) {
    const std::lock_guard lock(mutex_);
    warnings_.Add(std::move(message));
  }

  // Says what was opened or decided, for --verbose. Not for each record or page.
  template <typename... Parts>
  void Note(const Parts&... message) {
    std::string text = Concat(message...);
    const std::lock_guard lock(mutex_);
    notes_.Add(std::move(text));
  }

  std::vector<std::string> TakeWarnings() {
    const std::lock_guard lock(mutex_);
    return warnings_.Take();
  }

  std::vector<std::string> TakeNotes() {
    const std::lock_guard lock(mutex_);
    return notes_.Take();
  }

 private:
  class Messages {
   public:
    // A recent message is not repeated: one task may read the same WAL many times.
    void Add(std::string message) {
      if (unread_.size() == kMaxUnread || std::ranges::find(recent_, message) != recent_.end())
        return;
      if (recent_.size() == kRecent) recent_.erase(recent_.begin());
      recent_.push_back(message);
      unread_.push_back(std::move(message));
    }

    std::vector<std::string> Take() { return std::exchange(unread_, {}); }

   private:
    static constexpr size_t kRecent = 64;
    // A C++ caller may never take any.
    static constexpr size_t kMaxUnread = 4096;

    std::vector<std::string> unread_;
    std::vector<std::string> recent_;
  };

  std::atomic<bool> cancelled_ = false;
  mutable std::mutex mutex_;
  Progress progress_;
  Messages warnings_;
  Messages notes_;
};

}  // namespace walahead
