#include "restore/pace.h"

#include <algorithm>
#include <cmath>

#include "base/free_memory.h"

namespace walahead::restore {
namespace {

constexpr unsigned kFirstJobs = 2;
// Fetch times vary, and the window has to fill again after a pause.
constexpr double kHeadroom = 1.5;
// About the most that one process replays, from a warm cache.
constexpr double kFastReplayBytesPerSecond = 500e6;
constexpr double kNewSampleWeight = 0.2;
constexpr double kLookSeconds = 0.02;
constexpr unsigned kFewestFindsToResume = 4;
constexpr unsigned kMostFindsToResume = 32;
constexpr uint64_t kWorthwhileDeliveries = 16;

}  // namespace

Pace::Pace(unsigned max_jobs, uint32_t segment_size, bool is_standby)
    : max_jobs_(max_jobs),
      replay_seconds_(segment_size / kFastReplayBytesPerSecond),
      allowance_(kFirstJobs),
      memory_bytes_(DefaultMaxCache()),
      finds_needed_(is_standby ? 1 : 0) {}

void Pace::Replayed(double seconds) {
  // One long wait, for a query or a pause, must not make the server look slow for long.
  replay_seconds_ += (std::min(seconds, 4 * replay_seconds_) - replay_seconds_) * kNewSampleWeight;
}

// A busy standby meets the end of its archive again and again. Unless fetching ahead had a good run
// since it was last taken up, it takes more finds in a row the next time.
void Pace::ServerFoundNone() {
  const bool paid = std::exchange(delivered_, 0) >= kWorthwhileDeliveries;
  if (paid || finds_to_resume_ < kFewestFindsToResume) {
    finds_to_resume_ = kFewestFindsToResume;
  } else if (!resting()) {
    finds_to_resume_ = std::min(2 * finds_to_resume_, kMostFindsToResume);
  }
  finds_needed_ = finds_to_resume_;
  allowance_ = kFirstJobs;
}

void Pace::ServerFound(Lsn segment) {
  if (segment > std::exchange(last_found_, segment) && resting()) --finds_needed_;
}

void Pace::WatchOldest(Fetcher& fetcher, double now) {
  const FetchProcess* oldest = fetcher.oldest();
  if (oldest == nullptr || now < next_look_) return;
  next_look_ = now + kLookSeconds;
  const ProcessUsage usage = UsageOfTree(oldest->id().pid);
  bytes_per_fetch_ = std::max(bytes_per_fetch_, usage.resident_bytes);
  // One that computes or receives is using the processor or the link, which more would only share.
  if (!fetcher.times().typical() && usage.all_asleep && !oldest->receiving()) ++allowance_;
}

unsigned Pace::Jobs(Fetcher& fetcher, double now) {
  WatchOldest(fetcher, now);
  allowance_ = std::min<uint64_t>(allowance_ + (fetcher.fetched() - successes_seen_), max_jobs_);
  successes_seen_ = fetcher.fetched();
  double jobs = std::min<double>(
      allowance_, static_cast<double>(memory_bytes_) / static_cast<double>(bytes_per_fetch_));
  if (const auto fetch_seconds = fetcher.times().typical()) {
    jobs = std::min({jobs, std::ceil(kHeadroom * *fetch_seconds / replay_seconds_) + 1,
                     fetcher.times().useful()});
  }
  return std::max(static_cast<unsigned>(jobs), 1U);
}

}  // namespace walahead::restore
