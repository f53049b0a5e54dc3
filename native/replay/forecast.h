// The work that is left in a recovery that is under way, within a budget of time.
//
// A modelled server first replays the latest WAL at no cost, which fills its buffers as the real
// ones are. It then goes on over the real page cache, and what it does is totalled by stretch. The
// segment at hand and the last of the WAL, which decides the last checkpoint, are read whole.
//
// The result is work and not time, so that it stays good while the real speeds are being learned.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "replay/modelled_server.h"
#include "replay/wal_sampler.h"
#include "wal/recovery_end.h"

namespace walahead {

struct ForecastOptions {
  // Its `pgdata` is the cluster, and must be among its paths.
  SourceOptions wal;
  Scenario scenario;
  // Replay has got at least this far.
  Lsn position = 0;
  // Where recovery stops, if before the end of the WAL; or what to look for, and from where.
  std::optional<Lsn> stop;
  std::optional<RecoveryTarget> target;
  Lsn search_from = 0;
  // No more than this is dirty in the page cache.
  uint64_t dirty_bytes = UINT64_MAX;
  double budget_seconds = 1;
};

struct Forecast {
  // The stretches, cut to that range. Each is taken to be even.
  std::vector<Stretch> Between(Lsn from, Lsn to) const;
  Work WorkBetween(Lsn from, Lsn to) const;
  double BytesCovered(Lsn from, Lsn to) const;

  EndOfWal end_of_wal;
  TargetSearch target;
  // In order, and without gaps from the position on. Those before it have no reads.
  std::vector<Stretch> stretches;
  // Their requests are writes: the short ones, which cost IOPS, and the long ones, which cost
  // bytes.
  std::array<Work, 2> checkpoint;
  // How much of the WAL that is left was read.
  double read_share = 1;
  // How many of the reads are prefetches of pages that redo then replaces without reading them.
  double wasted_share = 0;
};

Forecast MakeForecast(const ForecastOptions& options, Task& task);

}  // namespace walahead
