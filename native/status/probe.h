// Whether a server should be left running: it is open, it is getting on, or it waits for a reason
// that a restart would not remove. It fails only on evidence, never for what we cannot see.
#pragma once

#include "server/snapshot.h"

namespace walahead {

struct Health {
  bool is_healthy;
  // ProbeFinding in lib/core/bindings/monitor.ts lists them.
  std::string_view finding;
  // Of a restore_command that is stuck.
  pid_t fetch_pid = 0;
  double fetch_seconds = 0;
};

class Probe {
 public:
  // Call it after each look. A bad verdict on a recovery may yet turn, and a good one stands.
  Health Judge(const ServerSnapshot& server, double stuck_after_seconds);

 private:
  Health JudgeFetch(const ServerSnapshot& server, pid_t pid, double stuck_after_seconds);

  // The restore_command, and the work that it had done when it was first seen.
  std::pair<pid_t, uint64_t> first_work_;
};

}  // namespace walahead
