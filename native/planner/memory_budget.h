// How much of the page cache the planner may take, from what it is told and what it sees go
// missing.
#pragma once

#include <cstdint>
#include <limits>

#include "planner/read_window.h"

namespace walahead {

class MemoryBudget {
 public:
  MemoryBudget(uint64_t max_cache_bytes, uint64_t block_size)
      : block_size_(block_size), max_cache_(max_cache_bytes) {}

  // `room_bytes` is all that the page cache can hold.
  void Set(uint64_t max_cache_bytes, uint64_t room_bytes);

  void SetServerPrefetches(bool prefetches) { server_prefetches_ = prefetches; }

  // `lost` is the share of the window's pages that have left the cache since the last call.
  void Observe(const ReadWindow& window, double lost, double now);

  // The most that may be warmed and not yet replayed.
  uint64_t bytes() const;
  ReadWindow::Limits limits() const;
  // What is left of that for gaps that are only passing through.
  uint64_t passing_blocks() const { return bytes() / block_size_ - limits().blocks; }
  // What the steward of an outgrown cache may hold.
  uint64_t held_blocks() const;
  uint64_t room_blocks() const { return room_ / block_size_; }

  // The pages that redo comes back to do not stay cached, and the cache is small enough for the
  // horizon to see past it.
  bool outgrown() const { return rereading_ && room_blocks() < Horizon::kMaxMisses / 2; }

 private:
  static constexpr uint64_t kUnlimited = uint64_t{1} << 62;

  uint64_t block_size_;
  uint64_t max_cache_;
  uint64_t room_ = kUnlimited;
  // What losses have cut it to.
  double shrunk_ = kUnlimited;
  double observed_at_ = 0;
  double shrunk_at_ = std::numeric_limits<double>::lowest();
  bool server_prefetches_ = false;
  bool rereading_ = false;
  uint64_t rereads_seen_ = 0;
  double rereads_seen_at_ = 0;
};

}  // namespace walahead
