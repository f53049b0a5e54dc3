// How fast a real server gets through its work, in the terms of the model that `analyze` runs.
#pragma once

#include "model/disk_queue.h"
#include "replay/forecast.h"
#include "server/snapshot.h"
#include "storage/io_caps.h"

namespace walahead {

struct Speeds {
  double RedoSeconds(const Work& work) const {
    return work.cpu_seconds * cpu_scale + reading.SecondsFor(work.requests, work.bytes, in_flight);
  }
  // What the forecast does not reach, such as WAL that has arrived since, is taken to be like the
  // rest.
  double ReplaySeconds(const Forecast& forecast, Lsn from, Lsn to) const;
  double CheckpointSeconds(const Forecast& forecast) const;

  // A cgroup can cap the two differently.
  DeviceFigures reading;
  DeviceFigures writing;
  // How many reads the server keeps in flight.
  double in_flight = 1;
  // As in Scenario.
  double cpu_scale = 1;
  // What a segment from the archive costs, beyond replaying it.
  double segment_seconds = 0;
};

// Stand-ins for what is not known of a disk: the presets gp3, azure-p10 and nvme.
inline constexpr DeviceFigures kUsualDisk{3000, 125 << 20, 0.001};
inline constexpr DeviceFigures kSlowDisk{500, 100e6, 0.002};
inline constexpr DeviceFigures kFastDisk{400'000, 2000 << 20, 0.0001};

// Learns from a recovery's samples, and reads nothing itself. A figure stands until there is a
// newer.
class SpeedLearner {
 public:
  // From a trial of the disk, or from a planner, which does not learn the latency.
  struct KnownDisk {
    double iops;
    double bytes_per_second;
    std::optional<double> latency_seconds;
  };

  void SetDisk(const KnownDisk& disk) { disk_ = disk; }
  void SetCaps(const IoCaps& caps) { caps_ = caps; }
  // We have read from the disk until that moment, and its counts cannot tell us from the server.
  void IgnoreSamplesBefore(double moment) { disturbed_until_ = moment; }

  // `forecast` may have no stretches yet.
  void Learn(const ServerSnapshot& server, const Forecast& forecast);

  Speeds speeds(const DeviceFigures& stand_in) const;

 private:
  double LearnReads(const SampleWindow& samples, const ServerSnapshot& server,
                    const Forecast& forecast, bool has_pace);
  void LearnPace(const SampleWindow& samples, const ServerSnapshot& server,
                 const Forecast& forecast, const ReplayPace& pace, double disk_share);
  void LearnWrites(const SampleWindow& samples);

  std::optional<KnownDisk> disk_;
  IoCaps caps_;
  double disturbed_until_ = 0;
  double in_flight_ = 1;
  double cpu_scale_ = 1;
  double segment_seconds_ = 0;
  // What redo waits for one read.
  std::optional<double> read_seconds_;
  // What the device gave while it was kept busy, and the most bytes that it has been seen to move.
  std::optional<double> busy_iops_;
  double seen_bytes_per_second_ = 0;
  std::optional<double> write_iops_;
  std::optional<double> write_bytes_per_second_;
};

}  // namespace walahead
