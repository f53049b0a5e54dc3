// A server that restores from a simulated archive: by itself, or through a Supply.
#pragma once

#include <algorithm>
#include <vector>

#include "simulated_archive.h"

namespace walahead::test {

struct ServerSpec {
  bool is_standby = false;
  double replay_seconds = 0.05;
  // Its own pg_wal has the segments up to this one.
  uint32_t own_until = 0;
  uint32_t target = 0;
  // It stands still after this one, while the archive is changed from `changed_from` on.
  uint32_t pause_after = 0;
  uint32_t changed_from = 0;
  bool change_removes = false;
  unsigned jobs = 32;
  size_t room = 64;
  // In fetches.
  unsigned memory = 1000;
  double max_wait_seconds = 600;
};

// What became of one recovery.
struct Recovered {
  enum class End { kOpened, kStopped, kStoppedAtGap, kStuck };

  End end = End::kStuck;
  // The last segment that was replayed.
  uint32_t last = 0;
  bool knew_history = false;
  double seconds = 0;
  // "own 7", "ahead 8" and so on, in the order in which they began.
  std::vector<std::string> runs;
  std::vector<std::string> log;
  // Promises that were broken on the way.
  std::vector<std::string> faults;
};

class SimulatedRecovery {
 public:
  SimulatedRecovery(const ArchiveSpec& archive, const ServerSpec& server, uint64_t seed,
                    bool through_supply)
      : archive_spec_(archive), spec_(server), archive_(archive, seed) {
    for (uint32_t segment = kFirstSegment; segment <= spec_.own_until; ++segment)
      own_.insert(NameOf(segment));
    if (!through_supply) return;
    supply_.emplace(
        Supply::Config{.role = spec_.is_standby ? Supply::Role::kStandby : Supply::Role::kRestore,
                       .max_jobs = spec_.jobs,
                       .cores = 2,
                       .max_wait_seconds = spec_.max_wait_seconds,
                       .has_target = spec_.target != 0});
    supply_->SetRoom({.segments = spec_.room, .memory_bytes = uint64_t{spec_.memory} << 20});
  }

  // A standby is promoted when it first finds a segment absent.
  Recovered Run() {
    result_.knew_history = Ask(kHistory);
    const std::string unused = result_.knew_history ? "00000003.history" : kHistory;
    if (result_.knew_history) Ask(unused);
    for (uint32_t segment = kFirstSegment; !stopped_ && !HasTarget(); ++segment) {
      // It first reads its checkpoint, and it asks twice before it gives up.
      if (segment == kFirstSegment) Ask(NameOf(segment));
      if (!Ask(NameOf(segment)) && !Ask(NameOf(segment))) break;
      result_.last = segment;
      if (is_cut_short_) break;
      Pass(spec_.replay_seconds, false);
      if (segment != spec_.pause_after) continue;
      Pass(1, true);
      archive_.Change(spec_.changed_from, spec_.change_removes);
      Pass(1, true);
    }
    // The new timeline must be one that the archive does not have.
    Ask(unused);
    if (!stopped_) result_.end = Recovered::End::kOpened;
    result_.seconds = now_;
    Close();
    return result_;
  }

 private:
  using Kind = SupplyAction::Kind;

  struct Running {
    std::string name;
    RunPlace place;
    double ends_at;
    SimulatedArchive::Result result;
  };

  static constexpr double kTickSeconds = 0.1;
  static constexpr double kLongestSeconds = 5000;

  bool HasTarget() const { return spec_.target != 0 && result_.last >= spec_.target; }
  bool UsesUp() const {
    return archive_spec_.uses_up || archive_spec_.moves_from <= archive_spec_.last;
  }
  void Fault(const std::string& what) { result_.faults.push_back(what); }

  // Whether the server then has the file.
  bool Ask(const std::string& name) {
    if (stopped_) return false;
    asked_ = name;
    answered_ = delivered_ = false;
    if (!supply_) {
      const auto result = archive_.Fetch(name, RunPlace::kCaller, 1, now_);
      now_ += result.outcome.seconds;
      own_run_ = result;
      AcceptOwnRun();
    } else {
      const uint32_t number = NumberOf(name);
      std::vector<std::string> guesses{NameOf(kFirstSegment)};
      if (spec_.own_until > 0) guesses.push_back(NameOf(spec_.own_until + 1));
      supply_->Ask({name, [number](size_t distance) { return NameOf(number + distance); }, SIZE_MAX,
                    own_.contains(name), guesses},
                   now_);
      for (Decide(); !answered_ && !stopped_; Decide()) {
        Advance(now_ + kTickSeconds);
        stopped_ = now_ > kLongestSeconds;
      }
    }
    if (delivered_) own_.insert(name);
    return !stopped_ && own_.contains(name);
  }

  void AcceptOwnRun() {
    delivered_ = own_run_.outcome.delivered();
    is_cut_short_ = delivered_ && (own_run_.outcome.kind != FetchOutcome::Kind::kWhole ||
                                   !own_run_.copy.has_tail);
  }

  void Pass(double seconds, bool stands_still) {
    for (const double until = now_ + seconds; supply_ && now_ < until; Decide()) {
      if (stands_still) supply_->StoodStill();
      Advance(std::min(until, now_ + kTickSeconds));
    }
    if (!supply_) now_ += seconds;
  }

