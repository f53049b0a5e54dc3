// How far one startup process has replayed, from the best source that there is at each look.
#pragma once

#include <optional>

#include "server/snapshot.h"

namespace walahead {

// For one postmaster. After a backend's crash there is a new startup process, further back.
class ReplayPosition {
 public:
  // Without a postmaster that we can see, only SQL and pg_control tell anything.
  ReplayPosition(std::optional<pid_t> postmaster, const ControlFile& control)
      : postmaster_(postmaster), first_control_(control) {}

  // Sets the position, its source, the timeline, the startup process and its direct I/O.
  void Locate(ServerSnapshot& server);

  // After a backend's crash, the files say "in production" until the data directory is synced.
  bool IsSyncingAfterCrash(const ControlFile& control);

  // The server is a primary now.
  void End(const ControlFile& control) {
    if (position_ != 0) *this = ReplayPosition(postmaster_, control);
  }

  const std::optional<StartupProcess>& startup() const { return startup_; }

 private:
  std::optional<StartupTitle> ReadTitle(const ControlFile& control);
  bool MinRecoveryPointTrailsReplay(const ServerSnapshot& server) const;

  std::optional<pid_t> postmaster_;
  ControlFile first_control_;
  std::optional<StartupProcess> startup_;
  Lsn position_ = 0;
  Timeline timeline_ = 0;
  // During the last checkpoint the process shows none.
  bool has_shown_segment_ = false;
  std::optional<bool> direct_io_;
  // Searching /proc is dear on a host with many processes.
  Backoff startup_search_{0.02, 5};
  Backoff direct_io_search_{0.1, 10};
};

}  // namespace walahead
