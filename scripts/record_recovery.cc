// record_recovery PGDATA [ARCHIVE] watches a server from its start until it opens, and prints what
// test/native/recording.h reads.
#include <thread>

#include "../test/native/recording.h"
#include "server/monitor.h"
#include "status/estimator.h"

using namespace walahead;

int main(int argc, char** argv) {
  ServerMonitor monitor({.pgdata = argv[1], .uses_sql = false});
  Estimator estimator({.wal = {.paths = {argv + 2, argv + argc}}});
  Task task;
  std::cout.precision(14);
  for (;; std::this_thread::sleep_for(std::chrono::milliseconds(47))) {
    const auto server = monitor.Look();
    const bool is_open = server->phase == Phase::kOpen;
    if (!is_open && server->source != PositionSource::kProcess) continue;
    Look look{*server, *server->settings};
    if (!is_open) look.sample = server->activity.samples.all().back();
    if (!is_open && !estimator.outlook().forecast) {
      estimator.Renew(server, task);
      look.forecast = estimator.outlook().forecast;
    }
    Transfer(Writer{std::cout}, look);
    std::cout << '\n';
    if (is_open) return 0;
  }
}
