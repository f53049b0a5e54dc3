#include "fetch/end_proof.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace walahead {
namespace {

// A control that is older than this says nothing about the archive now.
constexpr double kRecentControlSeconds = 10;
constexpr double kFirstRestSeconds = 1;
constexpr unsigned kWaryRounds = 2;
constexpr unsigned kMostRelapses = 3;
constexpr unsigned kWidestSpacing = 6;

// Short at first, so that the end of a brief outage is soon noticed. Long in the end, so that our
// tries do not themselves keep a small quota used up.
double BackoffSeconds(unsigned failures) {
  constexpr double kSeconds[] = {1, 1, 2, 2, 4, 4, 4, 4, 4, 4, 8, 8, 16, 16, 30};
  return kSeconds[std::min<size_t>(failures, std::size(kSeconds) - 1)];
}

double SpacingSeconds(unsigned spacing) { return spacing == 0 ? 0 : std::ldexp(0.125, spacing); }

}  // namespace

EndProof::EndProof(std::string name, Terms terms)
    : name_(std::move(name)), terms_(std::move(terms)) {
  if (terms_.wary) {
    PlanWarily(0);
    return;
  }
  Round survey{.together = true};
  for (const std::string& probe : terms_.calm_probes)
    survey.checks.push_back({Purpose::kProbe, probe});
  survey.checks.push_back({Purpose::kControl});
  plan_ = {survey,
           {.checks = {{Purpose::kFile}}, .need = Round::Need::kLoneFailure},
           {.checks = {{Purpose::kControl}}, .need = Round::Need::kRecentControl},
           {.checks = {{Purpose::kFile}, {Purpose::kControl}}, .together = true}};
}

void EndProof::PlanWarily(double first_rest_seconds) {
  const auto add = [this](Check check, double rest_seconds) {
    plan_.push_back({{std::move(check), {Purpose::kControl}}, rest_seconds});
  };
  plan_.clear();
  outdated_ = false;
  add({Purpose::kFile}, first_rest_seconds);
  if (IsOtherManner()) {
    for (int i = 0; terms_.is_segment && i < 2; ++i) add({Purpose::kImpossible}, 0);
    return;
  }
  if (later_.empty()) {
    for (unsigned pass = 0; pass < ProbePasses(); ++pass) {
      for (const std::string& probe : terms_.probes) {
        if (probe_failures_[probe] <= pass) add({Purpose::kProbe, probe}, 0);
      }
    }
  }
  const unsigned rounds = later_.empty() ? kWaryRounds + relapses_ : terms_.gap_retries;
  for (unsigned round = std::min(clean_rounds_, rounds - 1); round < rounds; ++round) {
    add({Purpose::kFile}, std::ldexp(kFirstRestSeconds, later_.empty() ? 0 : round));
  }
}

bool EndProof::IsNeeded(const Round& round, const Moment& moment) const {
  switch (round.need) {
    case Round::Need::kLoneFailure:
      // With one job, the last round's run for the file is alone anyway.
      return !failed_alone_ && moment.jobs > 1;
    case Round::Need::kRecentControl:
      return moment.now - moment.delivered_at > kRecentControlSeconds;
    case Round::Need::kAlways:
      break;
  }
  return true;
}

std::optional<EndProof::Check> EndProof::Next(const Moment& moment) {
  if (outdated_ && outstanding_ == 0) PlanWarily(later_.empty() ? BackoffSeconds(failures_) : 0);
  while (moment.is_wanted && !plan_.empty() && !plan_.front().begun &&
         !IsNeeded(plan_.front(), moment)) {
    plan_.pop_front();
  }
  if (outdated_ || plan_.empty() || plan_.front().checks.empty()) return std::nullopt;

  Round& round = plan_.front();
  const bool takes_company = round.together && round.checks.front().purpose != Purpose::kFile;
  if (!moment.is_wanted && !takes_company) return std::nullopt;
  if (moment.running >= (takes_company ? moment.jobs : 1)) return std::nullopt;
  // What a quota lets through after the shorter pause, it would have let through after the longer.
  const double spacing = SpacingSeconds(spacing_);
  const double rest = round.begun ? spacing : std::max(round.rest_seconds, 2 * spacing);
  if (moment.now < quiet_since_ + rest) return std::nullopt;

  round.begun = true;
  ++outstanding_;
  Check check = std::move(round.checks.front());
  round.checks.pop_front();
  return check;
}

