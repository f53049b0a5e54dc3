#include "fetch/fetch.h"

#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <chrono>
#include <csignal>
#include <thread>

#include "base/clock.h"
#include "walahead/base/error.h"

namespace walahead {
namespace {

using Kind = FetchOutcome::Kind;

// The end of the output, where the cause mostly stands, as one line.
std::string Said(const std::string& log_path) {
  constexpr size_t kShownBytes = 2000;
  const auto log = File::OpenIfExists(log_path);
  if (!log) return "";
  const uint64_t size = log->Size();
  std::string tail(std::min<uint64_t>(size, kShownBytes), ' ');
  log->ReadAt(size - tail.size(), std::as_writable_bytes(std::span(tail)));
  std::string said;
  for (const char c : tail) {
    const bool blank = static_cast<unsigned char>(c) <= ' ';
    if (!blank || !(said.empty() || said.ends_with(' '))) said += blank ? ' ' : c;
  }
  said.erase(said.find_last_not_of(". ") + 1);
  return said.empty() ? "" : Concat(" (", size > kShownBytes ? "..." : "", said, ")");
}

FetchOutcome::Origin OriginOf(const File& file, double run_seconds) {
  // A file system's clock is coarse, and the run has ended a moment ago.
  constexpr double kSlackSeconds = 0.25;
  const std::chrono::duration<double> now = std::chrono::system_clock::now().time_since_epoch();
  const auto is_older = [&](const statx_timestamp& time) {
    return static_cast<double>(time.tv_sec) + time.tv_nsec / 1e9 <
           now.count() - run_seconds - kSlackSeconds;
  };
  struct statx times{};
  if (statx(file.fd(), "", AT_EMPTY_PATH, STATX_BTIME | STATX_MTIME, &times) != 0)
    return FetchOutcome::Origin::kWritten;
  if ((times.stx_mask & STATX_BTIME) != 0 && is_older(times.stx_btime))
    return FetchOutcome::Origin::kMoved;
  return is_older(times.stx_mtime) ? FetchOutcome::Origin::kOldTimestamp
                                   : FetchOutcome::Origin::kWritten;
}

// What a killed shell had started would go on, and be a running fetch all the same. If it was asked
// to end, it gets a moment to tidy up.
void EndGroup(pid_t group, int signal) {
  for (const double deadline = MonotonicSeconds() + (signal == SIGTERM ? 1 : 0);
       kill(-group, 0) == 0 && MonotonicSeconds() < deadline;) {
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  kill(-group, SIGKILL);
}

FetchOutcome Await(const RestoreCommand& command, const FetchProcess& process,
                   const std::string& name, const std::string& path, const std::string& destination,
                   const FetchCheck& check) {
  try {
    FetchOutcome outcome = AwaitCommand(process.id().pid);
    if (WIFSIGNALED(outcome.status)) EndGroup(process.id().pid, WTERMSIG(outcome.status));
    JudgeExit(outcome, destination.empty() ? path : destination);
    if (!destination.empty() && Exists(destination)) MoveFile(destination, path);
    if (check) check(name, path, outcome);
    if (!outcome.delivered()) outcome.failure += command.Censored(Said(process.log_path()));
    return outcome;
  } catch (const std::exception& error) {
    return {.kind = Kind::kBroken, .failure = Concat("failed (", error.what(), ")")};
  }
}

}  // namespace

FetchOutcome AwaitCommand(pid_t pid) {
  const double began = MonotonicSeconds();
  FetchOutcome outcome;
  rusage used{};
  while (wait4(pid, &outcome.status, 0, &used) < 0) {
    if (errno != EINTR) throw SystemError("wait for", "the command");
  }
  outcome.seconds = MonotonicSeconds() - began;
  for (const timeval& time : {used.ru_utime, used.ru_stime})
    outcome.cpu_seconds +=
        static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_usec) / 1e6;
  outcome.written_bytes = used.ru_oublock * 512;
  // The kernel begins a child's count at its parent's.
  rusage ours{};
  getrusage(RUSAGE_SELF, &ours);
  if (used.ru_maxrss > ours.ru_maxrss) outcome.memory_bytes = used.ru_maxrss * 1024;
  return outcome;
}

void JudgeExit(FetchOutcome& outcome, const std::string& path) {
  const std::optional<File> file = File::OpenIfExists(path, O_PATH);
  const bool has_bytes = file && file->Size() > 0;
  const int code = WEXITSTATUS(outcome.status);
  if (WIFSIGNALED(outcome.status)) {
    outcome.kind = Kind::kBroken;
    outcome.failure = Concat("was killed by signal ", WTERMSIG(outcome.status));
  } else if (code != 0) {
    outcome.kind = code > kHighestOrdinaryStatus ? Kind::kBroken : Kind::kFailed;
    outcome.wrote = has_bytes;
    outcome.failure =
        Concat(has_bytes ? "wrote part of a file, and then " : "", "exited with status ", code);
  } else if (!has_bytes) {
    outcome.kind = file ? Kind::kWrong : Kind::kFailed;
    outcome.failure =
        Concat("exited with status 0 but ", file ? "left an empty file" : "wrote no file");
  } else {
    outcome.kind = Kind::kWhole;
    outcome.origin = OriginOf(*file, outcome.seconds);
  }
}

Fetch::Fetch(std::string name, const RestoreCommand& command, FetchProcess process,
             const std::string& destination, FetchCheck check,
             std::shared_ptr<const Descriptor> wakeup)
    : name_(std::move(name)), process_(std::move(process)) {
  std::promise<FetchOutcome> promise;
  result_ = promise.get_future();
  // It has copies of all that it uses, since a command that hangs must not hold up our end.
  std::thread([command, process = process_, name = name_, path = path(), destination,
               check = std::move(check), wakeup = std::move(wakeup),
               promise = std::move(promise)]() mutable {
    promise.set_value(Await(command, process, name, path, destination, check));
    eventfd_write(wakeup->fd(), 1);
  }).detach();
}

Fetch::~Fetch() {
  if (!process_.id().alive()) RemoveTree(process_.folder());
}

bool Fetch::HasProgressed() {
  const uint64_t bytes = process_.ReceivedBytes();
  return bytes != std::exchange(received_bytes_, bytes);
}

void Fetch::MeasureMemory() { memory_bytes_ = std::max(memory_bytes_, process_.ResidentBytes()); }

std::optional<FetchOutcome> Fetch::TakeResult() {
  if (result_.wait_for(std::chrono::seconds(0)) != std::future_status::ready) return std::nullopt;
  FetchOutcome outcome = result_.get();
  outcome.memory_bytes = std::max(outcome.memory_bytes, memory_bytes_);
  return outcome;
}

}  // namespace walahead
