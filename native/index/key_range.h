// Places a page's keys against a range of integers.
//
// Only the catalog says whether an index ascends or descends, and at which end its nulls are. Both
// are therefore read from the pages, and a key is kUnknown for as long as they have not told.
#pragma once

#include <limits>
#include <vector>

#include "index/btree_page.h"

namespace walahead {

// Inclusive, and in the order of numbers whatever the order of the index. It holds no null.
struct KeyRange {
  int64_t min = std::numeric_limits<int64_t>::min();
  int64_t max = std::numeric_limits<int64_t>::max();
};

// In the order of the index. kUnknown is outside the range, on one side or the other.
enum class Side : uint8_t { kBefore, kInside, kAfter, kUnknown };

class KeyPlacer {
 public:
  // With no range, every key is inside.
  explicit KeyPlacer(std::optional<KeyRange> range) : range_(range) {}

  bool needs_order() const { return range_ && !descending_; }

  // Learns the order from any two keys that differ. Throws if the page contradicts it, which is
  // how a wrong key type shows.
  void Observe(const BtreePage& page, const PageOrigin& origin);

  // One side for each item, and a last one for the high key.
  std::vector<Side> Place(const BtreePage& page) const;

 private:
  Side SideOf(int64_t key) const;

  const std::optional<KeyRange> range_;
  std::optional<bool> descending_;
};

}  // namespace walahead
