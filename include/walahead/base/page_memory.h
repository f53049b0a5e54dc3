// Memory for data pages: zeroed, aligned for direct I/O, and claimed only as it is touched.
#pragma once

#include <sys/mman.h>

#include <algorithm>
#include <cstddef>

#include "walahead/base/error.h"
#include "walahead/base/types.h"

namespace walahead {

class PageMemory {
 public:
  explicit PageMemory(size_t pages, size_t page_bytes = kBlockSize)
      : page_bytes_(page_bytes), bytes_(pages * page_bytes) {
    void* start = mmap(nullptr, bytes_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) throw SystemError("allocate", FormatBytes(bytes_));
    start_ = static_cast<std::byte*>(start);
  }

  PageMemory(const PageMemory&) = delete;
  PageMemory& operator=(const PageMemory&) = delete;
  ~PageMemory() { munmap(start_, bytes_); }

  std::byte* page(size_t index) const { return start_ + index * page_bytes_; }

  // Has all but the start backed by huge pages, which are far cheaper to fault in. A user of only
  // a few pages still pays for no more than those.
  void PreferHugePages() {
    constexpr size_t kSmallBytes = size_t{2} << 20;
    if (bytes_ > kSmallBytes) madvise(start_ + kSmallBytes, bytes_ - kSmallBytes, MADV_HUGEPAGE);
  }

  // Takes the page faults of the first `pages` now, so that a timed run does not. Zeroes them.
  void Claim(size_t pages) {
    const size_t bytes = std::min(pages * page_bytes_, bytes_);
    madvise(start_, bytes, MADV_HUGEPAGE);
    std::fill_n(start_, bytes, std::byte{0});
  }

 private:
  size_t page_bytes_;
  size_t bytes_;
  std::byte* start_;
};

}  // namespace walahead
