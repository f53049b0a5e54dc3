#include "planner/read_merging.h"

#include <algorithm>
#include <limits>

namespace walahead {
namespace {

template <typename Visit>
void Sweep(std::span<const WantedPage> wanted, uint32_t max_gap, uint32_t request_blocks,
           Visit visit) {
  for (uint32_t first = 0, end = 0; first < wanted.size(); first = end) {
    const PageId start = wanted[first].page;
    const uint32_t room = std::min(request_blocks, kBlocksPerFile - start.block % kBlocksPerFile);
    BlockNumber last = start.block;
    uint64_t turn = wanted[first].turn;
    for (end = first + 1; end < wanted.size(); ++end) {
      const WantedPage& next = wanted[end];
      if (!next.joinable || next.page.file != start.file || next.page.block - last > max_gap + 1 ||
          next.page.block - start.block >= room) {
        break;
      }
      last = next.page.block;
      turn = std::min(turn, next.turn);
    }
    visit(MergedRead{{start.file, start.block, last - start.block + 1}, first, end - first, turn});
  }
}

uint32_t CheapestGap(std::span<const WantedPage> wanted, const MergeLimits& limits) {
  uint32_t best_gap = 0;
  double best_seconds = std::numeric_limits<double>::infinity();
  // The cost changes slowly with wide gaps, so those are tried in growing steps.
  for (uint32_t gap = 0;; gap = std::min(gap + 1 + gap / 3, limits.request_blocks)) {
    uint64_t requests = 0;
    uint64_t blocks = 0;
    Sweep(wanted, gap, limits.request_blocks, [&](const MergedRead& read) {
      ++requests;
      blocks += read.extent.count;
    });
    const double seconds = limits.rates.Seconds(static_cast<double>(requests),
                                                static_cast<double>(blocks * kBlockSize));
    // Wider gaps only add bytes, so once bytes are the limit there is nothing more to gain.
    if (seconds > best_seconds || blocks > wanted.size() + limits.spare_blocks) return best_gap;
    if (seconds < best_seconds) best_gap = gap;
    best_seconds = seconds;
    if (gap == limits.request_blocks) return best_gap;
  }
}

}  // namespace

std::vector<MergedRead> MergeReads(std::span<const WantedPage> wanted, const MergeLimits& limits) {
  std::vector<MergedRead> reads;
  Sweep(wanted, CheapestGap(wanted, limits), limits.request_blocks,
        [&](const MergedRead& read) { reads.push_back(read); });
  std::ranges::sort(reads, std::greater<>(), &MergedRead::turn);
  return reads;
}

}  // namespace walahead
