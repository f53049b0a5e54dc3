// Many recent blocks, at about the cost of a window of four.
//
// A key belongs to one set of two entries, which fill one cache line, so a look-up is one hash and
// at most two compares. Nothing is ever deleted or probed for: a new key takes the place of the
// older entry in its set, and an expired entry is simply not believed. Consecutive blocks of a
// relation fall into different sets, so a sequential pass does not evict itself.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <vector>

#include "base/bytes.h"
#include "prefetch/recent_cache.h"

namespace walahead {

// Keys are exact, and nothing is allocated after construction.
class RecentHash {
 public:
  // Sixteen times the server's longest default look-ahead, so that sets rarely overflow.
  static constexpr size_t kDefaultCapacity = 1024;

  // The capacity is rounded up to a power of two, and is at least 4.
  explicit RecentHash(size_t capacity = kDefaultCapacity)
      : sets_(std::bit_ceil(std::max<size_t>(capacity, 4)) / 2),
        shift_(std::countl_zero(sets_.size() - 1)) {}

  size_t capacity() const { return sets_.size() * 2; }
  size_t memory_bytes() const { return sets_.size() * sizeof(Set); }

  size_t SetOf(const BlockKey& key) const {
    const auto* words = reinterpret_cast<const std::byte*>(&key);
    return Hash(Hash(Load<uint64_t>(words)) + std::rotl(Load<uint64_t>(words + 8), 32)) >> shift_;
  }

  bool Contains(const BlockKey& key) const { return Holds(sets_[SetOf(key)], key); }

  // Stamps must not go down from one call to the next.
  bool Remember(const BlockKey& key, Lsn lsn) {
    Set& set = sets_[SetOf(key)];
    if (Holds(set, key)) return true;
    set.older = set.newer;
    set.newer = {key, lsn};
    return false;
  }

  // Forgets the entries stamped before `lsn`. Without this, they last until they are evicted.
  void Expire(Lsn lsn) { live_from_ = std::max(live_from_, lsn); }

 private:
  struct Entry {
    BlockKey key;
    Lsn stamp = 0;
  };

  struct alignas(kCacheLineSize) Set {
    Entry newer;
    Entry older;
  };

  bool Holds(const Set& set, const BlockKey& key) const {
    return (set.newer.key == key && set.newer.stamp >= live_from_) ||
           (set.older.key == key && set.older.stamp >= live_from_);
  }

  std::vector<Set> sets_;
  int shift_;
  Lsn live_from_ = 0;
};

}  // namespace walahead
