#include "restore/client.h"

#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <future>
#include <thread>

#include "base/clock.h"
#include "restore/keeper.h"
#include "restore/log.h"
#include "restore/segment_check.h"
#include "restore/setting.h"
#include "restore/supplier.h"
#include "walahead/base/error.h"

namespace walahead::restore {
namespace {

// The supplier speaks twice a second.
constexpr double kSilenceSeconds = 5;
constexpr char kHowToDouble[] =
    R"(In restore_command, double each % inside the quotes: walahead-restore %f %p "cp /archive/%%f %%p")";

// The run that the server would have made without us: with its %p and %r, its output going to the
// server's log, and in the server's process group.
FetchOutcome RunForServer(const Options& options, const std::optional<DataDirectory>& pgdata) {
  std::string script = RestoreCommand(options.command)
                           .Expand(options.name, options.path,
                                   pgdata ? RestartPoint(*pgdata, options.name)
                                          : std::string(RestoreCommand::kNoRestartPoint));
  char shell[] = "/bin/sh";
  char option[] = "-c";
  char* const arguments[] = {shell, option, script.data(), nullptr};
  pid_t pid = 0;
  if (const int error = posix_spawn(&pid, shell, nullptr, nullptr, arguments, environ); error != 0)
    throw SystemError("run", shell, error);
  return AwaitCommand(pid);
}

// With no server, as under pg_rewind, a failure ends no recovery.
int RunChecked(const Options& options, const std::optional<DataDirectory>& pgdata) {
  FetchOutcome outcome = RunForServer(options, pgdata);
  const auto segment = SegmentId::Parse(options.name);
  if (!segment || !pgdata) return outcome.status;
  JudgeExit(outcome, options.path);
  CheckSegment(options.path, *segment, pgdata->control(), std::nullopt, outcome);
  if (outcome.kind != FetchOutcome::Kind::kWrong) return outcome.status;
  const bool is_empty = File::Open(options.path).Size() == 0;
  const std::string kept =
      is_empty ? "" : " The file is kept as " + Preserve(*pgdata, options.name, options.path) + ".";
  unlink(options.path.c_str());
  throw Error(ErrorCode::kRestoreFailed, "the command for ", options.name, " ", outcome.failure,
              ". Correct the command or the archive.", kept);
}

// With single % signs the server has filled in the command already. If the setting cannot be read,
// it is then good for this file alone, and nothing can be proven with it.
int RunFilledIn(const Options& options, const std::optional<DataDirectory>& pgdata,
                bool may_end_restore) {
  const std::string filled = RestoreCommand(options.command).Expand(options.name, options.path);
  if (filled.find(options.name) == filled.npos || filled.find(options.path) == filled.npos) {
    throw Error(ErrorCode::kBadInput,
                "the command needs both %f, the file to fetch, and %p, where to put it. ",
                options.other_way.empty() ? kHowToDouble : options.other_way);
  }
  if (may_end_restore) {
    throw Error(ErrorCode::kBadInput,
                "the server has filled in the command's %f and %p, so the end ",
                "of the archive cannot be proven with it. ", kHowToDouble);
  }
  Log(Concat("nothing is fetched ahead, since the command lacks %f or %p. ", kHowToDouble));
  return RunChecked(options, pgdata);
}

void StartBackground(Options options, const Recovery& recovery, const Spool& spool) {
  try {
    StartKeeper(options, recovery, spool);
  } catch (const std::exception& error) {
    Log(Concat("nothing is fetched ahead: ", error.what()));
    if (options.spool.empty() || !options.fetches_ahead) return spool.Remove();
    // It is still needed to remember what the archive has shown.
    options.fetches_ahead = false;
    return StartBackground(options, recovery, spool);
  }
  if (!options.fetches_ahead) return;
  Log(Concat("fetching WAL ahead of the server, up to ", options.jobs,
             options.jobs == 1 ? " segment" : " segments", " at once, into ",
             std::filesystem::canonical(spool.segments()).string(),
             options.warm ? "; data pages are read ahead too" : ""));
}

class Client {
 public:
  Client(const Options& options, const Recovery& recovery)
      : options_(options), recovery_(recovery) {}

