#include "planner/read_merging.h"

#include <algorithm>
#include <limits>

namespace walahead {
namespace {

// Bytes are never quite free: they take memory and the processor, and bandwidth that others could
// use.
constexpr double kByteSurcharge = 0.15;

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
    const auto bytes = static_cast<double>(blocks * limits.block_size);
    const double seconds = limits.rates->Seconds(static_cast<double>(requests), bytes) +
                           kByteSurcharge * limits.rates->Seconds(0, bytes);
    // Wider gaps only add bytes, so once bytes are the limit there is nothing more to gain.
    if (seconds > best_seconds || blocks > wanted.size() + limits.spare_blocks) return best_gap;
    if (seconds < best_seconds) best_gap = gap;
    best_seconds = seconds;
    if (gap == limits.request_blocks) return best_gap;
  }
}

// A page that is read alone would split the large read that a later plan may want around it. So
// all the reads that one request could cover get the turn of the soonest.
void KeepNeighboursTogether(std::span<MergedRead> reads, uint32_t request_blocks) {
  for (size_t first = 0, end = 0; first < reads.size(); first = end) {
    const Extent start = reads[first].extent;
    uint64_t turn = reads[first].turn;
    for (end = first + 1; end < reads.size() && reads[end].extent.file == start.file &&
                          reads[end].extent.end() - start.first <= request_blocks;
         ++end) {
      turn = std::min(turn, reads[end].turn);
    }
    for (MergedRead& read : reads.subspan(first, end - first)) read.turn = turn;
  }
}

// A large read holds more pages, so its soonest need is likely to be sooner. In order of need the
// disk would run out of bytes at first, with requests to spare, and later the other way round. So
// whichever is to spare goes to the next reads that need mostly that.
std::vector<MergedRead> Balance(const std::vector<MergedRead>& by_turn, const MergeLimits& limits) {
  const DiskRates& rates = *limits.rates;
  const auto surplus = [&](const MergedRead& read) {
    return rates.Seconds(0, static_cast<double>(read.extent.count * limits.block_size)) -
           rates.Seconds(1, 0);
  };
  std::vector<MergedRead> large;
  std::vector<MergedRead> small;
  for (const MergedRead& read : by_turn) (surplus(read) > 0 ? large : small).push_back(read);
  std::vector<MergedRead> reads;
  reads.reserve(by_turn.size());
  for (double lead = 0; !large.empty() || !small.empty();) {
    const bool takes_large =
        small.empty() ||
        (!large.empty() && (lead == 0 ? large.back().turn < small.back().turn : lead < 0));
    std::vector<MergedRead>& from = takes_large ? large : small;
    lead += surplus(from.back());
    reads.push_back(from.back());
    from.pop_back();
  }
  std::ranges::reverse(reads);
  return reads;
}

}  // namespace

std::vector<MergedRead> MergeReads(std::span<const WantedPage> wanted, const MergeLimits& limits) {
  std::vector<MergedRead> reads;
  Sweep(wanted, limits.rates ? CheapestGap(wanted, limits) : 0, limits.request_blocks,
        [&](const MergedRead& read) { reads.push_back(read); });
  if (!limits.rates) KeepNeighboursTogether(reads, limits.request_blocks);
  std::ranges::sort(reads, std::greater<>(), &MergedRead::turn);
  return limits.rates ? Balance(reads, limits) : reads;
}

}  // namespace walahead
