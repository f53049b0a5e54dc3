// The work that is left in a recovery that is under way, within a budget of time.
//
// A modelled server first replays the latest WAL at no cost, which fills its buffers as the real
// ones are. It then goes on over the real page cache, and what it does is totalled by stretch.
// Where the budget does not reach, the start of each part stands for the rest of that part:
//
//   look-back   position                                                   end
//   ~~~~~~~~~~~~|==========================|==....|==....|==....|==....|==....|
//
// The result is work and not time, since only the caller sees what each kind of work costs.
#pragma once

#include <optional>
#include <vector>

#include "replay/modelled_server.h"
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

struct Work {
  double cpu_seconds = 0;
  // The part of that spent on searching shared buffers for the pages of dropped relations.
  double scan_seconds = 0;
  double requests = 0;
  double bytes = 0;
};

struct Stretch {
  Lsn start;
  Lsn end;
  // Its requests are reads.
  Work work;
};

struct Forecast {
  EndOfWal end_of_wal;
  TargetSearch target;
  // In order, and without gaps from the position on. Those before it have no reads.
  std::vector<Stretch> stretches;
  // Its requests are writes.
  Work checkpoint;
  // How much of the WAL that is left was read.
  double read_share = 1;
  // How many of the reads are prefetches of pages that redo then replaces without reading them.
  double lured_share = 0;
};

Forecast MakeForecast(const ForecastOptions& options, Task& task);

}  // namespace walahead
