// What the latest fetches say about an archive: how long it takes, and how many at once it will
// bear.
#pragma once

#include <algorithm>
#include <deque>
#include <limits>
#include <optional>
#include <vector>

namespace walahead {

class FetchTimes {
 public:
  // `company` is how many were running when it began, itself included.
  void Fetched(double seconds, unsigned company) {
    Ended(seconds);
    if (samples_.size() == kSamples) samples_.pop_front();
    samples_.push_back({seconds, static_cast<double>(company)});
    best_typical_ = std::min(best_typical_, *typical());
    tolerated_ += 1 / tolerated_;
  }

  // Any run, whatever came of it.
  void Ended(double seconds) {
    if (durations_.size() == kSamples) durations_.pop_front();
    durations_.push_back(seconds);
  }

  // A fetch has failed although the file was there. The archive may be turning crowds away.
  void Refused(unsigned company) {
    if (company > 1) tolerated_ = std::min<double>(tolerated_, company - 1);
  }

  // The median. Nothing until a fetch has succeeded.
  std::optional<double> typical() const {
    return samples_.empty() ? std::nullopt : std::optional(Median(&Sample::seconds));
  }

  // After this much quiet, a second fetch of the same file is likely to end first.
  double late_seconds() const {
    return typical() ? std::max(kLeastLateSeconds, 3 * *typical()) : kNever;
  }

  // After this much, a fetch is taken to have hung.
  double hung_seconds() const {
    const double slowest = durations_.empty() ? 0 : std::ranges::max(durations_);
    return std::clamp(10 * slowest, typical() ? kLeastHungSeconds : kUnmeasuredHungSeconds,
                      kMostHungSeconds);
  }

  bool has_refused() const { return tolerated_ != kNever; }

  // How many at once are not turned away. It grows by one with each round of successes.
  double tolerated() const { return tolerated_; }

  // How many at once are of any use. Where fetches only share a link or the processors, each takes
  // longer as more run, and this is twice the number that would get the same done at full speed.
  double useful() const {
    if (samples_.empty()) return kNever;
    return std::max(kAlwaysUseful, 2 * Median(&Sample::company) * best_typical_ / *typical());
  }

 private:
  struct Sample {
    double seconds;
    double company;
  };

  static constexpr size_t kSamples = 16;
  static constexpr double kNever = std::numeric_limits<double>::infinity();
  static constexpr double kLeastLateSeconds = 1;
  static constexpr double kLeastHungSeconds = 10;
  static constexpr double kUnmeasuredHungSeconds = 60;
  static constexpr double kMostHungSeconds = 600;
  // An archive may also slow down for reasons of its own, and then needs more fetches, not fewer.
  static constexpr double kAlwaysUseful = 8;

  double Median(double Sample::* field) const {
    std::vector<double> values;
    for (const Sample& sample : samples_) values.push_back(sample.*field);
    std::ranges::sort(values);
    return values[values.size() / 2];
  }

  std::deque<Sample> samples_;
  double best_typical_ = kNever;
  std::deque<double> durations_;
  double tolerated_ = kNever;
};

}  // namespace walahead
