// Supply's way from a failure to believing it.
#include <algorithm>
#include <cmath>
#include <utility>

#include "cluster/segment_name.h"
#include "fetch/supply.h"

namespace walahead {
namespace {

constexpr size_t kFurthestProbe = 64;
// Where a failure is quick, as many other distances are tried as fit in this time.
constexpr double kMoreProbesSeconds = 0.1;
constexpr size_t kFurthestQuickProbe = 4096;
constexpr unsigned kArrivalsOfLiveArchive = 3;
// For this long after a refusal, a proof is made warily.
constexpr double kWarySeconds = 60;
// A caller that has waited for this long is standing still. And the quota may be the spool's
// disk's.
constexpr double kStaleSpoolSeconds = 5;
constexpr double kReminderSeconds = 60;
// WAL begins in the segment after this one.
constexpr char kImpossibleSegment[] = "000000010000000000000000";

// Powers of two come first.
std::vector<size_t> ProbeDistances(size_t most) {
  std::vector<size_t> distances;
  for (size_t distance = 1; distance <= kFurthestProbe; distance *= 2)
    distances.push_back(distance);
  for (size_t distance = 1; distance <= kFurthestQuickProbe && distances.size() < most;
       distance += distance < kFurthestProbe ? 1 : distance) {
    if (std::ranges::find(distances, distance) == distances.end()) distances.push_back(distance);
  }
  return distances;
}

}  // namespace

bool Supply::IsWary(double now) const { return refused_at_ && now - *refused_at_ < kWarySeconds; }

// For the segment at that distance from the caller's, or for the caller's history file.
void Supply::BeginProof(size_t distance, double now) {
  AbandonProof();
  const bool is_early = !call_ || call_->runs == 0 || distance > 0;
  const bool is_segment = is_early || call_->is_segment;
  const bool must_prove = is_early || call_->stakes == Stakes::kEndOfWal;
  const std::string name = is_segment ? window_.NameAt(distance) : call_->name;
  EndProof::Terms terms{.wary = IsWary(now),
                        .is_segment = is_segment,
                        .absent = absent_manner_,
                        .checks_manner = must_prove,
                        .gap_retries = config_.role == Role::kReader ? 1U : 3U};
  // A probe would take a file from a command that uses it up, so Prove waits with those.
  if (is_segment && must_prove && trial_.repeatable()) {
    for (const size_t further : ProbeDistances(0))
      terms.probes.push_back(window_.NameAt(distance + further));
    const double seconds = (is_early ? window_[name].outcome : call_->outcome).seconds;
    // Segments that keep arriving in order show where the end is. A long proof would never get
    // there.
    const bool is_live = arrivals_ >= kArrivalsOfLiveArchive && now - arrived_at_ < kLiveSeconds;
    const double affordable = kMoreProbesSeconds * Jobs() / std::max(seconds, 1e-3);
    for (const size_t further : ProbeDistances(static_cast<size_t>(affordable))) {
      const std::string probe = window_.NameAt(distance + further);
      if (is_live && further > 1) break;
      const FetchWindow::Entry* tried = window_.Find(probe);
      if (tried == nullptr || !tried->counts_as_probe) terms.calm_probes.push_back(probe);
    }
  }
  proof_has_probes_ = !is_segment || !must_prove || trial_.repeatable();
  proof_.emplace(name, std::move(terms));
}

void Supply::AbandonProof() {
  proof_.reset();
  for (auto& [id, run] : runs_) run.check.reset();
}

// While the server replays what is in the spool, there is time to look beyond it.
void Supply::ProveEarly(double now) {
  if (config_.role != Role::kRestore) return;
  const std::optional<size_t> end = window_.PossibleEnd(WindowSize());
  if (!end) return;
  if (!proof_ || proof_->name() != window_.NameAt(*end)) {
    if (*end == 0 && (!call_ || call_->runs > 0)) return;
    BeginProof(*end, now);
  }
  StartChecks(false, now);
}

void Supply::StartChecks(bool is_wanted, double now) {
  using Purpose = EndProof::Purpose;
  while (const auto check = proof_->Next(
             {now, static_cast<unsigned>(runs_.size()), Jobs(), delivered_at_, is_wanted})) {
    const std::optional<CommandTrial::Control> control = trial_.ChooseControl(proof_->name());
    if (check->purpose == Purpose::kFile) {
      Start(proof_->name(), RunPlace::kCaller, Run::For::kCaller, now).check = check;
    } else if (check->purpose != Purpose::kControl) {
      const bool is_probe = check->purpose == Purpose::kProbe;
      Start(is_probe ? check->name : kImpossibleSegment, trial_.place(), Run::For::kProbe, now)
          .check = check;
    } else if (control) {
      StartControl(*control, now).check = check;
    } else {
      proof_->Finished(*check, {}, now);
    }
  }
}

void Supply::Prove(double now) {
  const bool awaits_caller = std::ranges::any_of(
      runs_, [](const auto& each) { return each.second.place == RunPlace::kCaller; });
  if (!awaits_caller) {
    if (!proof_has_probes_ && trial_.repeatable()) {
      const std::string later = proof_->later();
      BeginProof(0, now);
      proof_->FileFailed(call_->outcome, call_->alone);
      if (!later.empty()) proof_->FoundLater(later);
    }
    const EndProof::Verdict verdict = proof_->verdict();
    if (verdict == EndProof::Verdict::kGap && call_->stakes == Stakes::kEndOfWal)
      return StopAtGap();
    // A first segment that cannot be fetched twice may have been used up. It has still shown that
    // the archive was there.
    const bool is_as_sure_as_can_be = !call_->is_segment && !trial_.repeatable() &&
                                      trial_.control_fails() && proof_->failed_around_control();
    if (verdict != EndProof::Verdict::kOpen || is_as_sure_as_can_be) return Believe(now);
    // A proof that must hold is not cut short while all goes well.
    const bool is_blocked = proof_->obstacle() != EndProof::Obstacle::kNone;
    // Nor does a reader wait long for an archive that is there, and has something against this
    // file.
    const bool is_hopeless =
        (config_.doubts_command && !trial_.has_delivered()) ||
        (config_.role == Role::kReader && proof_->obstacle() == EndProof::Obstacle::kOtherManner &&
         now - call_->began > kSecondChanceSeconds);
    if (is_blocked ? now >= call_->deadline || is_hopeless
                   : now >= call_->deadline && call_->stakes != Stakes::kEndOfWal) {
      return GiveUp(now);
    }
  }
  const bool may_be_ours =
      proof_->obstacle() == EndProof::Obstacle::kControlFails && control_was_crowded_;
  if (proof_->obstacle() != EndProof::Obstacle::kNone && !may_be_ours &&
      now - call_->explained_at.value_or(now - kReminderSeconds) >= kReminderSeconds) {
    call_->explained_at = now;
    if (!trial_.may_use_up()) {
      Log(Concat(Obstacle(), ". Trying again for up to ",
                 static_cast<int>(std::ceil(call_->deadline - now)), " s."));
    }
  }
  if (now - call_->began > kStaleSpoolSeconds && only_copies_.empty()) DropAll();
  StartChecks(true, now);
}

std::string Supply::Obstacle() const {
  const std::string failure = Concat("the command for ", call_->name, " ", call_->outcome.failure);
  if (proof_->obstacle() == EndProof::Obstacle::kOtherManner)
    return failure + ", which is not how this archive says that a file is absent";
  if (!trial_.has_delivered())
    return failure + ". The archive has given no segment at all, so it may be out of reach";
  if (!trial_.repeatable()) {
    return Concat(
        failure,
        ". The archive is down, or the command uses up its files, since none has come twice: ",
        control_failure_);
  }
  return Concat(failure,
                ". The archive is down or refusing, since it has given a file that it now ",
                "does not: ", control_failure_);
}

void Supply::Believe(double now) {
  if (config_.role == Role::kReader && !only_copies_.empty()) {
    AbandonProof();
    return BeginConfirming(now);
  }
  if (config_.role != Role::kStandby && call_->stakes == Stakes::kEndOfWal) {
    absent_[call_->name] = {call_->outcome.manner(), now};
    if (!call_->is_segment && !absent_manner_ && proof_->verdict() == EndProof::Verdict::kAbsent)
      absent_manner_ = call_->outcome.manner();
  }
  // The next failure is the archive's own.
  if (config_.role == Role::kStandby) disturbed_at_.reset();
  AnswerAsRun();
}

void Supply::GiveUp(double now) {
  if (call_->stakes == Stakes::kOurFault) {
    // Our fetches have worn off, so the caller's next run is as it would have been without us.
    AbandonProof();
    disturbed_at_.reset();
    call_->stage = Call::Stage::kRun;
    return;
  }
  if (trial_.may_use_up() || (config_.role == Role::kReader && !only_copies_.empty())) {
    return Believe(now);
  }
  Answer(Kind::kStop, Obstacle());
}

void Supply::StopAtGap() {
  const std::string later = proof_->later();
  const std::string fault =
      call_->outcome.delivered()
          ? Concat("the command for ", call_->name, " ", call_->outcome.failure)
          : Concat(call_->name, " is missing from the archive");
  Answer(Kind::kStopAtGap,
         Concat(fault, ", but the WAL does not end there: ",
                later == call_->name ? "more of it" : "the later segment " + later, " exists"));
  actions_.back().following = {later};
}

}  // namespace walahead
