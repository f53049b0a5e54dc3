// What the page cache holds of a list of pages, in few questions to the kernel.
#pragma once

#include <functional>
#include <span>

#include "planner/read_merging.h"
#include "walahead/storage/page_set.h"
#include "walahead/storage/storage.h"

namespace walahead {

enum class Presence { kAbsent, kCached, kOnDisk };

class CacheView {
 public:
  explicit CacheView(Storage& storage) : storage_(storage) {}

  // Sorts the pages, sets `joinable`, and visits each. Where the cache cannot be seen, nothing is
  // cached.
  void Locate(std::span<WantedPage> pages,
              const std::function<void(const WantedPage&, Presence)>& visit);

  bool Cached(PageId page);

  // A read has just completed. ZFS, for one, caches elsewhere and says that nothing is resident,
  // which can be told from eviction only at this moment.
  void Calibrate(Extent read, bool& seen_on_device);

  // For a dry run: from now on these blocks count as cached.
  void Pretend(Extent extent);

  bool known() const { return !hidden_ && !blind_; }

 private:
  void Ask(Extent extent, std::span<uint8_t> flags);

  Storage& storage_;
  PageSet pretended_;
  bool hidden_ = false;
  bool blind_ = false;
};

}  // namespace walahead
