// A B-tree page or metapage, after a byte that picks which, and the key's type.
#include <algorithm>
#include <vector>

#include "fuzzer.h"
#include "walahead/index/btree_page.h"

void walahead::Fuzz(Bytes input) {
  if (input.empty()) return;
  constexpr KeyType kTypes[] = {KeyType::kOpaque, KeyType::kInt2, KeyType::kInt4, KeyType::kInt8};
  const auto choice = static_cast<size_t>(input[0]) % (std::size(kTypes) + 1);
  // On the heap and exactly one page long, so that any stray read is caught.
  std::vector<std::byte> bytes(kBlockSize);
  std::ranges::copy(input.subspan(1, std::min(input.size() - 1, kBlockSize)), bytes.begin());
  const PageBytes page(bytes);
  if (choice == std::size(kTypes)) {
    ParseBtreeMetapage(page, "index", false);
    return;
  }
  const BtreePage parsed = ParseBtreePage(page, {"index", 1}, kTypes[choice], false);
  for (const BtreeItem& item : parsed.items)
    Expect(size_t{item.first_tid} + item.tid_count <= parsed.tids.size());
}
