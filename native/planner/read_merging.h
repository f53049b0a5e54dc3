// From the pages that are wanted to the cheapest set of reads that covers them.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "planner/disk_estimator.h"
#include "walahead/storage/storage.h"

namespace walahead {

struct WantedPage {
  PageId page;
  // Lower is needed sooner.
  uint64_t turn = 0;
  // Whether one read may span this page and the wanted page before it. The kernel would split a
  // read at a cached page between them, so bridging that gap would save nothing.
  bool joinable = true;
};

struct MergedRead {
  Extent extent;
  // Which of the wanted pages it covers, and the soonest of their turns.
  uint32_t first = 0;
  uint32_t count = 0;
  uint64_t turn = 0;
};

struct MergeLimits {
  // Unknown at first. No gap is then bridged.
  std::optional<DiskRates> rates;
  uint32_t request_blocks;
  // How many unwanted blocks may be read in all.
  uint64_t spare_blocks;
  uint64_t block_size = kBlockSize;
};

// `wanted` is sorted by page. Bridges gaps up to the one width at which the disk gets through all
// of it soonest. The reads are to be taken from the back: by turn, as far as that keeps the
// disk at both of its limits.
std::vector<MergedRead> MergeReads(std::span<const WantedPage> wanted, const MergeLimits& limits);

}  // namespace walahead
