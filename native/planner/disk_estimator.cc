#include "planner/disk_estimator.h"

#include <algorithm>

namespace walahead {
namespace {

// A rate limiter lets a burst through after a pause, which must not be taken for the disk's rate.
constexpr double kSettleSeconds = 0.02;
constexpr double kSampleSeconds = 0.2;
// For a plan that is made only to learn from, and may be a poor one.
constexpr double kTrialSeconds = 0.06;
constexpr uint64_t kSampleRequests = 16;

// The first probe of bandwidth. Few disks give less than this, and on most that give much more, a
// request is worth less than this many blocks.
constexpr double kLowBytesPerSecond = 128 << 20;
constexpr double kFirstProbeFactor = 8;
// Most probes find nothing, so they begin gently.
constexpr double kProbeFactor = 1.5;
constexpr double kProbeGrowth = 2;
// Enough to take a plan from the largest requests to single blocks.
constexpr double kMaxBoost = 32;
// Rates within this ratio of each other count as the same.
constexpr double kNoise = 1.15;
// A failed probe wastes up to half a trial, so this keeps probing to a percent or two of the time.
constexpr int kLongestRest = 32;
// To underrate requests is to read gaps in vain, which is the worse mistake, so it is mended
// sooner.
constexpr int kIopsRest = 1;
constexpr int kBandwidthRest = 16;

}  // namespace

DiskEstimator::DiskEstimator(std::optional<double> iops, std::optional<double> bytes_per_second)
    : iops_{iops, iops.has_value(), kIopsRest},
      bandwidth_{bytes_per_second, bytes_per_second.has_value(), kBandwidthRest} {}

std::optional<DiskRates> DiskEstimator::PlanningRates() const {
  if (!known()) return std::nullopt;
  return DiskRates{*iops_.value * iops_.boost, *bandwidth_.value * bandwidth_.boost};
}

void DiskEstimator::Completed(uint32_t epoch, uint64_t bytes, double now,
                              QueueDepth::Arrival arrival) {
  if (epoch != epoch_ || (iops_.given && bandwidth_.given)) return;
  if (!sample_.began) {
    if (!sample_.first_completion) sample_.first_completion = now;
    if (now - *sample_.first_completion >= kSettleSeconds && !arrival.starved &&
        arrival.opens_clump)
      sample_.began = now;
    return;
  }
  ++sample_.requests;
  sample_.starved += arrival.starved ? 1 : 0;
  sample_.bytes += bytes;
  const double seconds = now - *sample_.began;
  const bool is_trial = !known() || iops_.boost > 1 || bandwidth_.boost > 1;
  const double enough = std::max(is_trial ? kTrialSeconds : kSampleSeconds, 2 * arrival.scatter);
  if (seconds < enough || sample_.requests < kSampleRequests || !arrival.opens_clump) return;

  // A new plan may need a longer queue, and until it has one the disk is not at its limit.
  if (is_trial && sample_.starved * 2 > sample_.requests) {
    sample_ = {.first_completion = sample_.first_completion};
    if (!arrival.starved) sample_.began = now;
    return;
  }

  const std::optional<DiskRates> before = PlanningRates();
  const DiskRates seen{static_cast<double>(sample_.requests) / seconds,
                       static_cast<double>(sample_.bytes) / seconds};
  if (known()) {
    // A late read holds up the collection of those behind it, which then seem to come in a rush.
    Learn(seen, seconds / (seconds + std::max(arrival.scatter, 0.0) / 2));
  } else {
    LearnFirst(seen);
  }
  if (PlanningRates() != before) ++epoch_;
  sample_ = {};
}

void DiskEstimator::Limit::JudgeProbe(double load, bool other_binds) {
  if (given) return;
  const bool rose = load >= kNoise;
  just_probed = false;
  if (boost == 1) {
    rest = std::max(rest - 1, 0);
  } else if (other_binds && (rose || boost < kMaxBoost)) {
    boost = rose ? kProbeFactor : std::min(boost * kProbeGrowth, kMaxBoost);
  } else {
    just_probed = load > 1;
    boost = 1;
    rest = next_rest = rose ? shortest_rest : std::min(next_rest * 4, kLongestRest);
  }
}

bool DiskEstimator::Limit::Probe() {
  if (!given && rest == 0) boost = std::max(boost, kProbeFactor);
  return boost > 1;
}

void DiskEstimator::LearnFirst(const DiskRates& seen) {
  iops_.value = iops_.value.value_or(seen.iops);
  iops_.rest = kIopsRest;
  if (bandwidth_.given) return;
  bandwidth_.value = seen.bytes_per_second;
  bandwidth_.boost = std::max(kFirstProbeFactor, kLowBytesPerSecond / seen.bytes_per_second);
}

// Bandwidth is believed only to the sample's `certainty`, since overrating it costs more than
// underrating it: each request that wider gaps save takes more bytes than the one before.
void DiskEstimator::Learn(const DiskRates& seen, double certainty) {
  const double request_load = seen.iops / *iops_.value;
  const double byte_load = seen.bytes_per_second / *bandwidth_.value;
  const double load = std::max(request_load, byte_load);
  const bool requests_bind = request_load * kNoise >= 1;
  const bool neither_binds = load * kNoise < 1;
  const auto revise = [&](Limit& limit, double own_load, const Limit& other) {
    if (limit.given) return;
    if (own_load > 1 || (neither_binds && limit.just_probed)) {
      *limit.value *= own_load;
    } else if (neither_binds && !other.just_probed) {
      // The disk has become slower, or has other users. Which limit fell is for probes to find.
      *limit.value *= (1 + load) / 2;
    }
  };
  const bool probed_bandwidth = bandwidth_.boost > 1;
  if (probed_bandwidth && !requests_bind) {
    // The probe has run into the limit itself.
    bandwidth_.value = seen.bytes_per_second * certainty;
  } else {
    revise(iops_, request_load, bandwidth_);
    revise(bandwidth_, std::max(byte_load * certainty, std::min(byte_load, 1.0)), iops_);
  }
  iops_.JudgeProbe(request_load, byte_load * kNoise >= 1);
  bandwidth_.JudgeProbe(byte_load, requests_bind);
  // Whatever held requests back, such as a server's start-up, held bytes back too. And a probe that
  // was judged by too high a limit on requests has ended too soon.
  if (request_load >= kNoise || (neither_binds && !probed_bandwidth))
    bandwidth_.rest = std::min(bandwidth_.rest, 1);

  // One probe at a time.
  if (iops_.just_probed || bandwidth_.just_probed) return;
  if (bandwidth_.boost == 1 && !iops_.Probe()) bandwidth_.Probe();
}

}  // namespace walahead
