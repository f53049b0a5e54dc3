#include "restore/own_run.h"

#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "base/error.h"
#include "fetch/fetch_process.h"
#include "restore/log.h"
#include "restore/segment_check.h"
#include "restore/server.h"
#include "restore/spool.h"

namespace walahead::restore {
namespace {

using Kind = SegmentVerdict::Kind;

int RunShell(std::string script) {
  char shell[] = "/bin/sh";
  char option[] = "-c";
  char* const arguments[] = {shell, option, script.data(), nullptr};
  pid_t pid = 0;
  if (const int error = posix_spawn(&pid, shell, nullptr, nullptr, arguments, environ);
      error != 0) {
    throw SystemError("run", shell, error);
  }
  int status = 0;
  while (waitpid(pid, &status, 0) < 0) {
    if (errno != EINTR) throw SystemError("wait for", "the command");
  }
  return status;
}

OwnRun Refuse(const Options& options, const DataDirectory& pgdata, const std::string& fault) {
  unlink(options.path.c_str());
  const std::string complaint = Concat("the command for ", options.name,
                                       " exited with status 0, but gave a file that ", fault, ". ");
  // A standby treats such a file as one that is absent: it tries its other sources, and then again.
  if (IsStandby(pgdata)) {
    Log(complaint + "The server is told that it is not there yet.");
    return {W_EXITCODE(1, 0)};
  }
  Log(complaint +
      "Recovery is stopped, lest it end here and lose later transactions. Correct the command or "
      "the archive, and start "
      "the server again. To recover only this far, use the command without walahead-restore.");
  return {W_EXITCODE(kStopServer, 0)};
}

}  // namespace

OwnRun RunAlone(const Options& options, const std::optional<DataDirectory>& pgdata,
                bool after_others) {
  if (pgdata) AwaitStrays(Spool::SegmentsOf(*pgdata));
  const std::string restart_point =
      pgdata ? RestartPoint(*pgdata, options.name) : std::string(RestoreCommand::kNoRestartPoint);
  const int status =
      RunShell(RestoreCommand(options.command).Expand(options.name, options.path, restart_point));
  if (status != 0 || access(options.path.c_str(), F_OK) != 0) return {status};
  const auto segment = SegmentId::Parse(options.name);
  if (!segment || !pgdata) return {status, true};

  const SegmentVerdict verdict = CheckSegment(options.path, *segment, pgdata->control());
  if (verdict.kind == Kind::kWhole) return {status, true, true};
  if (after_others) {
    unlink(options.path.c_str());
    return RunAlone(options, pgdata, false);
  }
  return verdict.kind == Kind::kUnfinished ? OwnRun{status, true}
                                           : Refuse(options, *pgdata, verdict.fault);
}

void ExitLike(const OwnRun& run) {
  if (WIFEXITED(run.status)) _exit(WEXITSTATUS(run.status));
  // The server shuts down quietly if that was SIGTERM, so the signal itself is passed on.
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  signal(WTERMSIG(run.status), SIG_DFL);
  raise(WTERMSIG(run.status));
  _exit(128 + WTERMSIG(run.status));
}

}  // namespace walahead::restore
