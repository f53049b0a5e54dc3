// What long work shares with the thread that waits for it: progress, warnings and cancellation.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "base/error.h"

namespace walahead {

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

  // A recent warning is not repeated: one task may read the same WAL many times.
  void Warn(std::string message) {
    const std::lock_guard lock(mutex_);
    if (std::ranges::find(recent_warnings_, message) != recent_warnings_.end()) return;
    if (recent_warnings_.size() == kRecentWarnings)
      recent_warnings_.erase(recent_warnings_.begin());
    recent_warnings_.push_back(message);
    warnings_.push_back(std::move(message));
  }

  std::vector<std::string> TakeWarnings() {
    const std::lock_guard lock(mutex_);
    return std::exchange(warnings_, {});
  }

 private:
  static constexpr size_t kRecentWarnings = 64;

  std::atomic<bool> cancelled_ = false;
  mutable std::mutex mutex_;
  Progress progress_;
  std::vector<std::string> warnings_;
  std::vector<std::string> recent_warnings_;
};

}  // namespace walahead
