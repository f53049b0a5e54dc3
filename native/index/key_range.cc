#include "index/key_range.h"

#include <algorithm>
#include <utility>

namespace walahead {

void KeyPlacer::Observe(const BtreePage& page, const PageOrigin& origin) {
  Key previous;
  const auto observe = [&](const Key& key) {
    if (!key) return;
    if (previous && *key != *previous) {
      const bool descends = *key < *previous;
      if (descending_.value_or(descends) != descends) {
        throw Error(ErrorCode::kBadInput, origin.path, ", block ", origin.block, ": the keys ",
                    *previous, " and ", *key,
                    " are out of order. Check that the key type is that of the first column.");
      }
      descending_ = descends;
    }
    previous = key;
  };
  for (const BtreeItem& item : page.items) observe(item.key);
  observe(page.high_key);
}

Side KeyPlacer::SideOf(int64_t key) const {
  if (key >= range_->min && key <= range_->max) return Side::kInside;
  if (!descending_) return Side::kUnknown;
  return (key < range_->min) != *descending_ ? Side::kBefore : Side::kAfter;
}

std::vector<Side> KeyPlacer::Place(const BtreePage& page) const {
  const size_t count = page.items.size();
  std::vector<Side> sides(count + 1, range_ ? Side::kUnknown : Side::kInside);
  if (!range_) return sides;

  // Nulls sort at one end, so a null that shares its page with a number is on a known side.
  bool after_number = false;
  for (size_t i = 0; i < count + (page.right != kNoPage ? 1 : 0); ++i) {
    const Key& key = i < count ? page.items[i].key : page.high_key;
    if (key) {
      if (!std::exchange(after_number, true)) std::fill_n(sides.begin(), i, Side::kBefore);
      sides[i] = SideOf(*key);
    } else if (after_number) {
      sides[i] = Side::kAfter;
    }
  }
  return sides;
}

}  // namespace walahead
