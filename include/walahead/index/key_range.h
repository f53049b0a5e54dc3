// Places a page's keys against a range of integers.
//
// Only the catalog says whether an index ascends or descends, and at which end its nulls are. Both
// are therefore read from the pages, and a key is kUnknown for as long as they have not told.
#pragma once

#include <limits>

#include "walahead/index/btree_page.h"

namespace walahead {

// Inclusive, and in the order of numbers whatever the order of the index. It holds no null.
struct KeyRange {
  int64_t min = std::numeric_limits<int64_t>::min();
  int64_t max = std::numeric_limits<int64_t>::max();
};

// In the order of the index. kUnknown is outside the range, on one side or the other.
enum class Side : uint8_t { kBefore, kInside, kAfter, kUnknown };

// Counts a page's items, and then its high key. Those before `begin` are kBefore, and those from
// `end` on are kAfter.
struct PagePart {
  size_t begin;
  size_t end;
};

class KeyPlacer {
 public:
  // With no range, every key is inside.
  const std::optional<KeyRange>& range() const { return range_; }
  void set_range(std::optional<KeyRange> range) { range_ = range; }

  std::optional<bool> descending() const { return descending_; }
  bool needs_order() const { return range_ && !descending_; }
  // For an index in which no two keys differ.
  void AssumeAscending() { descending_ = false; }

  // Learns the order from any two keys that differ. Throws if the page contradicts it, which is
  // how a wrong key type shows. `previous` is a key from further left. Gives the last key.
  Key Observe(const BtreePage& page, const PageOrigin& origin, Key previous = {});

  PagePart Place(const BtreePage& page) const;

  bool Holds(const Key& key) const { return !range_ || (key && SideOf(*key) == Side::kInside); }

 private:
  Side SideOf(int64_t key) const;

  std::optional<KeyRange> range_;
  std::optional<bool> descending_;
};

}  // namespace walahead
