#include "status/speeds.h"

#include <algorithm>
#include <cmath>

namespace walahead {
namespace {

using Io = BlockDevice::Totals;

// Below this share of the time, waiting for the disk says little about its speed.
constexpr double kTellingShare = 0.25;
// A deep queue that yields less may be held by latency, and not by the cap that writes will meet.
constexpr double kTellingIops = 1000;
// Between fetches, so many reads a second tell their cost whatever their share.
constexpr double kTellingReads = 100;
// Writes whose mean lies between these are a mixture, which shows neither cap.
constexpr double kShortWriteBytes = 32 << 10;
constexpr double kLongWriteBytes = 128 << 10;
constexpr double kLeastWindowSeconds = 0.4;

// How many of the server's own reads one real read stands for, as when `follow` merges them.
double ReadsMerged(const ServerSnapshot& server, const Forecast& forecast, double real_bytes) {
  const Work work =
      forecast.WorkBetween(server.position, server.position + server.control.segment_size);
  const double ratio = work.requests > 0 ? real_bytes * work.requests / work.bytes : 1;
  return ratio >= 2 ? ratio : 1;
}

}  // namespace

double Speeds::ReplaySeconds(const Forecast& forecast, Lsn from, Lsn to) const {
  if (to <= from) return 0;
  const auto seconds_since = [&](Lsn start) {
    double sum = 0;
    for (const Stretch& part : forecast.Between(start, to)) sum += RedoSeconds(part.work);
    return sum;
  };
  const double covered = forecast.BytesCovered(from, to);
  const Lsn like = covered > 0 ? from : 0;
  const double per_byte = seconds_since(like) / std::max(forecast.BytesCovered(like, to), 1.0);
  return seconds_since(from) + (static_cast<double>(to - from) - covered) * per_byte;
}

// The kernel has any number of writes in flight.
double Speeds::CheckpointSeconds(const Forecast& forecast) const {
  double sum = 0;
  for (const Work& part : forecast.checkpoint)
    sum += std::max(writing.SecondsFor(part.requests, part.bytes, HUGE_VAL), part.cpu_seconds);
  return sum;
}

void SpeedLearner::Learn(const ServerSnapshot& server, const Forecast& forecast) {
  const ReplayActivity& activity = server.activity;
  const RecoverySettings& settings = *server.settings;
  in_flight_ = settings.prefetches ? settings.io_concurrency : 1;
  SampleWindow samples = activity.samples.Since(disturbed_until_);
  if (samples.empty()) samples = activity.samples;
  if (server.phase == Phase::kCheckpoint) samples = samples.Recent();
  if (samples.seconds() < kLeastWindowSeconds) return;

  const double bytes = samples.Growth(&Io::read_bytes) + samples.Growth(&Io::write_bytes);
  seen_bytes_per_second_ = std::max(seen_bytes_per_second_, bytes / samples.seconds());
  if (server.phase == Phase::kCheckpoint) LearnWrites(samples);
  if (server.phase != Phase::kRedo) return;
  const auto pace = activity.restored ? activity.restored->pace : activity.samples.pace();
  const double disk_share = LearnReads(samples, server, forecast, pace.has_value());
  if (pace) LearnPace(samples, server, forecast, *pace, disk_share);
}

// Returns the share of the time that it has put down to the disk.
double SpeedLearner::LearnReads(const SampleWindow& samples, const ServerSnapshot& server,
                                const Forecast& forecast, bool has_pace) {
  const double seconds = samples.seconds();
  const double reads = samples.Growth(&Io::reads);
  const double writes = samples.Growth(&Io::writes);
  const bool is_restoring = server.activity.restored.has_value();
  // Where reads are the traffic, a write waits behind them or for the page that one of them locks.
  const double disk_share = samples.HiddenDiskShare() +
                            samples.Share({Cause::kReads, Cause::kOtherReads}) +
                            (reads >= writes / 4 ? samples.Share({Cause::kWrites}) : 0);
  const bool is_bound = disk_share >= kTellingShare && reads > 0;
  if (!is_bound && !(is_restoring && reads >= kTellingReads * seconds)) return 0;

  // With no pace to go by, a server that does little but read spends its computing on reads too.
  const bool only_reads = disk_share >= 1 - kTellingShare && !has_pace;
  const double share = disk_share + (only_reads ? samples.Share({Cause::kCpu}) : 0);
  const double merged = ReadsMerged(server, forecast, samples.Growth(&Io::read_bytes) / reads);
  // Single reads beyond what its cgroup allows are someone else's.
  const double most = merged == 1 && caps_.reads ? *caps_.reads * seconds : reads;
  read_seconds_ = share * seconds / std::min(reads, most) / merged;
  const double iops = (reads + writes) / seconds;
  if (is_bound && !is_restoring && in_flight_ > 1 && iops >= kTellingIops) busy_iops_ = iops;
  return disk_share;
}

// What is not spent on reads goes with the segments in a restore, and otherwise with the records.
void SpeedLearner::LearnPace(const SampleWindow& samples, const ServerSnapshot& server,
                             const Forecast& forecast, const ReplayPace& pace, double disk_share) {
  using enum Cause;
  const double modelled = forecast.WorkBetween(pace.from, pace.to).cpu_seconds * pace.bytes() /
                          std::max(forecast.BytesCovered(pace.from, pace.to), 1.0);
  if (server.activity.restored) {
    const double seconds = pace.seconds * (1 - disk_share);
    cpu_scale_ = seconds > 0 && seconds < modelled ? seconds / modelled : 1;
    segment_seconds_ =
        std::max(seconds - modelled, 0.0) * server.control.segment_size / pace.bytes();
    return;
  }
  const double busy_share = 1 - disk_share -
                            samples.Share({kCaughtUp, kNotStreaming, kStream, kArchive, kPause,
                                           kApplyDelay, kConflict, kFrozen});
  if (busy_share >= kTellingShare && modelled > 0)
    cpu_scale_ = pace.seconds * busy_share / modelled;
}

// Short writes show the cap on requests, and long ones that on bytes.
void SpeedLearner::LearnWrites(const SampleWindow& samples) {
  const double writes = samples.Growth(&Io::writes);
  const double bytes = samples.Growth(&Io::write_bytes);
  const auto raise = [&samples](std::optional<double>& rate, double amount) {
    rate = std::max(rate.value_or(0), amount / samples.seconds());
  };
  if (bytes < writes * kShortWriteBytes) raise(write_iops_, writes);
  if (bytes > writes * kLongWriteBytes) raise(write_bytes_per_second_, bytes);
}

Speeds SpeedLearner::speeds(const DeviceFigures& stand_in) const {
  // A cap on reads alone hides the disk behind it, which must be much faster than the cap.
  DeviceFigures disk = caps_.reads || caps_.read_bytes ? kFastDisk : stand_in;
  if (busy_iops_ && !caps_.reads) disk.iops = *busy_iops_;
  if (disk_) {
    disk = {disk_->iops, disk_->bytes_per_second,
            disk_->latency_seconds.value_or(disk.latency_seconds)};
  }
  disk.bytes_per_second = std::max(disk.bytes_per_second, seen_bytes_per_second_);
  const auto capped = [&disk](std::optional<double> iops, std::optional<double> bytes_per_second) {
    return DeviceFigures{std::min(disk.iops, iops.value_or(HUGE_VAL)),
                         std::min(disk.bytes_per_second, bytes_per_second.value_or(HUGE_VAL)),
                         disk.latency_seconds};
  };

  Speeds speeds{capped(caps_.reads, caps_.read_bytes), capped(caps_.writes, caps_.write_bytes),
                in_flight_, cpu_scale_, segment_seconds_};
  if (read_seconds_) {
    speeds.reading.iops = 1 / *read_seconds_;
    speeds.reading.latency_seconds = std::min(disk.latency_seconds, *read_seconds_ * in_flight_);
  }
  speeds.writing.iops = write_iops_.value_or(speeds.writing.iops);
  speeds.writing.bytes_per_second =
      write_bytes_per_second_.value_or(speeds.writing.bytes_per_second);
  return speeds;
}

}  // namespace walahead
