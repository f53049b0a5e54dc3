// Parses B-tree pages. These are pure functions: whatever the bytes are,
// they return or throw an Error, and read nothing outside the page.
#pragma once

#include <optional>
#include <vector>

#include "walahead/index/page.h"

namespace walahead {

// The type of an index's first column, which its file does not record. The value is the width.
enum class KeyType { kOpaque = 0, kInt2 = 2, kInt4 = 4, kInt8 = 8 };

// Nothing for a null, and for every key of type kOpaque.
using Key = std::optional<int64_t>;

// Block 0 is the metapage, so no link leads there.
inline constexpr BlockNumber kNoPage = 0;

struct BtreeItem {
  Key key;
  // On an internal page.
  BlockNumber child = kNoPage;
  // On a leaf: this item's part of BtreePage::tids. A posting list has several, ascending.
  uint16_t first_tid = 0;
  uint16_t tid_count = 0;
  // A scan on the primary has found all of its rows dead.
  bool dead = false;
};

struct BtreePage {
  BlockNumber left = kNoPage;
  BlockNumber right = kNoPage;
  // 0 for a leaf. Unknown on a deleted page.
  uint32_t level = 0;
  bool leaf = false;
  // A page in either state has links, but no items.
  bool deleted = false;
  bool half_dead = false;
  // The bound between this page and its right sibling, if it has one.
  Key high_key;
  // The first item of an internal page has no key.
  std::vector<BtreeItem> items;
  std::vector<Tid> tids;
};

// The page at which a descent starts, or kNoPage if the index has never had a row.
BlockNumber ParseBtreeMetapage(PageBytes page, std::string_view path, bool checksums);

BtreePage ParseBtreePage(PageBytes page, const PageOrigin& origin, KeyType key_type,
                         bool checksums);

}  // namespace walahead