  // Nothing if there is no background process to be had. One that was started for other settings,
  // or for an earlier start of the server, retires when it is called, and the next takes its place.
  std::optional<int> AskBackground() {
    for (const double deadline = MonotonicSeconds() + kSilenceSeconds;;) {
      std::optional<Spool> spool;
      try {
        spool.emplace(recovery_.pgdata);
      } catch (const Error& error) {
        Log(Concat("nothing is fetched ahead: ", error.what()));
        return std::nullopt;
      }
      const bool starts = spool->TryLock();
      if (starts) StartBackground(options_, recovery_, *spool);
      const auto address = ReadSmallFile(spool->address_path());
      const auto channel = address ? Channel::Connect(*address) : std::nullopt;
      if (const auto status = channel ? Converse(*channel) : std::nullopt) return status;
      if (starts || last_run_ || spool->given_up()) return std::nullopt;
      if (MonotonicSeconds() > deadline) {
        Log("the background process does not answer, so nothing is fetched ahead");
        spool->GiveUp();
        return std::nullopt;
      }
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
  }

  int AskOwnSupplier() {
    auto [ours, theirs] = Channel::Pair();
    Supplier supplier(options_, recovery_, nullptr, Spool::LastUsed(recovery_.pgdata));
    auto serving =
        std::async(std::launch::async, &Supplier::ServeOne, &supplier, std::move(theirs));
    // A second run would destroy what a command that uses up its file has just given.
    reuses_run_ = last_run_ && last_run_->status == 0 && Exists(options_.path);
    const std::optional<int> status = Converse(Channel(std::move(ours)));
    serving.get();
    return status.value_or(W_EXITCODE(kStopServer, 0));
  }

 private:
  std::optional<int> Converse(const Channel& channel) {
    channel.Send(
        {Message::kAsk, Greeting(options_, recovery_) + options_.path + "\n" + options_.name});
    while (const std::optional<Message> message = channel.Receive(kSilenceSeconds)) {
      if (message->kind == Message::kLog) {
        Log(message->text);
      } else if (message->kind == Message::kRun) {
        channel.Send({Message::kRan, Run()});
      } else if (message->kind == Message::kTake) {
        const bool taken = Take(message->text);
        channel.Send({taken ? Message::kTaken : Message::kNotTaken});
        if (taken) return 0;
      } else if (message->kind == Message::kAsRun) {
        return last_run_.value().status;
      } else if (message->kind == Message::kExit) {
        unlink(options_.path.c_str());
        return W_EXITCODE(std::stoi(message->text), 0);
      }
    }
    return std::nullopt;
  }

  std::string Run() {
    if (!std::exchange(reuses_run_, false)) {
      unlink(options_.path.c_str());
      last_run_ = RunForServer(options_, recovery_.pgdata);
    }
    return Concat(last_run_->status, " ", std::to_string(last_run_->seconds), " ",
                  std::to_string(last_run_->cpu_seconds), " ", last_run_->memory_bytes, " ",
                  last_run_->written_bytes);
  }

  bool Take(const std::string& fetched) const {
    try {
      MoveFile(fetched, options_.path);
      const SegmentId id = SegmentId::Parse(options_.name).value();
      if (!FaultInHeader(options_.path, id, recovery_.pgdata.control())) return true;
    } catch (const std::exception& error) {
      Log(Concat("could not take ", options_.name,
                 " from the spool, so it is fetched again: ", error.what()));
    }
    unlink(options_.path.c_str());
    return false;
  }

  const Options& options_;
  const Recovery& recovery_;
  std::optional<FetchOutcome> last_run_;
  bool reuses_run_ = false;
};

}  // namespace

int Restore(Options options) {
  const std::optional<DataDirectory> pgdata = ClusterOf(options.path);
  std::optional<RecoverySettings> settings;
  if (pgdata) settings = RecoverySettings::Read(pgdata->path(), pgdata->control().version);
  TakeCommandAsWritten(options, settings ? &*settings : nullptr);
  const auto startup = pgdata ? StartupProcess::OfCaller(pgdata->path()) : std::nullopt;
  if (!RestoreCommand(options.command).has_placeholders())
    return RunFilledIn(options, pgdata, startup && !settings->is_standby);
  if (!startup) {
    if (options.verbose)
      Log(options.name + ": running the command by itself, since no recovering server has called");
    return RunChecked(options, pgdata);
  }

  // Our paths go to the shell unquoted. The server's own are relative, and so are plain.
  const bool is_plain = MeansNothingToShell(pgdata->path());
  if (!is_plain) {
    std::filesystem::current_path(pgdata->path());
    options.path = "pg_wal" / std::filesystem::path(options.path).filename();
  }
  const Recovery recovery{is_plain ? *pgdata : DataDirectory("."), *startup, *settings};
  Client client(options, recovery);
  const std::optional<int> status = client.AskBackground();
  return status ? *status : client.AskOwnSupplier();
}

void ExitLike(int status) {
  if (WIFEXITED(status)) _exit(WEXITSTATUS(status));
  // The server shuts down quietly if that was SIGTERM, so the signal itself is passed on.
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  signal(WTERMSIG(status), SIG_DFL);
  raise(WTERMSIG(status));
  _exit(128 + WTERMSIG(status));
}

}  // namespace walahead::restore
