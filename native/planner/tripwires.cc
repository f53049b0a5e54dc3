#include "planner/tripwires.h"

#include <algorithm>
#include <vector>

namespace walahead {
namespace {

using State = Miss::State;

// The server waits for the disk at each, so there are only enough to refill a half-empty window.
constexpr uint64_t kWiresInWindow = 4;
constexpr uint64_t kLeastSpacing = 8;

}  // namespace

void Tripwires::DropStale() {
  std::erase_if(wires_, [this](const Wire& wire) {
    return !std::ranges::all_of(
        wire, [this](uint64_t turn) { return horizon_.Holds(turn, State::kTripwire); });
  });
}

void Tripwires::Lay(std::span<const WantedPage> wanted, uint64_t end_turn) {
  DropStale();
  const uint64_t spacing =
      std::max((end_turn - horizon_.first_turn()) / kWiresInWindow, kLeastSpacing);
  uint64_t previous = wires_.empty() ? horizon_.first_turn() : wires_.back().back();
  std::vector<uint64_t> turns;
  for (const WantedPage& page : wanted) {
    if (page.turn > previous && horizon_.Holds(page.turn, State::kWanted) &&
        horizon_[page.turn].reads) {
      turns.push_back(page.turn);
    }
  }
  std::ranges::sort(turns);
  Wire wire;
  for (size_t next = 0; next + wire.size() <= turns.size(); ++next) {
    // The last ones make a wire too, or replay could leave the window unseen.
    const bool is_last = next + wire.size() == turns.size();
    if (turns[next] < previous + (is_last ? spacing / 2 : spacing)) continue;
    std::copy_n(&turns[next], wire.size(), wire.begin());
    for (const uint64_t turn : wire) horizon_[turn].state = State::kTripwire;
    wires_.push_back(wire);
    previous = wire.back() + 1;
  }
}

std::optional<uint64_t> Tripwires::Check() {
  DropStale();
  for (auto wire = wires_.end(); wire != wires_.begin();) {
    --wire;
    const auto is_cached = [this](uint64_t turn) { return cache_.Cached(horizon_[turn].page); };
    if (std::ranges::count_if(*wire, is_cached) < 2) continue;
    const uint64_t reached = wire->front();
    wires_.erase(wires_.begin(), wire + 1);
    return reached;
  }
  return std::nullopt;
}

}  // namespace walahead
