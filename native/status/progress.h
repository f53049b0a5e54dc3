// How far a recovery is, and when it will end: a snapshot, read in the light of the WAL ahead. This
// reads no file and no clock, and changes nothing.
#pragma once

#include "server/obstacles.h"
#include "status/speeds.h"

namespace walahead {

// What has been found in the WAL ahead.
struct Outlook {
  // When the forecast was made, and from which position.
  double at = 0;
  Lsn position = 0;
  std::optional<Forecast> forecast;
  // Why the latest attempt at one failed.
  std::optional<std::string> failure;
  // The one that the server has met, or will meet first.
  std::optional<Obstacle> obstacle;
  // The user has named the archive's folder.
  bool sees_archive = false;
};

// RecoveryProgress and Estimate in lib/core/bindings/monitor.ts explain the fields.
struct Progress {
  struct Reading {
    double reads;
    double seconds;
  };

  Lsn position = 0;
  std::optional<Lsn> end;
  std::optional<std::string_view> end_kind;
  std::optional<double> percent;
  std::optional<double> bytes_per_second;
  std::optional<double> eta_seconds;
  std::optional<std::string> why_no_eta;
  std::optional<uint64_t> lag_bytes;
  std::optional<Lsn> primary_lsn;
  std::optional<double> lag_age_seconds;
  std::optional<bool> closing;
  std::optional<Cause> cause;
  bool is_at_target = false;
  // The rest of redo with recovery_prefetch on, and off. Only while it is on.
  std::optional<std::pair<Reading, Reading>> prefetch_on_and_off;

  // The time left hangs on a speed of the disk that has not shown.
  bool needs_disk_speed = false;
  // Replay has taken much longer where it is than was foretold.
  bool is_overrun = false;
};

Progress ProgressOf(const ServerSnapshot& server, const Outlook& outlook,
                    const SpeedLearner& learner);

}  // namespace walahead
