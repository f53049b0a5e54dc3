#include "planner/cache_view.h"

#include <algorithm>

namespace walahead {
namespace {

// One question to the kernel costs about as much as this many more blocks in the question.
constexpr BlockNumber kResidencyGap = 256;

}  // namespace

void CacheView::Ask(Extent extent, std::span<uint8_t> flags) {
  if (!storage_.Resident(extent, flags)) {
    hidden_ = true;
    std::ranges::fill(flags, 0);
  }
  if (pretended_.size() == 0) return;
  for (uint32_t i = 0; i < extent.count; ++i)
    flags[i] |= pretended_.Contains({extent.file, extent.first + i}) ? 1 : 0;
}

bool CacheView::Cached(PageId page) {
  uint8_t cached = 0;
  Ask({page.file, page.block, 1}, {&cached, 1});
  return cached != 0;
}

void CacheView::Calibrate(Extent read, bool& seen_on_device) {
  // A relation may have been dropped or cut short meanwhile.
  if (seen_on_device || storage_.Size(read.file).value_or(0) < read.end()) return;
  seen_on_device = Cached({read.file, read.end() - 1});
  blind_ = !seen_on_device;
}

void CacheView::Pretend(Extent extent) {
  for (BlockNumber block = extent.first; block < extent.end(); ++block)
    pretended_.Insert({extent.file, block});
}

void CacheView::Locate(std::span<WantedPage> pages,
                       const std::function<void(const WantedPage&, Presence)>& visit) {
  std::ranges::sort(pages, {}, &WantedPage::page);
  std::vector<uint8_t> cached;
  std::optional<FileId> file;
  BlockNumber size = 0;
  for (size_t first = 0, end = 0; first < pages.size(); first = end) {
    const PageId start = pages[first].page;
    if (file != start.file) size = storage_.Size(start.file).value_or(0);
    file = start.file;
    end = first + 1;
    if (start.block >= size) {
      visit(pages[first], Presence::kAbsent);
      continue;
    }
    for (; end < pages.size(); ++end) {
      const PageId next = pages[end].page;
      if (next.file != start.file || next.block >= size ||
          next.block - start.block >= kBlocksPerFile ||
          next.block - pages[end - 1].page.block > kResidencyGap) {
        break;
      }
    }
    cached.resize(pages[end - 1].page.block - start.block + 1);
    Ask({start.file, start.block, static_cast<uint32_t>(cached.size())}, cached);
    auto previous = cached.begin();
    for (WantedPage& page : pages.subspan(first, end - first)) {
      const auto own = cached.begin() + (page.page.block - start.block);
      page.joinable = &page != &pages[first] && std::find(previous, own, 1) == own;
      previous = own;
      visit(page, *own != 0 ? Presence::kCached : Presence::kOnDisk);
    }
  }
}

}  // namespace walahead
