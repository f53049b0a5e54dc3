// The last N distinct blocks, searched one by one. PostgreSQL has N = 4.
#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <vector>

#include "walahead/prefetch/recent_cache.h"

namespace walahead {

// First in, first out: finding a key does not renew it.
class RecentWindow {
 public:
  static constexpr size_t kServerCapacity = 4;

  explicit RecentWindow(size_t capacity = kServerCapacity) : keys_(std::max<size_t>(capacity, 1)) {}

  // As if it had remembered these distinct keys, which must fit, but without a search for each.
  RecentWindow(size_t capacity, std::span<const BlockKey> held) : RecentWindow(capacity) {
    std::ranges::copy(held, keys_.begin());
    oldest_ = held.size() % keys_.size();
  }

  size_t capacity() const { return keys_.size(); }
  size_t memory_bytes() const { return keys_.size() * sizeof(BlockKey); }

  bool Contains(const BlockKey& key) const {
    // The block number differs most often, so it goes first.
    for (const BlockKey& entry : keys_) {
      if (entry.block == key.block && entry == key) return true;
    }
    return false;
  }

  bool Remember(const BlockKey& key, Lsn /*lsn*/) {
    if (Contains(key)) return true;
    keys_[oldest_] = key;
    oldest_ = oldest_ + 1 == keys_.size() ? 0 : oldest_ + 1;
    return false;
  }

  void Expire(Lsn /*lsn*/) {}

 private:
  std::vector<BlockKey> keys_;
  size_t oldest_ = 0;
};

}  // namespace walahead
