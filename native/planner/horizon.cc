#include "planner/horizon.h"

#include <algorithm>

namespace walahead {
namespace {

// One question to the kernel costs about as much as this many more blocks in the question.
constexpr BlockNumber kResidencyGap = 256;

// Finds a loss of 5% nineteen times in twenty.
constexpr uint64_t kEvictionSample = 64;

}  // namespace

void Horizon::Advance(Lsn position) {
  for (; !needs_.empty() && needs_.front().lsn < position; needs_.pop_front(), ++first_turn_) {
    bridged_blocks_ -= needs_.front().bridged;
  }
}

std::vector<WantedPage> Horizon::Collect(State state, uint64_t end, uint64_t stride) const {
  std::vector<WantedPage> pages;
  for (uint64_t turn = first_turn_; turn < end; turn += stride) {
    if ((*this)[turn].state == state) pages.push_back({(*this)[turn].page, turn});
  }
  std::ranges::sort(pages, {}, &WantedPage::page);
  return pages;
}

// Calls visit(page, presence) in order, and sets `joinable`. Where the kernel will not tell,
// nothing is cached.
template <typename Visit>
void Horizon::Locate(std::span<WantedPage> pages, Visit visit) {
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
    if (!storage_.Resident({start.file, start.block, static_cast<uint32_t>(cached.size())},
                           cached)) {
      residency_known_ = false;
      std::ranges::fill(cached, 0);
    }
    auto previous = cached.begin();
    for (WantedPage& page : pages.subspan(first, end - first)) {
      const auto own = cached.begin() + (page.page.block - start.block);
      page.joinable = &page != &pages[first] && std::find(previous, own, 1) == own;
      previous = own;
      visit(page, *own != 0 ? Presence::kCached : Presence::kOnDisk);
    }
  }
}

std::vector<WantedPage> Horizon::Wanted(uint64_t end) {
  std::vector<WantedPage> pages = Collect(State::kWanted, end);
  std::vector<WantedPage> on_disk;
  Locate(pages, [&](const WantedPage& page, Presence presence) {
    if (presence == Presence::kOnDisk) return on_disk.push_back(page);
    Need& need = (*this)[page.turn];
    need.state = presence == Presence::kCached ? State::kWarm : State::kAbsent;
    if (!need.evicted)
      counters_.Count(presence == Presence::kCached ? Outcome::kHit : Outcome::kSkipNew);
  });
  return on_disk;
}

void Horizon::Requested(std::span<const WantedPage> pages, uint32_t blocks) {
  uint64_t last = 0;
  for (const WantedPage& page : pages) {
    last = std::max(last, page.turn);
    if (page.turn < first_turn_) continue;
    (*this)[page.turn].state = State::kRequested;
    counters_.Count(Outcome::kPrefetch);
  }
  const uint32_t bridged = blocks - std::min<uint32_t>(blocks, pages.size());
  (*this)[last].bridged += bridged;
  bridged_blocks_ += bridged;
}

double Horizon::FindEvictions() {
  std::vector<WantedPage> sample = Collect(State::kWarm, end_turn(), size() / kEvictionSample + 1);
  bool suspect = false;
  Locate(sample,
         [&](const WantedPage&, Presence presence) { suspect |= presence == Presence::kOnDisk; });
  if (!suspect || !residency_known_) return 0;

  std::vector<WantedPage> warm = Collect(State::kWarm, end_turn());
  const uint64_t before = evicted_blocks_;
  Locate(warm, [&](const WantedPage& page, Presence presence) {
    if (presence != Presence::kOnDisk) return;
    Need& need = (*this)[page.turn];
    need.state = State::kWanted;
    need.evicted = true;
    ++evicted_blocks_;
  });
  return static_cast<double>(evicted_blocks_ - before) / static_cast<double>(warm.size());
}

}  // namespace walahead
