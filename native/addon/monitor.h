// The object behind lib/postgres/monitor.ts.
#pragma once

#include "server/monitor.h"
#include "status/estimator.h"
#include "status/probe.h"

namespace walahead::addon {

struct MonitoredServer {
  MonitoredServer(MonitorOptions looking, EstimatorOptions estimating)
      : monitor(std::move(looking)), estimator(std::move(estimating)) {}

  ServerMonitor monitor;
  Estimator estimator;
  Probe probe;
  // Null if the latest look has failed.
  std::shared_ptr<const ServerSnapshot> latest;
};

}  // namespace walahead::addon
