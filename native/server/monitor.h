// The one place that knows a server. Each look reads its files, its processes and, where it takes
// connections, its answers, and gives all of that as one snapshot.
//
// The server may stop and start between two looks, and its data directory may be replaced.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "server/replay_position.h"
#include "server/session.h"
#include "server/snapshot.h"

namespace walahead {

struct MonitorOptions {
  // For looks that go on for long. Not a multiple of 100 ms, the slice in which cgroups throttle.
  static constexpr double kSparseSampleSeconds = 0.43;

  std::string pgdata;
  std::optional<int> assume_version;
  ConfigPlaces places;
  bool uses_sql = true;
  // By default, the socket in postmaster.pid.
  std::optional<std::string> dsn;
  // Looks that come sooner than this take no sample.
  double sample_seconds = 0;
};

// For one thread at a time.
class ServerMonitor {
 public:
  explicit ServerMonitor(MonitorOptions options) : options_(std::move(options)) {}

  // Waits no longer than that for SQL, and then goes by what it has. Throws if there is no data
  // directory that can be read.
  std::shared_ptr<const ServerSnapshot> Look(double sql_patience_seconds = 0);

 private:
  // What is known about one postmaster, from its start to its end.
  struct Postmaster {
    Postmaster(PidFile pid_file, const ServerSnapshot& server, bool has_just_started);

    PidFile file;
    // Its process id as we see it, if we do.
    const std::optional<pid_t> pid;
    // For a hidden server: it has changed a file, or answered, while we watched.
    bool has_shown_life;
    const ControlFile first_control;
    ReplayPosition replay;
    std::optional<WalReceiver> receiver;
    std::optional<Session> session;
  };

  void ReadDataDirectory(ServerSnapshot& server);
  void ReadPidFile(const ServerSnapshot& server);
  void ReadState(ServerSnapshot& server, bool samples, double sql_patience_seconds);
  void AskServer(ServerSnapshot& server, bool samples, double patience_seconds);
  void ReadSettings(ServerSnapshot& server);
  void ReadStream(ServerSnapshot& server);
  void ReadActivity(ServerSnapshot& server, bool sample_is_due);

  const MonitorOptions options_;
  uint64_t generation_ = 0;
  // The rest is of the present data directory.
  std::string identity_;
  std::shared_ptr<const ServerSnapshot> previous_;
  std::optional<Postmaster> postmaster_;
  double settings_due_ = 0;
  double sample_due_ = 0;
};

}  // namespace walahead
