// Supply's way from a question to its answer.
#include <algorithm>
#include <utility>

#include "cluster/segment_name.h"
#include "fetch/supply.h"

namespace walahead {
namespace {

// For this long after our last fetch, a failure may be due to a quota that it used up.
constexpr double kDisturbedSeconds = 30;
// A server asks twice for the segment after its last, the second time at once.
constexpr double kSameMomentSeconds = 1;
constexpr unsigned kBadFileRetries = 2;
constexpr size_t kRememberedSegments = 16;

}  // namespace

void Supply::Ask(Request request, double now) {
  const bool is_segment = SegmentId::Parse(request.name).has_value();
  call_ = Call{request.name, is_segment, now, request.has_own_copy};
  if (given_at_) pace_.Replayed(now - *std::exchange(given_at_, std::nullopt));
  trial_.Guess(std::move(request.guesses));
  if (is_segment) {
    const bool is_past_target = !target_segment_.empty() && request.name >= target_segment_;
    window_.MoveTo(request.name, std::move(request.ahead), is_past_target ? 0 : request.reach);
    if (request.name != fresh_guess_) fresh_guess_.clear();
  } else if (config_.role != Role::kReader) {
    // A server wants history files only before and after redo, and at the end of its archive.
    window_.Close();
    AbandonProof();
  }
}

void Supply::HangUp() {
  for (auto& [id, run] : runs_) run.outdated |= run.place == RunPlace::kCaller;
  if (call_ && call_->stage == Call::Stage::kProof) AbandonProof();
  call_.reset();
}

void Supply::Answer(Kind kind, std::string text) {
  actions_.push_back({.kind = kind, .name = call_->name, .text = std::move(text)});
  if (kind >= Kind::kStopAtGap) window_.Close();
  HangUp();
}

bool Supply::IsDisturbed(double now) const {
  return disturbed_at_ && now - *disturbed_at_ < kDisturbedSeconds;
}

void Supply::Serve(double now) {
  using Stage = Call::Stage;
  if (call_->stage == Stage::kSpool) ServeFromSpool(now);
  if (call_ && call_->stage == Stage::kTrial) ServeTrial(now);
  if (call_ && call_->stage == Stage::kConfirm) Confirm(now);
  if (!call_ || call_->stage != Stage::kRun) return;
  // Its first run waits only for the limits. A later one shows what the archive does when left
  // alone.
  const unsigned most = call_->runs == 0 ? Limit() : 1;
  if (runs_.size() >= most || now < call_->not_before) return;
  call_->pending = true;
  Start(call_->name, RunPlace::kCaller, Run::For::kCaller, now);
}

// A server asks twice for its first and last segments, and for the one after those.
bool Supply::NeedsNoRun(double now) {
  if (config_.role != Role::kRestore) return false;
  // Its own copy will do. But only once, lest it be asking because that copy is no good to it.
  if (given_.erase(call_->name) > 0 && call_->has_own_copy) return true;
  // The first timeline has no history, though a server that leaves it asks for one.
  if (!call_->is_segment) return call_->name == HistoryFileName(1);
  const auto absent = absent_.find(call_->name);
  return absent != absent_.end() && absent->second.manner.kind == FetchOutcome::Kind::kFailed &&
         now - absent->second.at < kSameMomentSeconds;
}

bool Supply::IsComing(const std::string& name, double now) const {
  return std::ranges::any_of(runs_, [&](const auto& each) {
    const Run& run = each.second;
    return run.name == name && run.purpose == Run::For::kAhead && !run.outdated &&
           now - run.quiet_since < pace_.late_seconds();
  });
}

// Whether the segment's last record is being checked, or soon can be.
bool Supply::AwaitsJoint(double now) {
  std::vector<std::string> following = window_.HeldRun();
  if (following.size() > call_->joined) {
    // The next one alone is nearly always enough.
    call_->joined = std::min(following.size(), 2 * call_->joined + 1);
    following.resize(call_->joined);
    call_->pending = true;
    actions_.push_back({.kind = Kind::kJoin, .name = call_->name, .following = following});
    return true;
  }
  const std::string next = window_.NameAt(following.size() + 1);
  const bool comes = IsComing(next, now) || (window_.NextToFetch(WindowSize()) == next &&
                                             now - call_->began < pace_.late_seconds());
  call_->waited |= comes;
  return comes;
}

void Supply::ServeFromSpool(double now) {
  if (NeedsNoRun(now)) return Answer(Kind::kAbsent);
  const FetchWindow::Entry* entry = window_.Find(call_->name);
  const bool is_held = entry != nullptr && entry->state == FetchWindow::State::kHeld;
  if (is_held && entry->outcome.kind == FetchOutcome::Kind::kWhole) {
    if (!entry->outcome.continues || entry->outcome.has_target || call_->name == fresh_guess_)
      return BeginConfirming(now);
    if (AwaitsJoint(now)) return;
  } else if (!is_held && IsComing(call_->name, now)) {
    call_->waited = true;
    return;
  }
  // A failure is remembered until the caller's own run has shown what it meant.
  if (entry != nullptr && entry->state != FetchWindow::State::kFailed) Drop(call_->name);
  call_->stage = Call::Stage::kTrial;
}

void Supply::Joined(Joint joint) {
  call_->pending = false;
  FetchWindow::Entry* entry = window_.Find(call_->name);
  if (joint == Joint::kSound && entry != nullptr) entry->outcome.continues = false;
  if (joint != Joint::kBroken) return;
  // The fault may be in any of them.
  for (size_t distance = 0; distance <= call_->joined; ++distance) Drop(window_.NameAt(distance));
}

// A command that uses up its file fails the control just when it gives a new segment. An archive
// that is down fails both.
void Supply::ServeTrial(double now) {
  const bool is_undecided = !trial_.repeatable() && !trial_.uses_up() && trial_.has_delivered();
  if (is_undecided && call_->is_segment) {
    if (!runs_.empty() && now - call_->began < pace_.late_seconds()) {
      call_->tried_control = true;
      return;
    }
    // A standby at the end of its archive is spared the call.
    const bool must_know = config_.role == Role::kRestore || trial_.control_fails();
    if (runs_.empty() && must_know &&
        (!std::exchange(call_->tried_control, true) || !trial_.all_controls_fail()))
      return void(StartControl(trial_.ChooseControl("").value(), now));
  }
  call_->stage = Call::Stage::kRun;
}

void Supply::FinishedForCaller(RunId id, const Run& run, const FetchOutcome& outcome, double now) {
  using Result = FetchOutcome::Kind;
  const bool is_segment = SegmentId::Parse(run.name).has_value();
  const bool follows_failed_control =
      call_ && call_->tried_control && call_->runs == 0 && trial_.all_controls_fail();
  if (outcome.delivered() && is_segment && !run.untried) trial_.Delivered(run.name, run.place);
  if (outcome.delivered() && follows_failed_control) trial_.NewSegmentAfterFailedControl();
  if (!run.outdated && outcome.kind == Result::kWhole) NoteSuccess(now);
  if (config_.role == Role::kReader && outcome.delivered()) {
    HoldOnlyCopy(id, run, outcome, now);
  } else if (is_segment && !trial_.repeatable() &&
             (outcome.kind == Result::kWhole ||
              (outcome.kind <= Result::kWrong && config_.role == Role::kRestore))) {
    actions_.push_back({Kind::kPreserve, run.name, id, RunPlace::kCaller});
  }
  if (run.outdated) return;

  ++account_.own_runs;
  ++call_->runs;
  call_->pending = false;
  call_->outcome = outcome;
  call_->alone = run.most_company == 1;
  if (outcome.kind != Result::kWhole) return CallerFailed(run, now);
  if (config_.role == Role::kReader) return BeginConfirming(now);
  Gave(false, now);
  Answer(Kind::kAsRun);
}

void Supply::CallerFailed(const Run& run, double now) {
  using Result = FetchOutcome::Kind;
  const FetchOutcome& outcome = call_->outcome;
  // It has been preserved. Whether the archive still has it decides what there is to prove.
  if (run.untried && call_->runs == 1) return;
  if (outcome.kind != Result::kFailed && outcome.kind != Result::kUnfinished) {
    // Such a file may be the doing of our other fetches, as in a folder that they share.
    const bool may_be_ours = !call_->alone || (IsDisturbed(now) && trial_.repeatable());
    AbandonProof();
    call_->stage = Call::Stage::kRun;
    if (may_be_ours && call_->bad_files++ < kBadFileRetries) {
      call_->not_before = now + call_->bad_files - 1;
      return;
    }
    if (outcome.kind == Result::kBroken) return Answer(Kind::kAsRun);
  } else if (call_->stage == Call::Stage::kProof) {
    proof_->FileFailed(outcome, call_->alone);
    if (run.check) proof_->Finished(*run.check, outcome, now);
    return;
  } else if (const auto absent = absent_.find(call_->name);
             absent != absent_.end() && absent->second.manner == outcome.manner()) {
    return Answer(Kind::kAsRun);
  }
  call_->pending = true;
  actions_.push_back({Kind::kWeigh, call_->name});
}

// The caller's run has worked, so whatever failed before it was no absence.
void Supply::NoteSuccess(double now) {
  const FetchWindow::Entry* entry = window_.Find(call_->name);
  // For a standby, though, the segment may simply have been archived meanwhile.
  const bool failed_ahead =
      entry != nullptr && entry->state == FetchWindow::State::kFailed &&
      (config_.role == Role::kRestore || now - entry->ended_at < 2 * pace_.late_seconds());
  if (failed_ahead && call_->runs == 0 && config_.role != Role::kReader) trial_.Missed();
  if (failed_ahead && trial_.private_has_worked()) pace_.Refused(entry->company);
  // It has had to wait for the archive, which may be our doing.
  if (call_->runs > 1) pace_.Refused(Jobs() / 2 + 1);
  if (failed_ahead || call_->runs > 0) {
    // An archive that is being written fails and then delivers too, but only at its end.
    if (furthest_ > call_->name) {
      refused_at_ = now;
    } else {
      arrivals_ = now - std::exchange(arrived_at_, now) < kLiveSeconds ? arrivals_ + 1 : 1;
    }
    window_.ForgetFailures();
  }
  if (proof_ && proof_->name() == call_->name) AbandonProof();
  absent_.erase(call_->name);
}

void Supply::Weighed(Stakes stakes, const std::string& later, double now) {
  using Result = FetchOutcome::Kind;
  const FetchOutcome& outcome = call_->outcome;
  call_->pending = false;
  call_->stakes = stakes;
  if (outcome.kind == Result::kWrong || outcome.kind == Result::kDamaged) return RefuseBadFile();

  if (stakes == Stakes::kEndOfWal) {
    const double patience = !trial_.may_use_up()     ? config_.max_wait_seconds
                            : trial_.has_delivered() ? kSecondChanceSeconds
                                                     : 0;
    call_->deadline = now + patience;
  } else if (stakes == Stakes::kOurFault && IsDisturbed(now) && !outcome.delivered()) {
    const bool has_no_control =
        trial_.may_use_up() || (!trial_.repeatable() && trial_.control_fails());
    call_->deadline =
        has_no_control ? now + kSecondChanceSeconds : *disturbed_at_ + kDisturbedSeconds;
  } else {
    call_->deadline = now;
  }
  if (call_->deadline == now && (stakes != Stakes::kEndOfWal || trial_.may_use_up()))
    return AnswerAsRun();

  if (!proof_ || proof_->name() != call_->name || IsWary(now)) BeginProof(0, now);
  call_->stage = Call::Stage::kProof;
  proof_->FileFailed(outcome, call_->alone);
  if (stakes != Stakes::kEndOfWal || !call_->is_segment) return;
  const bool was_seen = furthest_ >= call_->name && furthest_.substr(8) >= call_->name.substr(8);
  if (was_seen || !later.empty()) proof_->FoundLater(was_seen ? furthest_ : later);
}

// The caller has not got a whole file, and goes on without.
void Supply::AnswerAsRun() {
  if (call_->is_segment) {
    pace_.Rest();
    // It may now get WAL from elsewhere, for any length of time.
    if (call_->stakes != Stakes::kNone) DropAll();
    if (proof_ && proof_->name() == call_->name) AbandonProof();
  }
  Answer(Kind::kAsRun);
}

void Supply::RefuseBadFile() {
  const std::string complaint =
      Concat("the command for ", call_->name, " ", call_->outcome.failure);
  const bool is_damaged = call_->outcome.kind == FetchOutcome::Kind::kDamaged;
  if (is_damaged && call_->stakes != Stakes::kEndOfWal) return AnswerAsRun();
  // A server takes an empty history file for a timeline, and then asks for the next without end.
  if (call_->stakes == Stakes::kEndOfWal || (!call_->is_segment && config_.role != Role::kReader))
    return Answer(is_damaged ? Kind::kStopAtGap : Kind::kStop, complaint);
  if (config_.role == Role::kReader) return AnswerAsRun();
  Log(complaint + ". The server is told that it is not there yet.");
  pace_.Rest();
  Answer(Kind::kAbsent);
}

// A reader must not go on with a command that takes files from the archive.
bool Supply::HasConfirmed(double now) {
  if (config_.role != Role::kReader || only_copies_.empty()) return true;
  if (!runs_.empty() || now < call_->not_before) return false;
  const std::string name = *only_copies_.begin();
  if (now < call_->deadline || !std::exchange(call_->tried_control, true)) {
    call_->not_before = now + kSecondChanceSeconds / 4;
    StartControl({name, RunPlace::kPrivate}, now);
    return false;
  }
  DropAll();
  Answer(Kind::kStopUsedUp,
         Concat("the restore command gave ", name, " once, but not again: ", control_failure_));
  return false;
}

void Supply::BeginConfirming(double now) {
  call_->stage = Call::Stage::kConfirm;
  call_->deadline = now + kSecondChanceSeconds;
}

void Supply::Confirm(double now) {
  if (!HasConfirmed(now)) return;
  // It may have come here after a failure, to settle what the control took.
  if (window_.Find(call_->name) == nullptr ||
      window_[call_->name].state != FetchWindow::State::kHeld) {
    call_->stage = Call::Stage::kRun;
    return;
  }
  call_->pending = true;
  actions_.push_back({Kind::kTake, call_->name});
}

void Supply::Taken(bool ok, double now) {
  call_->pending = false;
  if (!ok) {
    Drop(call_->name);
    call_->stage = Call::Stage::kRun;
    return;
  }
  only_copies_.erase(call_->name);
  // An old control may be cleaned out of the archive.
  if (trial_.repeatable() && call_->is_segment && !passes_through_)
    trial_.Delivered(call_->name, RunPlace::kCaller);
  call_->outcome = window_[call_->name].outcome;
  Gave(call_->runs == 0, now);
  HangUp();
}

void Supply::Gave(bool from_spool, double now) {
  Drop(call_->name);
  if (!call_->is_segment) return;
  if (call_->outcome.has_target) {
    if (target_segment_.empty()) target_segment_ = call_->name;
    window_.Close();
  }
  fresh_guess_.clear();
  // Only progress counts: a standby asks for its last segment again and again.
  if (call_->name > std::exchange(last_given_, call_->name)) pace_.Found(from_spool);
  given_.insert(call_->name);
  if (given_.size() > kRememberedSegments) given_.erase(given_.begin());
  given_at_ = now;
  if (!from_spool) return;
  ++account_.served;
  account_.waits += call_->waited;
  account_.wait_seconds += call_->waited ? now - call_->began : 0;
}

}  // namespace walahead
