#include "walahead/index/key_range.h"

namespace walahead {

Key KeyPlacer::Observe(const BtreePage& page, const PageOrigin& origin, Key previous) {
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
  return previous;
}

Side KeyPlacer::SideOf(int64_t key) const {
  if (key >= range_->min && key <= range_->max) return Side::kInside;
  if (!descending_) return Side::kUnknown;
  return (key < range_->min) != *descending_ ? Side::kBefore : Side::kAfter;
}

PagePart KeyPlacer::Place(const BtreePage& page) const {
  const size_t count = page.items.size();
  const PagePart whole{0, count + 1};
  if (!range_) return whole;
  const size_t keys = count + (page.right != kNoPage ? 1 : 0);
  const auto key_at = [&](size_t i) -> const Key& {
    return i < count ? page.items[i].key : page.high_key;
  };

  // Nulls sort at one end, so a null that shares its page with a number is on a known side.
  size_t first_number = 0;
  while (first_number < keys && !key_at(first_number)) ++first_number;
  if (first_number == keys) return whole;

  const auto first_where = [&](auto holds) {
    size_t low = first_number;
    for (size_t high = keys; low < high;) {
      const size_t middle = (low + high) / 2;
      const Key& key = key_at(middle);
      if (holds(key ? SideOf(*key) : Side::kAfter)) {
        high = middle;
      } else {
        low = middle + 1;
      }
    }
    return low;
  };
  const size_t end = first_where([](Side side) { return side == Side::kAfter; });
  return {first_where([](Side side) { return side != Side::kBefore; }),
          end < keys ? end : whole.end};
}

}  // namespace walahead
