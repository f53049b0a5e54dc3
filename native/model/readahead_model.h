// What Linux reads when a process asks for one block of a file.
//
// A miss that looks sequential opens a window, and one page in the window is marked. Reading a
// marked page opens the next window, larger, before it is needed:
//
//   asked for   0       1           2               6
//   read        [ 0 *1 ][ *2 3 4 5 ][ *6 7 ... 13 ][ *14 15 ... 29 ]
//
// Only a miss or a mark sets this off. A page that posix_fadvise brought is neither, which is how
// a prefetch of every block keeps all reads at 8 kB.
#pragma once

#include <algorithm>
#include <optional>

#include "model/cache_model.h"

namespace walahead {

// The state of one open file, which is 1 GB of a fork.
class ReadaheadModel {
 public:
  // Those of its blocks that are not cached get read.
  struct Window {
    BlockNumber first = 0;
    uint32_t count = 0;
    BlockNumber mark = kInvalidBlock;
  };

  // `limit` is the device's readahead, in blocks.
  Window OnMiss(PageId page, const CacheModel& cache, uint32_t limit) {
    const uint32_t offset = page.block % kBlocksPerFile;
    if (limit < 2) return {page.block, 1};
    if (offset == 0 || page.block == next_) {
      const uint32_t count = limit >= 32 ? 4 : limit >= 4 ? 2 : limit;
      return window_ = {page.block, count, page.block + 1};
    }
    // A run of cached pages just before the miss is taken for the trail of a sequential reader,
    // all the more if it goes back to the start of the file.
    uint32_t trail = 0;
    while (trail < std::min(limit, offset) &&
           cache.Find({page.file, page.block - trail - 1}) != nullptr) {
      ++trail;
    }
    if (trail < 2) return {page.block, 1};
    const uint32_t count = std::min((trail == offset ? trail * 2 : trail) + 1, limit);
    return window_ = {page.block, count, page.block + count - 1};
  }

  std::optional<Window> OnMark(PageId page, const CacheModel& cache, uint32_t limit) {
    if (page.block == window_.mark)
      return Open(window_.first + window_.count, window_.count, limit);
    // The mark is from an earlier window, as when streams interleave: go on where that one ended.
    for (uint32_t ahead = 1; ahead <= limit; ++ahead) {
      if (cache.Find({page.file, page.block + ahead}) == nullptr)
        return Open(page.block + ahead, ahead + 1, limit);
    }
    return std::nullopt;
  }

  // Follows every read, cached or not.
  void Note(BlockNumber block) { next_ = block + 1; }

 private:
  Window Open(BlockNumber first, uint32_t previous_count, uint32_t limit) {
    const uint32_t growth = previous_count * 16 < limit ? 4 : 2;
    return window_ = {first, std::min(previous_count * growth, limit), first};
  }

  Window window_;
  BlockNumber next_ = kInvalidBlock;
};

}  // namespace walahead
