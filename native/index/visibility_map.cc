#include "walahead/index/visibility_map.h"

#include <algorithm>

#include "cluster/data_directory.h"
#include "index/wait_timer.h"

namespace walahead {

VisibilityMap::VisibilityMap(const std::string& heap_path, bool checksums, Task& task)
    : checksums_(checksums), task_(task) {
  const std::string path = heap_path + "_vm";
  if (!ForkSize(path)) {
    task.Warn(Concat(path,
                     " does not exist, so every row needs a heap fetch. Vacuum the table, or copy "
                     "its visibility map along with it."));
    return;
  }
  const BlockNumber blocks = file_.emplace(path, FileStorageOptions{}).blocks();
  pages_.resize(std::min(blocks, kInvalidBlock / kHeapBlocksPerPage + 1));
}

void VisibilityMap::Read(BlockNumber block) {
  std::vector<std::byte> page(kBlockSize);
  Timed(wait_seconds_, [&] { file_->storage().Read({file_->id(), block}, page.data()); });
  ++pages_read_;
  try {
    VerifyPage(PageBytes(page), {file_->path(), block}, checksums_);
  } catch (const Error& error) {
    task_.Warn(Concat(error.what(), " The heap pages that it covers are fetched."));
    std::ranges::fill(page, std::byte{0});
  }
  pages_[block] = std::move(page);
}

}  // namespace walahead
