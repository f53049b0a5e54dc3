// What the prefetcher asks of its memory of recent blocks.
#pragma once

#include <concepts>
#include <cstring>

#include "walahead/wal/record.h"

namespace walahead {

// A block of a relation's main fork. The block is never kInvalidBlock, which marks an empty entry.
struct BlockKey {
  Relation relation;
  BlockNumber block = kInvalidBlock;

  // Two word compares, where the default would make four.
  friend bool operator==(const BlockKey& a, const BlockKey& b) {
    return std::memcmp(&a, &b, sizeof a) == 0;
  }
};
static_assert(sizeof(BlockKey) == 16);

// Redo replaces the page without reading it.
inline bool IsOverwritten(const BlockRef& ref) {
  return ref.has(BlockRef::kHasImage) || ref.has(BlockRef::kWillInit);
}

// Remember says whether the key is there, and adds it, stamped with `lsn`, if it is not. It may
// forget a key, but must never claim one falsely: that would skip a needed read.
// Expire tells that the WAL before `lsn` has been replayed; a cache may ignore it.
// One that has Checkpoint(lsn) is told of each checkpoint's record, in order with the look-ups.
template <typename Cache>
concept RecentCache = requires(Cache cache, const BlockKey& key, Lsn lsn) {
  { cache.Remember(key, lsn) } -> std::same_as<bool>;
  cache.Expire(lsn);
};

}  // namespace walahead
