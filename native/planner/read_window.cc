#include "planner/read_window.h"

#include <algorithm>
#include <utility>

namespace walahead {
namespace {

using State = Miss::State;

// A full window is filled again only from here, since pages that come a few at a time do not merge.
constexpr double kRefillWindowBelow = 0.6;

// However far off they are, this many pages are wanted, so that tripwires can be laid.
constexpr uint64_t kFewestBlocks = 64;

// Finds a loss of 5% nineteen times in twenty.
constexpr uint64_t kLossSample = 64;

bool IsOpen(State state) {
  return state == State::kWanted || state == State::kRequested || state == State::kTripwire;
}

uint64_t BlocksOf(const Miss& miss) {
  return miss.bridged + (IsOpen(miss.state) || miss.state == State::kWarm ? 1 : 0);
}

}  // namespace

bool ReadWindow::Within(const Limits& limits, double share) const {
  const auto below = [share](uint64_t amount, uint64_t limit) {
    return static_cast<double>(amount) < static_cast<double>(limit) * share;
  };
  return below(blocks_, limits.blocks) &&
         (blocks_ < kFewestBlocks || below(end_turn() - horizon_.first_turn(), limits.turns));
}

void ReadWindow::SetState(Miss& miss, State state) {
  blocks_ -= BlocksOf(miss);
  miss.state = state;
  blocks_ += BlocksOf(miss);
}

void ReadWindow::Want(uint64_t turn) {
  SetState(horizon_[turn], State::kWanted);
  open_.push_back(turn);
  ++fresh_;
}

void ReadWindow::Widen(const Limits& limits, bool server_prefetches) {
  if (server_prefetches && !server_prefetches_) {
    end_turn_ = 0;
    full_ = false;
  }
  server_prefetches_ = server_prefetches;
  end_turn_ = end_turn();
  if (full_ && end_turn_ < horizon_.end_turn() && !Within(limits, kRefillWindowBelow)) return;
  for (; end_turn_ < horizon_.end_turn() && Within(limits, 1); ++end_turn_) {
    Miss& miss = horizon_[end_turn_];
    if (miss.state != State::kIdle ||
        !(miss.reads || (server_prefetches && miss.prefetched_in_vain)))
      continue;
    if (!horizon_.AwaitsWrite(end_turn_)) {
      Want(end_turn_);
    } else if (miss.reads) {
      miss.state = State::kToBeWritten;
      miss.counted = true;
      horizon_.counters.Count(Outcome::kSkipRep);
    }
  }
  full_ = end_turn_ < horizon_.end_turn();
}

void ReadWindow::Narrow(const Limits& limits) {
  for (; end_turn_ > horizon_.first_turn() && !Within(limits, 1); --end_turn_, full_ = true) {
    Miss& miss = horizon_[end_turn_ - 1];
    blocks_ -= std::exchange(miss.bridged, 0);
    if (miss.state != State::kToBeWritten) SetState(miss, State::kIdle);
  }
}

void ReadWindow::Pass(const Miss& miss) { blocks_ -= BlocksOf(miss); }

void ReadWindow::Count(Miss& miss, Presence presence) {
  if (miss.counted) return;
  miss.counted = true;
  if (!miss.reads) {
    wasted_prefetches_ += presence == Presence::kOnDisk ? 1 : 0;
  } else if (presence == Presence::kAbsent) {
    horizon_.counters.Count(Outcome::kSkipNew);
  } else if (presence == Presence::kCached) {
    horizon_.counters.Count(miss.repeats ? Outcome::kSkipRep : Outcome::kHit);
  } else if (miss.repeats && cache_.known()) {
    ++reread_blocks_;
  }
}

std::vector<WantedPage> ReadWindow::Wanted() {
  std::erase_if(open_, [this](uint64_t turn) {
    return turn < horizon_.first_turn() || !IsOpen(horizon_[turn].state);
  });
  std::ranges::sort(open_);
  open_.erase(std::ranges::unique(open_).begin(), open_.end());
  fresh_ = 0;

  std::vector<WantedPage> pages;
  pages.reserve(open_.size());
  for (const uint64_t turn : open_) pages.push_back({horizon_[turn].page, turn});
  std::vector<WantedPage> listed;
  cache_.Locate(pages, [&](const WantedPage& page, Presence presence) {
    Miss& miss = horizon_[page.turn];
    if (miss.state == State::kWanted) {
      Count(miss, presence);
      absent_blocks_ += presence == Presence::kAbsent ? 1 : 0;
      if (presence != Presence::kOnDisk)
        return SetState(miss, presence == Presence::kCached ? State::kCached : State::kIdle);
    }
    listed.push_back(page);
  });
  return listed;
}

void ReadWindow::Requested(std::span<const WantedPage> pages, uint32_t kept_gaps) {
  uint64_t last = 0;
  for (const WantedPage& page : pages) {
    last = std::max(last, page.turn);
    if (!horizon_.Holds(page.turn, State::kWanted)) continue;
    horizon_[page.turn].state = State::kRequested;
    if (horizon_[page.turn].reads) horizon_.counters.Count(Outcome::kPrefetch);
  }
  horizon_[last].bridged += kept_gaps;
  blocks_ += kept_gaps;
}

std::vector<WantedPage> ReadWindow::ExpectedInCache(uint64_t stride) const {
  std::vector<WantedPage> pages;
  for (uint64_t turn = horizon_.first_turn(); turn < end_turn(); turn += stride) {
    const Miss& miss = horizon_[turn];
    const bool expected = miss.state == State::kWarm || miss.state == State::kCached ||
                          (miss.state == State::kToBeWritten && !horizon_.AwaitsWrite(turn));
    if (expected && miss.reads) pages.push_back({miss.page, turn});
  }
  return pages;
}

double ReadWindow::FindLosses() {
  if (!cache_.known()) return 0;
  std::vector<WantedPage> pages =
      ExpectedInCache((end_turn() - horizon_.first_turn()) / kLossSample + 1);
  bool suspect = false;
  cache_.Locate(pages, [&](const WantedPage&, Presence presence) {
    suspect |= presence == Presence::kOnDisk;
  });
  if (!suspect || !cache_.known()) return 0;

  pages = ExpectedInCache(1);
  uint64_t ours = 0;
  uint64_t ours_lost = 0;
  cache_.Locate(pages, [&](const WantedPage& page, Presence presence) {
    const Miss& miss = horizon_[page.turn];
    ours += miss.state == State::kWarm ? 1 : 0;
    if (presence != Presence::kOnDisk) return;
    ours_lost += miss.state == State::kWarm ? 1 : 0;
    reread_blocks_ += miss.repeats ? 1 : 0;
    Want(page.turn);
  });
  evicted_blocks_ += ours_lost;
  return ours_lost == 0 ? 0 : static_cast<double>(ours_lost) / static_cast<double>(ours);
}

}  // namespace walahead
