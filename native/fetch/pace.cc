#include "fetch/pace.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

namespace walahead {
namespace {

constexpr size_t kSamples = 16;
// Fetch times vary, and the window has to fill again after a pause.
constexpr double kHeadroom = 1.5;
// About the most that one process replays, from a warm cache.
constexpr double kFastReplayBytesPerSecond = 500e6;
constexpr double kNewSampleWeight = 0.2;
// An archive may slow down for reasons of its own, and then needs more fetches, not fewer.
constexpr double kAlwaysUsefulJobs = 8;
constexpr double kCostlySeconds = 0.2;
// Our owner looks at its clock only now and then.
constexpr double kStartSlackSeconds = 0.05;

constexpr double kJobsAfterRest = 2;
constexpr unsigned kFewestFindsToResume = 4;
constexpr unsigned kMostFindsToResume = 32;
constexpr uint64_t kWorthwhileRun = 16;

constexpr double kLeastLateSeconds = 1;
constexpr double kLeastHungSeconds = 10;
constexpr double kUnmeasuredHungSeconds = 60;
constexpr double kMostHungSeconds = 600;

}  // namespace

Pace::Pace(unsigned max_jobs, unsigned cores, uint32_t segment_size, unsigned finds_needed)
    : max_jobs_(max_jobs),
      cores_(cores),
      replay_seconds_(segment_size / kFastReplayBytesPerSecond),
      unmeasured_hung_seconds_(kUnmeasuredHungSeconds),
      finds_needed_(finds_needed) {}

void Pace::Finished(const FetchOutcome& outcome, unsigned company) {
  bytes_per_fetch_ = std::max(bytes_per_fetch_, outcome.memory_bytes);
  if (!outcome.delivered()) return;
  if (samples_.size() == kSamples) samples_.pop_front();
  samples_.push_back({outcome.seconds, outcome.cpu_seconds, static_cast<double>(company)});
  best_typical_seconds_ = std::min(best_typical_seconds_, Median(&Sample::seconds));
  tolerated_ += 1 / tolerated_;
  ++allowance_;
}

void Pace::Refused(unsigned company) {
  if (company > 1) tolerated_ = std::min<double>(tolerated_, company - 1);
}

void Pace::Replayed(double seconds) {
  // One long wait, for a query or a pause, must not make the server look slow for long.
  replay_seconds_ += (std::min(seconds, 4 * replay_seconds_) - replay_seconds_) * kNewSampleWeight;
}

// A busy standby meets the end of its archive again and again. Unless fetching ahead had a good run
// since it was last taken up, it takes more finds in a row the next time.
void Pace::Rest() {
  const bool paid = std::exchange(fetched_ahead_, 0) >= kWorthwhileRun;
  if (paid || finds_to_resume_ == 0) {
    finds_to_resume_ = kFewestFindsToResume;
  } else if (!resting()) {
    finds_to_resume_ = std::min(2 * finds_to_resume_, kMostFindsToResume);
  }
  finds_needed_ = finds_to_resume_;
}

void Pace::Found(bool was_fetched_ahead) {
  fetched_ahead_ += was_fetched_ahead;
  if (resting() && --finds_needed_ == 0 && finds_to_resume_ > 0) allowance_ = kJobsAfterRest;
}

unsigned Pace::Limit(uint64_t memory_bytes) const {
  const double fit = static_cast<double>(memory_bytes) / static_cast<double>(bytes_per_fetch_);
  return std::max(
      static_cast<unsigned>(std::min({static_cast<double>(max_jobs_), fit, tolerated_})), 1U);
}

unsigned Pace::Jobs(uint64_t memory_bytes) const {
  if (samples_.empty()) return 1;
  const double seconds = Median(&Sample::seconds);
  const double needed = std::ceil(kHeadroom * seconds / replay_seconds_) + 1;
  // A fetch that computes for all of its time gains nothing from sharing a core.
  const double cores_bear =
      std::ceil(cores_ * best_typical_seconds_ / Median(&Sample::cpu_seconds));
  // Where fetches share a link, each takes longer as more run. Once they do, this is twice the
  // number that would get the same done at full speed.
  const double slowdown = seconds / best_typical_seconds_;
  const double link_bears =
      slowdown < 2 ? kUnlimited
                   : std::max(kAlwaysUsefulJobs, 2 * Median(&Sample::company) / slowdown);
  const double jobs = std::min(
      {static_cast<double>(Limit(memory_bytes)), needed, cores_bear, link_bears, allowance_});
  return std::max(static_cast<unsigned>(jobs), 1U);
}

bool Pace::is_costly() const {
  return !samples_.empty() && Median(&Sample::cpu_seconds) >= kCostlySeconds &&
         Median(&Sample::cpu_seconds) >= best_typical_seconds_ / 4;
}

void Pace::Started(double now) {
  if (samples_.empty()) return;
  if (std::exchange(starts_slowly_, false) && is_costly()) allowance_ = 1;
  next_start_ =
      std::max(next_start_, now - kStartSlackSeconds) + Median(&Sample::cpu_seconds) / cores_;
}

std::optional<double> Pace::typical_seconds() const {
  return samples_.empty() ? std::nullopt : std::optional(Median(&Sample::seconds));
}

double Pace::late_seconds() const {
  return samples_.empty() ? kUnmeasuredHungSeconds
                          : std::max(kLeastLateSeconds, 3 * Median(&Sample::seconds));
}

double Pace::hung_seconds() const {
  if (samples_.empty()) return unmeasured_hung_seconds_;
  const double slowest = std::ranges::max(samples_, {}, &Sample::seconds).seconds;
  return std::clamp(10 * slowest, kLeastHungSeconds, kMostHungSeconds);
}

double Pace::Median(double Sample::* field) const {
  std::vector<double> values;
  for (const Sample& sample : samples_) values.push_back(sample.*field);
  std::ranges::sort(values);
  return values[values.size() / 2];
}

}  // namespace walahead
