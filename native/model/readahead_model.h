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
//
// Where the file system has large folios, the mark is on a folio, which soon is as large as the
// window. A reader that skips blocks on its way up then cannot step over the mark, and keeps its
// readahead. Without them it loses it again and again, and makes several times the requests.
#pragma once

#include <algorithm>
#include <bit>
#include <optional>

#include "model/cache_model.h"

namespace walahead {

struct ReadaheadRules {
  // The device's readahead, in blocks.
  uint32_t limit;
  bool large_folios;
};

// The state of one open file, which is 1 GB of a fork.
class ReadaheadModel {
 public:
  // Those of its blocks that are not cached get read.
  struct Window {
    BlockNumber first = 0;
    uint32_t count = 0;
    BlockNumber mark = kInvalidBlock;
    // Of the folio that begins at `mark`: a power of two that divides it.
    uint32_t mark_blocks = 1;
  };

  Window OnMiss(PageId page, const CacheModel& cache, ReadaheadRules rules) {
    const uint32_t offset = page.block % kBlocksPerFile;
    const uint32_t limit = rules.limit;
    if (limit < 2) return {page.block, 1};
    if (offset == 0 || page.block == next_) {
      const uint32_t count = limit >= 32 ? 4 : limit >= 4 ? 2 : limit;
      return Restart({page.block, count, page.block + 1});
    }
    // A run of cached pages just before the miss is taken for the trail of a sequential reader,
    // all the more if it goes back to the start of the file.
    uint32_t trail = 0;
    while (trail < std::min(limit, offset) && cache.Holds({page.file, page.block - trail - 1}))
      ++trail;
    if (trail < 2) return {page.block, 1};
    const uint32_t count = std::min((trail == offset ? trail * 2 : trail) + 1, limit);
    return Restart({page.block, count, page.block + count - 1});
  }

  // `page` is the first of the marked folio.
  std::optional<Window> OnMark(PageId page, const CacheModel& cache, ReadaheadRules rules) {
    if (page.block == window_.mark)
      return Open(window_.first + window_.count, window_.count, rules);
    // The mark is from an earlier window, as when streams interleave: go on where that one ended.
    for (uint32_t ahead = 1; ahead <= rules.limit; ++ahead) {
      if (!cache.Holds({page.file, page.block + ahead}))
        return Open(page.block + ahead, ahead + 1, rules);
    }
    return std::nullopt;
  }

  // Follows every read, cached or not.
  void Note(BlockNumber block) { next_ = block + 1; }

 private:
  // The largest power of two that divides a number above 0.
  static uint32_t AlignmentOf(uint32_t number) { return 1U << std::countr_zero(number); }

  Window Restart(const Window& window) {
    folio_pages_ = 1;
    return window_ = window;
  }

  Window Open(BlockNumber first, uint32_t previous_count, ReadaheadRules rules) {
    const uint32_t growth = previous_count * 16 < rules.limit ? 4 : 2;
    uint32_t count = std::min(previous_count * growth, rules.limit);
    if (!rules.large_folios) return window_ = {first, count, first};

    // Folios grow fourfold with each window, which ends where one of them does.
    const uint32_t folio_blocks = folio_pages_ * 4 / kPagesPerBlock;
    const uint32_t excess = (first + count) % std::min(folio_blocks, AlignmentOf(rules.limit));
    if (excess < count) count -= excess;
    const uint32_t largest = std::min(folio_blocks, std::bit_floor(count));
    folio_pages_ = largest * kPagesPerBlock;
    return window_ = {first, count, first, std::min(largest, AlignmentOf(first | largest))};
  }

  static constexpr uint32_t kPagesPerBlock = 2;

  Window window_;
  // In the kernel's pages of 4 kB.
  uint32_t folio_pages_ = 1;
  BlockNumber next_ = kInvalidBlock;
};

}  // namespace walahead
