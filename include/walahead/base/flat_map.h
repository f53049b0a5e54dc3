// A hash map in one array, for the look-ups that happen once for each block reference.
//
// std::unordered_map allocates for each entry and follows a pointer for each look-up, and the core
// has no dependency that offers better. This one probes linearly, stays at most half full, and
// closes the gap on erase, so it needs no tombstones. Keys need operator== and a Hash overload
// whose high bits are well mixed.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <utility>
#include <vector>

#include "walahead/base/types.h"

namespace walahead {

// An insertion or an erasure invalidates all pointers to values.
template <typename Key, typename Value>
class FlatMap {
 public:
  // Holds `expected` entries without allocating again.
  explicit FlatMap(size_t expected = 8)
      : slots_(std::bit_ceil(std::max<size_t>(expected, 8) * 2)),
        mask_(slots_.size() - 1),
        shift_(std::countl_zero(mask_)) {}

  size_t size() const { return size_; }

  const Value* Find(const Key& key) const {
    const Slot& slot = slots_[Probe(key)];
    return slot.used ? &slot.value : nullptr;
  }

  // Starts to bring a key's slot into the cache, for a look-up that will follow.
  void Prefetch(const Key& key) const { __builtin_prefetch(&slots_[Home(key)]); }

  // Inserts a default value if the key is absent.
  Value& operator[](const Key& key) {
    size_t index = Probe(key);
    if (!slots_[index].used) [[unlikely]] {
      if (size_ * 2 > mask_) {
        Grow();
        index = Probe(key);
      }
      slots_[index] = {key, Value{}, true};
      ++size_;
    }
    return slots_[index].value;
  }

  void Erase(const Key& key) {
    size_t gap = Probe(key);
    if (!slots_[gap].used) return;
    for (size_t next = (gap + 1) & mask_; slots_[next].used; next = (next + 1) & mask_) {
      // An entry may move back only as far as its home slot.
      if (((next - Home(slots_[next].key)) & mask_) >= ((next - gap) & mask_)) {
        slots_[gap] = std::move(slots_[next]);
        gap = next;
      }
    }
    slots_[gap] = Slot{};
    --size_;
  }

  // Calls visit(key, value) in no particular order.
  template <typename Visit>
  void ForEach(Visit visit) const {
    for (const Slot& slot : slots_) {
      if (slot.used) visit(slot.key, slot.value);
    }
  }

 private:
  struct Slot {
    Key key{};
    Value value{};
    bool used = false;
  };

  size_t Home(const Key& key) const { return Hash(key) >> shift_; }

  size_t Probe(const Key& key) const {
    size_t index = Home(key);
    while (slots_[index].used && !(slots_[index].key == key)) index = (index + 1) & mask_;
    return index;
  }

  void Grow() {
    FlatMap grown(slots_.size());
    for (Slot& slot : slots_) {
      if (slot.used) grown.slots_[grown.Probe(slot.key)] = std::move(slot);
    }
    grown.size_ = size_;
    *this = std::move(grown);
  }

  std::vector<Slot> slots_;
  size_t mask_;
  int shift_;
  size_t size_ = 0;
};

}  // namespace walahead