void EndProof::Finished(const Check& check, const FetchOutcome& outcome, double now,
                        bool can_try_another) {
  quiet_since_ = now;
  Round& round = plan_.front();
  if (check.purpose == Purpose::kControl) {
    round.control_failed = !outcome.delivered();
    round.can_try_another = can_try_another;
  } else if (check.purpose == Purpose::kImpossible) {
    round.impossible = outcome.manner();
  } else if (check.purpose == Purpose::kProbe) {
    round.probe = check.name;
    if (outcome.kind == FetchOutcome::Kind::kFailed) round.probe_manner = outcome.manner();
    if (outcome.delivered()) FoundLater(check.name);
  } else {
    round.tried_file = true;
  }
  if (--outstanding_ == 0 && round.checks.empty()) EndRound();
}

void EndProof::EndRound() {
  const Round round = std::move(plan_.front());
  plan_.pop_front();
  if (round.control_failed == true) {
    if (std::exchange(control_works_, false)) {
      relapses_ = std::min(relapses_ + 1, kMostRelapses);
      spacing_ = std::min(spacing_ + 1, kWidestSpacing);
    }
    if (round.can_try_another && round.together && round.probe.empty() && !control_has_worked_) {
      // So far it is only a matter of finding a control.
      plan_.push_front({.checks = {{Purpose::kControl}}, .together = true});
    } else if (round.can_try_another) {
      PlanWarily(0);
      plan_.front().checks.pop_front();
    } else {
      obstacle_ = Obstacle::kControlFails;
      PlanWarily(BackoffSeconds(failures_++));
    }
    return;
  }
  // Only while it gets through its probes, or it could fall into step with a quota for ever.
  if (control_works_ && spacing_ > 0 && !round.probe.empty()) --spacing_;
  clean_rounds_ += round.tried_file && round.rest_seconds > 0 && control_works_ && !IsOtherManner();
  if (round.control_failed == false) control_works_ = control_has_worked_ = true;
  if (!round.together) ++probe_failures_[round.probe];
  if (round.impossible && std::exchange(last_impossible_, round.impossible) == round.impossible)
    impossible_ = round.impossible;
  if (!terms_.absent) terms_.absent = round.probe_manner;

  const bool was_other_manner = std::exchange(is_other_manner_, IsOtherManner());
  if (!is_other_manner_) {
    obstacle_ = Obstacle::kNone;
    failures_ = 0;
    if (was_other_manner) PlanWarily(0);
  } else if (!was_other_manner) {
    PlanWarily(0);
  } else if (plan_.empty()) {
    obstacle_ = Obstacle::kOtherManner;
    PlanWarily(BackoffSeconds(failures_++));
  }
}

void EndProof::FileFailed(const FetchOutcome& outcome, bool alone) {
  // One of the two failures was then no absence.
  outdated_ |= terms_.checks_manner && manner_ && manner_ != outcome.manner();
  manner_ = outcome.manner();
  failed_alone_ |= alone;
  was_unfinished_ |= outcome.delivered();
  failed_around_control_ |= control_has_worked_;
}

void EndProof::FoundLater(std::string later) {
  if (!later_.empty()) return;
  later_ = std::move(later);
  outdated_ = true;
}

bool EndProof::IsOtherManner() const {
  if (!manner_ || !terms_.checks_manner || manner_->kind == FetchOutcome::Kind::kUnfinished)
    return false;
  if (was_unfinished_) return true;
  if (manner_ == impossible_) return false;
  return terms_.absent ? manner_ != terms_.absent : terms_.is_segment && manner_->wrote;
}

EndProof::Verdict EndProof::verdict() const {
  if (!plan_.empty() || outdated_) return Verdict::kOpen;
  return later_.empty() ? Verdict::kAbsent : Verdict::kGap;
}

}  // namespace walahead
