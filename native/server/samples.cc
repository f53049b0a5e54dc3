#include "server/samples.h"

#include <algorithm>
#include <limits>

namespace walahead {
namespace {

// Long enough to even out bursts. The cause must follow a change sooner.
constexpr double kWindowSeconds = 16;
constexpr double kRecentSeconds = 5;
// Where the position is known only to the segment, its moves may be minutes apart.
constexpr size_t kKeptMoves = 3;
// The kernel adds to a process's time only now and then.
constexpr double kLeastCountedSeconds = 0.1;

}  // namespace

void SampleWindow::Add(const Sample& sample) {
  if (!empty() && sample.position < samples_.back().position) moves_.clear();
  if (!empty() && sample.position > samples_.back().position) moves_.push_back(sample);
  samples_.push_back(sample);
  const auto drop_old = [&sample](std::deque<Sample>& list, size_t kept) {
    while (list.size() > kept && sample.at - list.front().at > kWindowSeconds) list.pop_front();
  };
  drop_old(samples_, 2);
  drop_old(moves_, kKeptMoves);
}

SampleWindow SampleWindow::Since(double moment) const {
  SampleWindow later;
  std::ranges::copy_if(samples_, back_inserter(later.samples_),
                       [moment](const Sample& each) { return each.at >= moment; });
  return later;
}

SampleWindow SampleWindow::Recent() const {
  return Since(empty() ? 0 : samples_.back().at - kRecentSeconds);
}

std::optional<double> SampleWindow::moved_at() const {
  return moves_.empty() ? std::nullopt : std::optional(moves_.back().at);
}

std::optional<ReplayPace> SampleWindow::pace() const {
  if (moves_.size() < 2) return std::nullopt;
  return ReplayPace{moves_.front().position, moves_.back().position,
                    moves_.back().at - moves_.front().at};
}

// The kernel counts processor time, so the samples have only to divide the rest.
std::map<Cause, double> SampleWindow::Shares() const {
  std::map<Cause, double> shares;
  double waited = 0;
  for (size_t i = 0; i < samples_.size(); ++i) {
    const double gap = i == 0 ? 0 : samples_[i].at - samples_[i - 1].at;
    const double weight = std::max(gap, std::numeric_limits<double>::epsilon());
    shares[samples_[i].cause] += weight;
    if (samples_[i].cause != Cause::kCpu) waited += weight;
  }
  const double cpu = Growth(&Sample::cpu_seconds);
  if (cpu > 0 && cpu < seconds() && waited > 0 && seconds() >= kLeastCountedSeconds)
    shares[Cause::kCpu] = waited * cpu / (seconds() - cpu);
  const double whole = waited + (shares.contains(Cause::kCpu) ? shares[Cause::kCpu] : 0);
  for (auto& [cause, share] : shares) share /= whole;
  return shares;
}

double SampleWindow::Share(std::initializer_list<Cause> causes) const {
  double sum = 0;
  for (const auto& [cause, share] : Shares()) sum += IsAnyOf(cause, causes) ? share : 0;
  return sum;
}

double SampleWindow::HiddenDiskShare() const {
  double unknown = 0;
  double in_disk_wait = 0;
  for (const Sample& sample : samples_) {
    unknown += sample.cause == Cause::kUnknown ? 1 : 0;
    in_disk_wait += sample.cause == Cause::kUnknown && sample.is_in_disk_wait ? 1 : 0;
  }
  return unknown > 0 ? Share({Cause::kUnknown}) * in_disk_wait / unknown : 0;
}

std::optional<Cause> SampleWindow::MainCause() const {
  if (empty()) return std::nullopt;
  const std::map<Cause, double> shares = Shares();
  return std::ranges::max_element(shares, {}, [](const auto& each) { return each.second; })->first;
}

}  // namespace walahead
