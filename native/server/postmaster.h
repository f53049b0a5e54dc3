// A cluster's postmaster: what postmaster.pid says, and whether that process can be seen.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

namespace walahead {

// A server that is starting has not written every line yet.
struct PidFile {
  // Nothing if there is no such file. The process that it names may be dead.
  static std::optional<PidFile> Read(const std::string& pgdata);

  // The postmaster's id as we see it. From a host, that of a container's is not `pid`.
  std::optional<pid_t> FindProcess(const std::string& pgdata) const;

  // For a postmaster that we cannot find. Otherwise it may be in another container.
  bool HasDied() const;

  pid_t pid = 0;
  // When it started, and when it last wrote the file, in WallSeconds.
  int64_t started_at = 0;
  double written_at = 0;
  int port = 0;
  // The socket's folder, or "@" and its abstract name, or else the first address listened on.
  std::string host;
  // "starting", "ready", "standby" (no connections) or "stopping".
  std::string status;
  // Of its System V shared memory.
  int64_t memory_key = 0;
  int64_t memory_id = -1;
};

// A process id may have been used again, or come from another PID namespace.
bool IsPostmasterOf(pid_t pid, const std::string& pgdata);

// Whether it is certain that no server runs there.
bool IsStopped(const std::string& pgdata);

// Their data directories. Those of other users, and of other containers, cannot be seen.
std::vector<std::string> RunningClusters();

}  // namespace walahead
