#include "planner/disk_estimator.h"

#include <algorithm>

namespace walahead {
namespace {

// A rate limiter lets a burst through after a pause, which must not be taken for the disk's rate.
constexpr double kSettleSeconds = 0.03;
// Limiters also release requests in slices of up to a tenth of a second; a sample spans a few.
constexpr double kSampleSeconds = 0.2;
constexpr uint64_t kSampleRequests = 32;

constexpr double kProbeFactor = 2;
// Enough to take a plan from the largest requests to single blocks.
constexpr double kMaxBoost = 32;
// Rates within this ratio of each other count as the same.
constexpr double kNoise = 1.15;
// A failed probe wastes up to half a sample, so this keeps probing to a few percent of the time.
constexpr int kRestSamples = 24;
// A busy disk this far below both limits has become slower, as when burst credit runs out.
constexpr double kSlowedDown = 0.6;

}  // namespace

DiskEstimator::DiskEstimator(std::optional<double> iops, std::optional<double> bytes_per_second,
                             uint64_t request_bytes)
    : iops_{iops, iops.has_value()},
      // The first plan merges all that it can, which is as far as bandwidth can be probed.
      bandwidth_{bytes_per_second, bytes_per_second.has_value(), 1, kRestSamples},
      request_bytes_(static_cast<double>(request_bytes)) {}

DiskRates DiskEstimator::PlanningRates() const {
  // Knowing nothing, take requests to be what is scarce: that is where help matters most.
  if (!iops_.value || !bandwidth_.value) return {1, request_bytes_};
  return {*iops_.value * iops_.boost, *bandwidth_.value * bandwidth_.boost};
}

void DiskEstimator::Completed(uint32_t epoch, uint64_t bytes, double now) {
  if (epoch != epoch_ || (iops_.given && bandwidth_.given)) return;
  if (!sample_.began) {
    if (!sample_.first_completion) sample_.first_completion = now;
    if (now - *sample_.first_completion >= kSettleSeconds) sample_.began = now;
    return;
  }
  ++sample_.requests;
  sample_.bytes += bytes;
  const double seconds = now - *sample_.began;
  if (seconds < kSampleSeconds || sample_.requests < kSampleRequests) return;

  const DiskRates before = PlanningRates();
  Learn({static_cast<double>(sample_.requests) / seconds,
         static_cast<double>(sample_.bytes) / seconds});
  const DiskRates after = PlanningRates();
  if (after.iops != before.iops || after.bytes_per_second != before.bytes_per_second) ++epoch_;
  sample_ = {};
}

bool DiskEstimator::Limit::Binds(double rate) const { return value && rate * kNoise >= *value; }

void DiskEstimator::Limit::Observe(double rate, bool other_binds) {
  if (given) return;
  if (boost == 1) {
    rest = std::max(rest - 1, 0);
  } else if (other_binds) {
    boost = std::min(boost * kProbeFactor, kMaxBoost);
  } else if (rate >= *value * kNoise) {
    boost = kProbeFactor;
  } else {
    boost = 1;
    rest = kRestSamples;
  }
  value = std::max(value.value_or(0), rate);
}

bool DiskEstimator::Limit::Probe() {
  if (!given && rest == 0) boost = std::max(boost, kProbeFactor);
  return boost > 1;
}

void DiskEstimator::Learn(const DiskRates& seen) {
  if (iops_.value && bandwidth_.value) {
    const double load =
        std::max(seen.iops / *iops_.value, seen.bytes_per_second / *bandwidth_.value);
    for (Limit* limit : {&iops_, &bandwidth_}) {
      if (load < kSlowedDown && !limit->given) *limit->value *= load;
    }
  }
  const bool iops_bind = iops_.Binds(seen.iops);
  iops_.Observe(seen.iops, bandwidth_.Binds(seen.bytes_per_second));
  bandwidth_.Observe(seen.bytes_per_second, iops_bind);
  // One probe at a time.
  if (bandwidth_.boost == 1 && !iops_.Probe()) bandwidth_.Probe();
}

}  // namespace walahead
