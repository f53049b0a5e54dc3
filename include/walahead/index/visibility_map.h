// A table's visibility map: the heap pages that an index-only scan need not read.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "walahead/base/task.h"
#include "walahead/index/page.h"
#include "walahead/index/page_file.h"

namespace walahead {

// As on the server, a page of the map that is missing or damaged vouches for nothing. That costs
// heap fetches, and changes no row.
class VisibilityMap {
 public:
  // The map is `heap_path`_vm. `task` gets the warnings.
  VisibilityMap(const std::string& heap_path, bool checksums, Task& task);

  bool AllVisible(BlockNumber heap_block) {
    const BlockNumber block = heap_block / kHeapBlocksPerPage;
    if (block >= pages_.size()) return false;
    if (pages_[block].empty()) Read(block);
    const uint32_t place = heap_block % kHeapBlocksPerPage;
    const std::byte bits = pages_[block][DataPageHeader::kSize + place / 4];
    return ((std::to_integer<unsigned>(bits) >> (place % 4 * 2)) & 1) != 0;
  }

  uint64_t pages_read() const { return pages_read_; }
  double wait_seconds() const { return wait_seconds_; }

 private:
  // Two bits each: all-visible, then all-frozen.
  static constexpr uint32_t kHeapBlocksPerPage = (kBlockSize - DataPageHeader::kSize) * 4;

  void Read(BlockNumber block);

  const bool checksums_;
  Task& task_;
  std::optional<PageFile> file_;
  // Each is empty until it is needed, and then stays: one covers 255 MB of the table.
  std::vector<std::vector<std::byte>> pages_;
  uint64_t pages_read_ = 0;
  double wait_seconds_ = 0;
};

}  // namespace walahead
