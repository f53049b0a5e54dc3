// Many recent blocks, at about the cost of a window of four.
//
// A key belongs to one set of two entries, which fill one cache line, so a look-up is one hash and
// one line of memory. Nothing is ever deleted or probed for: a new key takes the place of the
// older entry in its set, and an expired entry is simply not believed. Consecutive blocks of a
// relation fall into different sets, so a sequential pass does not evict itself.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <vector>

#include "walahead/base/bytes.h"
#include "walahead/prefetch/recent_cache.h"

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
    return Hash(Hash(Word(key, 0)) + std::rotl(Word(key, 1), 32)) >> shift_;
  }

  bool Contains(const BlockKey& key) const { return Holds(sets_[SetOf(key)], key); }

  // Stamps must not go down from one call to the next.
  bool Remember(const BlockKey& key, Lsn lsn) {
    Set& set = sets_[SetOf(key)];
    if (Holds(set, key)) return true;
    set.ways[kOlder] = set.ways[kNewer];
    set.ways[kNewer] = {key, lsn};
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
    std::array<Entry, 2> ways;
  };

  static constexpr size_t kNewer = 0;
  static constexpr size_t kOlder = 1;

  // Word 0 is the tablespace and the database, and word 1 the relation and the block.
  static uint64_t Word(const BlockKey& key, size_t index) {
    return Load<uint64_t>(reinterpret_cast<const std::byte*>(&key) + index * sizeof(uint64_t));
  }

  bool Is(const Entry& entry, const BlockKey& key) const {
    return entry.key == key && entry.stamp >= live_from_;
  }

  // Which way holds a key is a toss-up that the processor would often guess wrong, so it is
  // computed instead. The second test matters only if the newer key differs in word 0 alone.
  bool Holds(const Set& set, const BlockKey& key) const {
    const size_t way = Word(set.ways[kNewer].key, 1) == Word(key, 1) ? kNewer : kOlder;
    return Is(set.ways[way], key) || Is(set.ways[kOlder], key);
  }

  std::vector<Set> sets_;
  int shift_;
  Lsn live_from_ = 0;
};

}  // namespace walahead
