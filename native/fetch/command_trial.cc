#include "fetch/command_trial.h"

#include <algorithm>
#include <utility>

namespace walahead {
namespace {

// An outage that ends at just the wrong moment gives one sign, or one miss.
constexpr unsigned kSignsOfUsingUp = 2;
constexpr unsigned kMissesAtFirst = 2;
// An archive that merely fails now and then should not reach this.
constexpr unsigned kMissesLater = 8;
// A private folder that has worked is blamed only after this many failures: its disk may be full.
constexpr unsigned kFailuresBeforeMoving = 3;
// The first segment twice, and two more.
constexpr size_t kRunsToCompare = 4;
constexpr double kNearlyOneSegment = 0.98;

}  // namespace

bool CommandTrial::Covers(FetchOutcome::Origin origin) {
  // A tool with a queue moves each file out of that, and can fetch it again.
  if (!repeatable_ || has_own_queue_) tried_origin_ = std::max(tried_origin_, origin);
  has_other_way_ |= origin > tried_origin_;
  return origin <= tried_origin_;
}

void CommandTrial::Delivered(const std::string& name, RunPlace place) {
  repeatable_ |= name == latest_;
  latest_ = name;
  failures_ = 0;
  Worked(place);
}

void CommandTrial::Worked(RunPlace place) {
  if (place == RunPlace::kCaller) return;
  place_ = place;
  turn_ = 0;
  if (place != RunPlace::kPrivate) return;
  private_has_worked_ = true;
  misses_ = 0;
}

std::vector<CommandTrial::Control> CommandTrial::Choices(const std::string& wanted) const {
  std::vector<Control> choices;
  for (const std::string& name : has_delivered() ? std::vector{latest_} : guesses_) {
    if (name == wanted && !has_delivered()) continue;
    if (has_beside_ && prefetches_itself_) return {{name, RunPlace::kBeside}};
    choices.push_back({name, place_});
    if (has_beside_ && (!private_has_worked_ || turn_ >= kFailuresBeforeMoving))
      choices.push_back(
          {name, place_ == RunPlace::kPrivate ? RunPlace::kBeside : RunPlace::kPrivate});
  }
  return choices;
}

std::optional<CommandTrial::Control> CommandTrial::ChooseControl(const std::string& wanted) const {
  const std::vector<Control> choices = Choices(wanted);
  return choices.empty() ? std::nullopt : std::optional(choices[turn_ % choices.size()]);
}

bool CommandTrial::ControlFailed(const std::string& wanted) {
  ++failures_;
  return ++turn_ % std::max<size_t>(Choices(wanted).size(), 1) != 0;
}

// A temporary file doubles what every run writes. A queue is filled by some runs, for the others.
void CommandTrial::Wrote(double segments) {
  if (written_.size() == kRunsToCompare) return;
  written_.push_back(segments);
  const auto [least, most] = std::ranges::minmax(written_);
  has_own_queue_ |= most >= 2 && most - least >= kNearlyOneSegment;
}

bool CommandTrial::may_have_own_queue() const {
  return has_own_queue_ ||
         (!written_.empty() && written_.size() < kRunsToCompare && std::ranges::max(written_) >= 2);
}

bool CommandTrial::uses_up() const { return !repeatable_ && signs_of_using_up_ >= kSignsOfUsingUp; }

std::optional<std::string> CommandTrial::WhyPassThrough() const {
  if (uses_up()) return "the command gives each file only once";
  if (has_other_way_) return "the command gets some files in another way, which may use them up";
  if (prefetches_itself_) return "the command fetches ahead by itself";
  if (misses_ >= (private_has_worked_ ? kMissesLater : kMissesAtFirst))
    return "the command works only when it is run for the server";
  return std::nullopt;
}

}  // namespace walahead