  // To that time, or to the end of a run if that comes first.
  void Advance(double until) {
    const auto next = std::ranges::min_element(
        running_, {}, [](const auto& each) { return each.second.ends_at; });
    if (next == running_.end() || next->second.ends_at > until) return void(now_ = until);
    now_ = std::max(now_, next->second.ends_at);
    finished_ = next->second;
    const RunId id = next->first;
    running_.erase(next);
    FetchOutcome& outcome = finished_.result.outcome;
    const uint32_t number = NumberOf(finished_.name);
    outcome.has_target = outcome.delivered() && spec_.target != 0 && number == spec_.target;
    if (finished_.place == RunPlace::kCaller) own_run_ = finished_.result;
    if (outcome.delivered() && number != 0 && ++deliveries_[finished_.name] > 1)
      has_repeated_ = true;
    supply_->Finished(id, outcome, now_);
  }

  void Decide() {
    for (auto actions = supply_->Step(now_); !actions.empty(); actions = supply_->Step(now_)) {
      for (const SupplyAction& action : actions) Perform(action);
    }
  }

  void Start(const SupplyAction& action) {
    const uint32_t number = NumberOf(action.name);
    const bool is_own = action.place == RunPlace::kCaller;
    const bool is_ahead = !is_own && number > std::max(NumberOf(asked_), kFirstSegment) &&
                          number != spec_.own_until + 1 && !deliveries_.contains(action.name);
    if (is_ahead && !has_repeated_) Fault("fetched ahead before any file had come twice");
    if (is_ahead && spec_.target != 0 && number > spec_.target &&
        (spool_.contains(NameOf(spec_.target)) || own_.contains(NameOf(spec_.target))) &&
        spec_.own_until < spec_.target) {
      Fault("fetched beyond the target");
    }
    const auto company = static_cast<unsigned>(running_.size() + 1);
    if (company > std::max(1U, std::min(spec_.jobs, spec_.memory))) Fault("ran too many at once");
    result_.runs.push_back(Concat(
        is_own ? "own " : "ours ",
        number == 0 && action.name.size() < SegmentId::kNameLength ? "history" : Concat(number)));
    const auto result = archive_.Fetch(action.name, action.place, company, now_);
    running_[action.run] = {action.name, action.place, now_ + result.outcome.seconds, result};
  }

  void Take(const std::string& name) {
    const Copy copy = spool_.at(name);
    if (!UsesUp() && (!archive_.Has(name) || copy.version != archive_.Now(name, now_).version))
      Fault("handed over " + name + ", which the archive has changed");
    if (!copy.has_tail && NumberOf(name) != spec_.target)
      Fault("handed over " + name + " without its end");
    spool_.erase(name);
    answered_ = delivered_ = true;
    is_cut_short_ = false;
    supply_->Taken(true, now_);
  }

  Supply::Stakes StakesOf(const std::string& name) const {
    using Stakes = Supply::Stakes;
    if (own_.contains(name) && !own_run_.outcome.delivered()) return Stakes::kNone;
    return spec_.is_standby || HasTarget() ? Stakes::kOurFault : Stakes::kEndOfWal;
  }

  void Perform(const SupplyAction& action) {
    switch (action.kind) {
      case Kind::kStart:
        return Start(action);
      case Kind::kEnd:
        running_.at(action.run).ends_at = now_;
        running_.at(action.run).result.outcome = {.kind = FetchOutcome::Kind::kBroken};
        return;
      case Kind::kHold:
        return void(spool_[action.name] = finished_.result.copy);
      case Kind::kPreserve:
        return void(own_.insert(action.name));
      case Kind::kDrop:
        return void(spool_.erase(action.name));
      case Kind::kLog:
        return result_.log.push_back(action.text);
      case Kind::kJoin:
        return supply_->Joined(spool_.at(action.name).has_tail ? Supply::Joint::kSound
                                                               : Supply::Joint::kBroken);
      case Kind::kWeigh:
        return supply_->Weighed(StakesOf(action.name), "", now_);
      case Kind::kTake:
        return Take(action.name);
      case Kind::kAsRun:
        AcceptOwnRun();
        [[fallthrough]];
      case Kind::kAbsent:
        return void(answered_ = true);
      case Kind::kStopAtGap:
      case Kind::kStop:
      case Kind::kStopUsedUp:
        result_.end = action.kind == Kind::kStopAtGap ? Recovered::End::kStoppedAtGap
                                                      : Recovered::End::kStopped;
        result_.log.push_back(action.text);
        return void(stopped_ = true);
    }
  }

  void Close() {
    if (!supply_) return;
    supply_->Close();
    for (Decide(); !running_.empty() && now_ < result_.seconds + 10; Decide())
      Advance(now_ + kTickSeconds);
    if (!spool_.empty()) Fault("left files in the spool");
    for (uint32_t segment = kFirstSegment; UsesUp() && segment <= archive_spec_.last; ++segment) {
      if (!archive_.Has(NameOf(segment)) && !own_.contains(NameOf(segment)))
        Fault("destroyed " + NameOf(segment));
    }
  }

  const ArchiveSpec archive_spec_;
  const ServerSpec spec_;
  SimulatedArchive archive_;
  std::optional<Supply> supply_;
  double now_ = 0;
  Recovered result_;

  std::map<RunId, Running> running_;
  Running finished_{};
  std::map<std::string, Copy> spool_;
  std::map<std::string, unsigned> deliveries_;
  bool has_repeated_ = false;

  // The server's pg_wal, and its present call.
  std::set<std::string> own_;
  std::string asked_;
  SimulatedArchive::Result own_run_;
  bool answered_ = false;
  bool delivered_ = false;
  bool is_cut_short_ = false;
  bool stopped_ = false;
};

inline Recovered Recover(const ArchiveSpec& archive, const ServerSpec& server, uint64_t seed = 1) {
  return SimulatedRecovery(archive, server, seed, true).Run();
}

inline Recovered RecoverPlainly(const ArchiveSpec& archive, const ServerSpec& server,
                                uint64_t seed = 1) {
  return SimulatedRecovery(archive, server, seed, false).Run();
}

}  // namespace walahead::test
