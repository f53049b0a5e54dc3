// A first-in, first-out queue for one thread, which allocates only when it is made.
#pragma once

#include <bit>
#include <cassert>
#include <cstddef>
#include <vector>

namespace walahead {

template <typename T>
class FixedQueue {
 public:
  explicit FixedQueue(size_t capacity)
      : items_(std::bit_ceil(capacity)), mask_(items_.size() - 1) {}

  bool empty() const { return pushed_ == popped_; }
  size_t size() const { return pushed_ - popped_; }
  T& front() { return items_[popped_ & mask_]; }
  T& back() { return items_[(pushed_ - 1) & mask_]; }
  const T& back() const { return items_[(pushed_ - 1) & mask_]; }

  void Push(const T& item) {
    assert(size() <= mask_);
    items_[pushed_++ & mask_] = item;
  }

  void Pop() { ++popped_; }

 private:
  std::vector<T> items_;
  size_t mask_;
  size_t pushed_ = 0;
  size_t popped_ = 0;
};

}  // namespace walahead
