// What a startup process is waiting for, from one look at it.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/system_call.h"
#include "server/session.h"
#include "server/startup_process.h"

namespace walahead {

enum class Phase { kStopped, kStarting, kSyncing, kRedo, kPaused, kCheckpoint, kOpen, kStopping };

// docs/status.md describes each.
enum class Cause {
  kReads,
  kOtherReads,
  kWalReads,
  kWrites,
  kCpu,
  kBufferScans,
  kDataSync,
  kCheckpoint,
  kArchive,
  kNotStreaming,
  kStream,
  kCaughtUp,
  kConflict,
  kPause,
  kApplyDelay,
  kFrozen,
  kUnknown,
};

// As in JSON: "redo", "other-reads".
std::string_view PhaseName(Phase phase);
std::string_view CauseName(Cause cause);

inline bool IsAnyOf(std::optional<Cause> cause, std::initializer_list<Cause> causes) {
  return std::ranges::find(causes, cause) != causes.end();
}

// Each part is missing where we have no right to see it.
struct Evidence {
  struct Standby {
    std::optional<bool> is_streaming;
    // The primary has much WAL that has not come.
    bool trails = false;
    bool has_primary = false;
    bool has_archive = false;
  };

  // Fills in all up to `fetch_pid`.
  static Evidence Of(const StartupProcess& startup);

  // As in ProcessStat; 0 if the process cannot be seen.
  char state = 0;
  std::optional<SystemCall> call;
  // That the call reads or writes.
  std::optional<FileKind> file;
  // Where in the kernel it sleeps.
  std::string kernel_function;
  StartupTitle title;
  // The restore_command that it is running.
  std::optional<pid_t> fetch_pid;

  Phase phase = Phase::kRedo;
  std::optional<Standby> standby;
  // Whether it has received WAL that it has not replayed.
  std::optional<bool> is_behind;
  bool has_apply_delay = false;
  std::optional<SqlWait> sql;
};

Cause CauseOf(const Evidence& evidence);

}  // namespace walahead
