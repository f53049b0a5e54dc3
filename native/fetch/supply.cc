// Supply's runs, and fetching ahead.
#include "fetch/supply.h"

#include <algorithm>
#include <utility>

#include "cluster/segment_name.h"

namespace walahead {

Supply::Supply(const Config& config)
    : config_(config),
      // A standby is mostly started at the end of its archive, so it first has to get one segment.
      pace_(config_.max_jobs, config_.cores,
            // A reader is far quicker than redo.
            config_.role == Role::kReader ? 1 : config_.segment_size,
            config_.role == Role::kStandby),
      trial_(config_.role != Role::kReader, config_.was_used_up),
      disturbed_at_(config_.disturbed_at) {
  if (config_.has_target) pace_.StartSlowly();
}

std::vector<SupplyAction> Supply::Step(double now) {
  if (const auto why = trial_.WhyPassThrough(); why && !std::exchange(passes_through_, true))
    Log(*why + ", so it is run for one file at a time, and nothing is fetched ahead");
  if (trial_.has_own_queue() && !passes_through_ && !std::exchange(told_of_queue_, true))
    Log("the command keeps a queue of its own, so it is run for one segment at a time");
  EndUselessRuns(now);
  if (call_ && !call_->pending) Serve(now);
  // What is arriving has taken room already, and must not be thrown away on that account.
  for (const std::string& name : window_.Outside(room_.segments + runs_.size())) {
    if (!only_copies_.contains(name) && !(call_ && name == call_->name)) Drop(name);
  }
  if (call_ && call_->stage == Call::Stage::kProof) {
    Prove(now);
  } else if (!closed_ && (!call_ || (call_->runs == 0 && !AwaitsRoom()))) {
    FetchAhead(now);
  }
  return std::exchange(actions_, {});
}

unsigned Supply::Limit() const {
  return trial_.may_have_own_queue() ? 1 : pace_.Limit(room_.memory_bytes);
}

unsigned Supply::Jobs() const {
  const bool one_at_a_time = passes_through_ || trial_.place() == RunPlace::kBeside;
  return one_at_a_time ? 1 : std::min(Limit(), pace_.Jobs(room_.memory_bytes));
}

// A segment is handed over only with the next one beside it, so room for one is no room.
bool Supply::FetchesAhead() const {
  return config_.max_jobs > 0 && !passes_through_ && !pace_.resting() &&
         room_.segments >= (config_.role == Role::kReader ? 1 : 2);
}

// The caller's next run cannot begin until others have ended.
bool Supply::AwaitsRoom() const {
  return call_ && !call_->pending &&
         (call_->stage == Call::Stage::kRun || call_->stage == Call::Stage::kProof);
}

size_t Supply::WindowSize() const {
  if (!FetchesAhead() || !trial_.repeatable()) return 0;
  const size_t enough = std::max<size_t>(2 * Jobs() + 1, window_.held() + runs_.size());
  // Between calls the caller's own segment has left the spool, and one more fits.
  const size_t room = room_.segments - (call_ && config_.role != Role::kReader ? 1 : 0);
  return room_.fill ? room : std::min(room, enough);
}

Supply::Run& Supply::Start(const std::string& name, RunPlace place, Run::For purpose, double now) {
  const auto company = static_cast<unsigned>(runs_.size() + 1);
  for (auto& [id, run] : runs_) run.most_company = std::max(run.most_company, company);
  if (purpose != Run::For::kCaller) disturbed_at_ = now;
  actions_.push_back({Kind::kStart, name, ++last_run_, place});
  return runs_.emplace(last_run_, Run{name, place, purpose, now, company}).first->second;
}

Supply::Run& Supply::StartControl(const CommandTrial::Control& control, double now) {
  const bool is_guess = !trial_.has_delivered() && only_copies_.empty();
  return Start(control.name, control.place, is_guess ? Run::For::kGuess : Run::For::kControl, now);
}

void Supply::FetchAhead(double now) {
  if (!FetchesAhead()) return;
  if (!trial_.repeatable()) {
    if (trial_.has_delivered() && !trial_.control_fails() && !call_ && runs_.empty())
      StartControl(trial_.ChooseControl("").value(), now);
    return;
  }
  // A late run does not count, so one that hangs holds up no other.
  const auto is_busy = [&](const auto& each) {
    return now - each.second.quiet_since < pace_.late_seconds();
  };
  while (pace_.MayStart(now) && runs_.size() < Limit() &&
         std::ranges::count_if(runs_, is_busy) < Jobs()) {
    const std::optional<std::string> name = window_.NextToFetch(WindowSize());
    if (!name) break;
    FetchWindow::Entry& entry = window_[*name];
    if (entry.state == FetchWindow::State::kFailed)
      NoteRefusal(std::exchange(entry.company, 0), now);
    entry.state = FetchWindow::State::kRunning;
    entry.counts_as_probe = runs_.size() < most_served_;
    pace_.Started(now);
    Start(*name, RunPlace::kPrivate, Run::For::kAhead, now);
  }
  const std::optional<size_t> end = window_.PossibleEnd(WindowSize());
  account_.segments_left = end ? std::optional(*end - 1) : std::nullopt;
  ProveEarly(now);
}

// A run is let finish, since tools keep shared files that one killed in mid-write leaves broken.
// One that has hung is ended; sooner, if it is of no use and the caller is waiting for quiet. One
// that takes a processor from the server for nothing is ended at once, unless the tool has a queue.
void Supply::EndUselessRuns(double now) {
  for (auto& [id, run] : runs_) {
    if (run.place == RunPlace::kCaller || run.ended) continue;
    const bool is_in_the_way = AwaitsRoom() && !run.check;
    const double patience = is_in_the_way ? 2 * pace_.late_seconds() : pace_.hung_seconds();
    const bool has_hung = now - run.quiet_since > patience;
    if (has_hung) pace_.Hung();
    run.ended = has_hung || (run.outdated && run.purpose == Run::For::kAhead && pace_.is_costly() &&
                             !passes_through_ && !trial_.may_have_own_queue());
    if (run.ended) actions_.push_back({Kind::kEnd, run.name, id});
  }
}

void Supply::Progressed(RunId id, double now) { runs_.at(id).quiet_since = now; }

void Supply::Finished(RunId id, const FetchOutcome& outcome, double now) {
  Run run = std::move(runs_.extract(id).mapped());
  if (SegmentId::Parse(run.name)) {
    pace_.Finished(outcome, run.company);
    if (run.place != RunPlace::kCaller || config_.role == Role::kReader)
      ++(outcome.delivered() ? account_.fetches : account_.failed_fetches);
    if (outcome.delivered()) {
      delivered_at_ = now;
      trial_.Wrote(static_cast<double>(outcome.written_bytes) / config_.segment_size);
      most_served_ = std::max(most_served_, run.company);
      run.untried = !trial_.Covers(outcome.origin) && run.purpose != Run::For::kControl;
    }
    if (run.untried && config_.role != Role::kReader)
      actions_.push_back({Kind::kPreserve, run.name, id, run.place});
    if (outcome.kind == FetchOutcome::Kind::kWhole && !run.outdated)
      furthest_ = std::max(furthest_, run.name);
  }
  if (run.place == RunPlace::kCaller) return FinishedForCaller(id, run, outcome, now);
  if (run.purpose == Run::For::kAhead) return FinishedAhead(id, run, outcome, now);
  if (run.purpose != Run::For::kProbe) return FinishedControl(id, run, outcome, now);
  if (run.check) proof_->Finished(*run.check, outcome, now);
  if (outcome.delivered()) FinishedAhead(id, run, outcome, now);
}

void Supply::FinishedAhead(RunId id, const Run& run, const FetchOutcome& outcome, double now) {
  const bool is_whole = outcome.kind == FetchOutcome::Kind::kWhole;
  if (is_whole) trial_.Worked(run.place);
  if (run.untried && config_.role == Role::kReader) return HoldOnlyCopy(id, run, outcome, now);
  if (run.outdated) return;
  if (outcome.delivered() && proof_ && SegmentId::Parse(proof_->name()) &&
      run.name > proof_->name())
    proof_->FoundLater(run.name);
  FetchWindow::Entry& entry = window_[run.name];
  if (entry.state == FetchWindow::State::kHeld) return;
  entry = {is_whole ? FetchWindow::State::kHeld : FetchWindow::State::kFailed,
           outcome,
           now,
           run.company,
           entry.failures + !is_whole,
           !outcome.delivered() && run.company <= most_served_};
  if (is_whole) actions_.push_back({Kind::kHold, run.name, id});
}

void Supply::FinishedControl(RunId id, const Run& run, const FetchOutcome& outcome, double now) {
  bool can_try_another = false;
  if (!outcome.delivered()) {
    control_failure_ = Concat("the command for ", run.name, " ", outcome.failure);
    control_was_crowded_ = run.most_company > 1;
    can_try_another = trial_.ControlFailed(call_ ? call_->name : "");
    if (trial_.repeatable() || !can_try_another)
      NoteRefusal(trial_.repeatable() ? run.most_company : 1, now);
    // A reader has a few more tries, and then says where the file is.
    if (only_copies_.contains(run.name) && config_.role != Role::kReader) Drop(run.name);
  } else if (SegmentId::Parse(run.name)) {
    trial_.Delivered(run.name, run.place);
  }
  if (outcome.delivered() && run.purpose == Run::For::kGuess) {
    fresh_guess_ = run.name;
    HoldOnlyCopy(id, run, outcome, now);
  } else if (outcome.delivered()) {
    only_copies_.erase(run.name);
  }
  if (run.check) proof_->Finished(*run.check, outcome, now, can_try_another);
}

void Supply::HoldOnlyCopy(RunId id, const Run& run, const FetchOutcome& outcome, double now) {
  if (!trial_.repeatable() || run.untried) only_copies_.insert(run.name);
  window_[run.name] = {FetchWindow::State::kHeld, outcome, now};
  actions_.push_back({Kind::kHold, run.name, id});
  if (run.outdated || closed_) Drop(run.name);
}

void Supply::NoteRefusal(unsigned company, double now) {
  pace_.Refused(company);
  refused_at_ = now;
}

void Supply::Drop(const std::string& name) {
  for (auto& [id, run] : runs_) run.outdated |= run.name == name && run.purpose == Run::For::kAhead;
  const FetchWindow::Entry* entry = window_.Find(name);
  if (entry != nullptr && entry->state == FetchWindow::State::kHeld) {
    if (only_copies_.erase(name) > 0) actions_.push_back({Kind::kPreserve, name});
    actions_.push_back({Kind::kDrop, name});
  }
  window_.Erase(name);
}

void Supply::DropAll() {
  for (const std::string& name : window_.names()) Drop(name);
}

void Supply::StoodStill() {
  DropAll();
  for (auto& [id, run] : runs_) run.outdated |= run.place != RunPlace::kCaller;
  if (!call_ || call_->stage != Call::Stage::kProof) AbandonProof();
  std::erase_if(absent_, [](const auto& each) { return SegmentId::Parse(each.first).has_value(); });
  given_.clear();
  given_at_.reset();
  furthest_.clear();
  pace_.Rest();
}

void Supply::Close() {
  closed_ = true;
  HangUp();
  DropAll();
}

Supply::Account Supply::account() const {
  Account account = account_;
  account.window = WindowSize();
  account.ready = window_.held();
  account.running = runs_.size();
  account.jobs = FetchesAhead() ? Jobs() : 0;
  account.fetch_seconds = pace_.typical_seconds();
  return account;
}

}  // namespace walahead
