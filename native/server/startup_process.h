// The process that replays WAL, as /proc shows it.
#pragma once

#include <optional>
#include <string>

#include "base/process.h"
#include "server/process_title.h"

namespace walahead {

enum class FileKind { kRelation, kWal, kOther };

class StartupProcess {
 public:
  static std::optional<StartupProcess> Find(pid_t postmaster);
  // Nothing unless it is among our ancestors; so nothing under pg_rewind.
  static std::optional<StartupProcess> OfCaller(const std::string& pgdata);

  const ProcessId& id() const { return id_; }
  pid_t pid() const { return id_.pid; }
  pid_t postmaster() const { return postmaster_; }

  // False once recovery has ended or the server has gone.
  bool running() const;

  // Nothing once the process has ended.
  std::optional<StartupTitle> title() const { return StartupTitle::Parse(TitleOf(pid())); }

  // Only its own user, or root, can see its files.
  std::optional<FileKind> KindOfFile(int fd) const;
  // For a server with update_process_title off.
  std::optional<SegmentId> OpenSegment();
  // Nothing until it has a relation open.
  std::optional<bool> UsesDirectIo() const;

  // When the file was last written or renamed, if that was since the process started.
  std::optional<double> ChangedSinceStart(const std::string& path) const;

  // Whether it has slept since the last call, and not for a command or a file: in a pause or an
  // apply delay, for want of WAL, or because a signal has stopped it.
  bool StandsStill(double now);

 private:
  StartupProcess(ProcessId id, pid_t postmaster) : id_(id), postmaster_(postmaster) {}

  ProcessId id_;
  pid_t postmaster_;
  int wal_fd_ = 0;
  // The processor time that it had when it was first seen in its present sleep.
  std::string cpu_at_sleep_;
  std::optional<double> asleep_since_;
};

// Whether `pg_ctl promote` or pg_promote() has asked, and the server has not yet noticed.
bool PromotionIsRequested(const std::string& pgdata);

}  // namespace walahead
