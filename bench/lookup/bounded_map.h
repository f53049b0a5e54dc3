// A library's hash map as a recent-block cache: first in, first out, like the window.
#pragma once

#include <unordered_map>
#include <vector>

#ifdef WALAHEAD_HAVE_ABSEIL
#include <absl/container/flat_hash_map.h>
#endif

#include "walahead/base/bytes.h"
#include "walahead/prefetch/recent_cache.h"

namespace walahead::bench {

// One wide multiplication, which is cheaper than either library's own hash and mixes every bit.
struct KeyHash {
  size_t operator()(const BlockKey& key) const noexcept {
    const auto* words = reinterpret_cast<const std::byte*>(&key);
    const auto product = static_cast<unsigned __int128>(Load<uint64_t>(words) ^ kGoldenRatio) *
                         (Load<uint64_t>(words + 8) ^ (kGoldenRatio >> 1));
    return static_cast<size_t>(product) ^ static_cast<size_t>(product >> 64);
  }
};

template <typename Map>
class BoundedMap {
 public:
  // At most half full, so that erased entries seldom force the map to rebuild itself.
  explicit BoundedMap(size_t capacity) : order_(capacity) { map_.reserve(2 * capacity); }

  // Without the allocator's own overhead.
  size_t memory_bytes() const {
    constexpr size_t kEntry = sizeof(typename Map::value_type);
    const size_t order = order_.size() * sizeof(BlockKey);
    if constexpr (requires { map_.capacity(); }) {
      return order + map_.capacity() * (kEntry + 1);
    } else {
      return order + map_.bucket_count() * sizeof(void*) + order_.size() * (kEntry + sizeof(void*));
    }
  }

  bool Remember(const BlockKey& key, Lsn lsn) {
    if (!map_.try_emplace(key, lsn).second) return true;
    if (order_[oldest_].block != kInvalidBlock) map_.erase(order_[oldest_]);
    order_[oldest_] = key;
    oldest_ = oldest_ + 1 == order_.size() ? 0 : oldest_ + 1;
    return false;
  }

 private:
  Map map_;
  std::vector<BlockKey> order_;
  size_t oldest_ = 0;
};

using StandardMap = BoundedMap<std::unordered_map<BlockKey, Lsn, KeyHash>>;
#ifdef WALAHEAD_HAVE_ABSEIL
using AbseilMap = BoundedMap<absl::flat_hash_map<BlockKey, Lsn, KeyHash>>;
#endif

}  // namespace walahead::bench
