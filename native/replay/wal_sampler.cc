#include "replay/wal_sampler.h"

#include <algorithm>
#include <utility>

#include "base/clock.h"

namespace walahead {
namespace {

// A sample stands out if it has this many reads, and this many times as many a byte as the rest.
constexpr double kManyReads = 32;
constexpr double kSharpRise = 4;
constexpr double kNewSampleWeight = 0.25;

}  // namespace

void WalSampler::SkipTo(Lsn lsn) {
  reader_.SkipTo(lsn);
  at_ = lsn;
}

Stretch WalSampler::Read(Lsn end, double deadline) {
  Stretch all{at_, at_, {}};
  while (at_ < end && (at_ == all.start || MonotonicSeconds() < deadline)) {
    const BatchPtr batch = reader_.Next();
    if (!batch) break;
    const Lsn start = std::exchange(at_, batch->records.back().end);
    stretches_.push_back({start, at_, weigh_(batch)});
    all = {all.start, at_, all.work + stretches_.back().work};
  }
  return all;
}

void WalSampler::Guess(Lsn end, const Stretch& sample) {
  const double times = static_cast<double>(end - at_) / std::max(sample.length(), 1.0);
  stretches_.push_back({at_, end, sample.work * times, true});
  SkipTo(end);
}

void WalSampler::FillLastGap(size_t gap, double deadline) {
  const Lsn resume = at_;
  const Stretch guess = stretches_[gap];
  stretches_.erase(stretches_.begin() + static_cast<ptrdiff_t>(gap));
  SkipTo(guess.start);
  const Stretch read = Read(guess.end, deadline);
  if (at_ < guess.end) Guess(guess.end, read);
  SkipTo(resume);
}

void WalSampler::Sample(Lsn end, double deadline) {
  const Lsn first = at_;
  double reads_so_far = 0;
  double seconds_a_byte = 0;
  double share = 1;
  std::optional<size_t> gap;
  while (at_ < end) {
    // A compressed segment is cheap to enter only at its start.
    const uint32_t grain = reader_.IsCompressed(at_) ? reader_.info().segment_size : kChunkSize;
    const double began = MonotonicSeconds();
    const auto wanted = static_cast<uint64_t>(std::min(share, 1.0) * grain);
    const Stretch sample = Read(std::min(at_ + std::max<uint64_t>(wanted, 1), end), deadline);
    if (sample.length() == 0) return Guess(end, stretches_.empty() ? sample : stretches_.back());
    const double now = MonotonicSeconds();
    const double cost = (now - began) / sample.length();
    seconds_a_byte += (cost - seconds_a_byte) * (seconds_a_byte == 0 ? 1 : kNewSampleWeight);

    const double usual = reads_so_far / std::max(static_cast<double>(sample.start - first), 1.0);
    const bool stands_out = now < deadline && sample.work.requests >= kManyReads &&
                            sample.work.requests > kSharpRise * usual * sample.length();
    reads_so_far += sample.work.requests;
    if (gap && stands_out) FillLastGap(*gap, now + (deadline - now) / 4);
    gap.reset();
    if (at_ >= end) return;

    share = std::max(deadline - now, 0.0) / (seconds_a_byte * static_cast<double>(end - at_));
    if (share >= 1 || stands_out) continue;
    const double stride =
        std::min(sample.length() / share, static_cast<double>(end - sample.start));
    const Lsn next = std::min(AlignUp(sample.start + static_cast<uint64_t>(stride), grain), end);
    if (next <= at_) continue;
    gap = stretches_.size();
    Guess(next, sample);
    reads_so_far += stretches_.back().work.requests;
  }
}

std::vector<Stretch> WalSampler::TakeStretches() {
  std::ranges::sort(stretches_, {}, &Stretch::start);
  return std::move(stretches_);
}

}  // namespace walahead
