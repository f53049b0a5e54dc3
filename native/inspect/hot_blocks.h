// Finds the most often named blocks in a fixed amount of memory.
//
// Counts are exact until the table is full. Then, as in Misra and Gries's algorithm, it forgets the
// less popular half. A block that comes back starts again from zero, so a count may be too low, but
// by no more than the sum of the thresholds used. That sum is at most 2N / capacity after N
// references: each threshold is taken from the weights of half a table of blocks.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "walahead/base/flat_map.h"

namespace walahead {

class HotBlocks {
 public:
  struct Entry {
    uint64_t key;
    uint64_t count;
  };

  // 1 GB of pages.
  explicit HotBlocks(size_t capacity = kBlocksPerFile) : capacity_(capacity) {}

  // The table does not fit the processor's cache, and together the entries wait for memory once.
  void Add(std::span<const Entry> entries) {
    for (const Entry& entry : entries) tallies_.Prefetch(entry.key);
    for (const auto [key, count] : entries) {
      Tally& tally = tallies_[key];
      tally.count += count;
      tally.weight += count;
      if (tallies_.size() == capacity_) [[unlikely]] {
        ForgetHalf();
      }
    }
  }

  // By how much any count may be too low.
  uint64_t undercount() const { return undercount_; }

  // The highest counts first.
  std::vector<Entry> Top(size_t count) const {
    std::vector<Entry> entries;
    tallies_.ForEach([&](uint64_t key, Tally tally) { entries.push_back({key, tally.count}); });
    count = std::min(count, entries.size());
    std::ranges::partial_sort(entries, entries.begin() + count, [](Entry a, Entry b) {
      return a.count != b.count ? a.count > b.count : a.key < b.key;
    });
    entries.resize(count);
    return entries;
  }

 private:
  struct Tally {
    uint64_t count = 0;
    // The count, less the thresholds that the block has outlived.
    uint64_t weight = 0;
  };

  void ForgetHalf() {
    std::vector<uint64_t> weights;
    weights.reserve(capacity_);
    tallies_.ForEach([&](uint64_t, Tally tally) { weights.push_back(tally.weight); });
    const auto median = weights.begin() + weights.size() / 2;
    std::ranges::nth_element(weights, median);
    FlatMap<uint64_t, Tally> kept(capacity_);
    tallies_.ForEach([&](uint64_t key, Tally tally) {
      if (tally.weight > *median) kept[key] = {tally.count, tally.weight - *median};
    });
    tallies_ = std::move(kept);
    undercount_ += *median;
  }

  const size_t capacity_;
  FlatMap<uint64_t, Tally> tallies_;
  uint64_t undercount_ = 0;
};

}  // namespace walahead
