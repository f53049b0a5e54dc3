// RecentWindow's answers without its search, for a model, in which the search's time would count
// for nothing and a large window's would take hours.
#pragma once

#include <algorithm>
#include <deque>
#include <vector>

#include "walahead/base/flat_map.h"
#include "walahead/prefetch/recent_cache.h"

namespace walahead {

inline uint64_t Hash(const BlockKey& key) {
  return Hash(Hash(RelationFork{key.relation}) + key.block);
}

class IndexedWindow {
 public:
  explicit IndexedWindow(size_t capacity) : capacity_(std::max<size_t>(capacity, 1)) {}

  // Oldest first.
  std::vector<BlockKey> Keys() const { return {order_.begin(), order_.end()}; }

  bool Remember(const BlockKey& key, Lsn /*lsn*/) {
    if (std::exchange(held_[key], true)) return true;
    order_.push_back(key);
    if (order_.size() > capacity_) {
      held_.Erase(order_.front());
      order_.pop_front();
    }
    return false;
  }

  void Expire(Lsn /*lsn*/) {}

 private:
  size_t capacity_;
  FlatMap<BlockKey, bool> held_;
  std::deque<BlockKey> order_;
};

}  // namespace walahead
