// Finds how far replay has got within a segment, when the server will tell no more than that.
//
// One segment can need a hundred thousand pages, and a small window holds a few thousand. So here
// and there in the window a few pages are left on disk. When they turn up in the cache, the server
// has read them itself, and has got that far.
#pragma once

#include <array>
#include <deque>
#include <optional>
#include <span>

#include "planner/cache_view.h"
#include "planner/horizon.h"

namespace walahead {

class Tripwires {
 public:
  Tripwires(Horizon& horizon, CacheView& cache) : horizon_(horizon), cache_(cache) {}

  // Takes its pages from `wanted`, for a window that ends at `end_turn`.
  void Lay(std::span<const WantedPage> wanted, uint64_t end_turn);

  // The furthest turn that replay has been seen to reach since the last call.
  std::optional<uint64_t> Check();

  bool empty() const { return wires_.empty(); }

 private:
  // Two of three must turn up. One alone may have come with the kernel's readahead or a query, and
  // one may never be read, if the server still has it in a buffer.
  using Wire = std::array<uint64_t, 3>;

  void DropStale();

  Horizon& horizon_;
  CacheView& cache_;
  std::deque<Wire> wires_;
};

}  // namespace walahead
