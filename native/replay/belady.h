// The fewest misses that a memory of a given size can have, worked out in one pass.
//
// Belady's rule evicts the page that is needed last, and so must know the future. Looking back
// gives the same count. Each need of a page asks whether it could have been kept since its last
// use. That takes one frame for all of the stretch between, and stretches are met in the order in
// which they end, so the best choice is the frame that was let go last before the stretch began.
//
//   time     1  2  3  4  5  6        Of two frames, one holds the page in use. The other keeps A
//   in use   A  B  A  C  B  A        during 2, and B during 3 and 4. So it cannot keep A during 4
//   kept        A  B  B              and 5, and time 6 is a miss.
//
// A page that is overwritten whole need not be kept until then, so such a use only begins a
// stretch.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "walahead/base/flat_map.h"
#include "walahead/storage/page_set.h"

namespace walahead {

class Belady {
 public:
  // Some 130 MB of last uses.
  static constexpr uint64_t kTrackedPages = uint64_t{1} << 22;

  // Once it has met `max_tracked` pages, it forgets their past and credits the memory with having
  // kept whichever are needed next. The count may then be too low, but never too high.
  Belady(uint64_t frames, uint64_t max_tracked) : frames_(frames), max_tracked_(max_tracked) {}

  // The page's contents are needed. Unless it `is_old`, it began as zeros, which take no read.
  void Need(PageId page, bool is_old);
  // The page gets new contents, whatever it held.
  void Overwrite(PageId page);
  // The page is zeros again.
  void Forget(PageId page) { last_use_.Erase(page); }

  uint64_t misses() const { return misses_; }
  // The pages whose first use is a miss, however large the memory.
  const PageSet& first_misses() const { return first_misses_; }

 private:
  using Time = uint32_t;

  // A bit for each moment, and above those a bit for each word that is not 0.
  class Moments {
   public:
    static constexpr size_t kLevels = 5;
    static constexpr Time kEnd = Time{1} << (6 * kLevels);

    void Insert(Time moment);
    // Removes the latest that is not after `limit`. False if there is none.
    bool TakeLatest(Time limit);

   private:
    std::array<std::vector<uint64_t>, kLevels> levels_;
  };

  // Returns when the page was used before, or 0.
  Time Use(PageId page);
  bool KeepSince(Time last_use);

  const uint64_t frames_;
  const uint64_t max_tracked_;
  Time now_ = 0;
  FlatMap<PageId, Time> last_use_;
  // The frames that have kept a page, each by the last moment at which it did.
  Moments let_go_;
  uint64_t frames_used_ = 0;
  // How many forgotten pages may still be in the memory.
  uint64_t credit_ = 0;
  PageSet used_;
  PageSet first_misses_;
  uint64_t misses_ = 0;
};

}  // namespace walahead
