#include "fetch/fetch_process.h"

#include <spawn.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <filesystem>
#include <sstream>
#include <thread>
#include <tuple>

#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"

namespace walahead {
namespace {

namespace fs = std::filesystem;

// The dot keeps listings of WAL out of these folders.
constexpr std::string_view kFolderPrefix = ".fetch-";
constexpr double kSecondsToTidyUp = 2;

// Some tools fetch ahead by themselves, which beside our fetches would only get the same files many
// times over. These settings turn that off, unless the command itself says otherwise.
constexpr std::string_view kOneFileOnly[] = {"WALG_DOWNLOAD_CONCURRENCY=1",
                                             "PGBACKREST_ARCHIVE_ASYNC=n"};

std::vector<char*> Environment() {
  std::vector<char*> variables;
  for (const std::string_view ours : kOneFileOnly)
    variables.push_back(const_cast<char*>(ours.data()));
  for (char** each = environ; *each != nullptr; ++each) {
    const auto replaces = [theirs = std::string_view(*each)](std::string_view ours) {
      return theirs.starts_with(ours.substr(0, ours.find('=') + 1));
    };
    if (std::ranges::none_of(kOneFileOnly, replaces)) variables.push_back(*each);
  }
  variables.push_back(nullptr);
  return variables;
}

// The shell first waits for a line from `gate`, and ends if the pipe is closed without one.
pid_t Spawn(const std::string& command, const Descriptor& gate, const File& log) {
  std::string script = "read -r _ || exit; exec </dev/null; " + command;
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, gate.fd(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, log.fd(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, log.fd(), STDERR_FILENO);

  // None of the host's signals, and none of its settings for them.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

  char shell[] = "/bin/sh";
  char option[] = "-c";
  char* const arguments[] = {shell, option, script.data(), nullptr};
  pid_t pid = 0;
  const int error =
      posix_spawn(&pid, shell, &actions, &attributes, arguments, Environment().data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw SystemError("run", shell, error);
  return pid;
}

}  // namespace

FetchProcess::FetchProcess(std::string folder, ProcessId id, double patience_seconds)
    : folder_(std::move(folder)),
      id_(id),
      patience_seconds_(patience_seconds),
      quiet_since_(MonotonicSeconds()) {}

FetchProcess FetchProcess::Start(const RestoreCommand& command, const std::string& name,
                                 const std::string& parent, double patience_seconds,
                                 const std::string& permit) {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) throw SystemError("prepare to fetch", name);
  const Descriptor gate(ends[0]);
  const Descriptor opener(ends[1]);
  std::string folder = Concat(parent, "/", kFolderPrefix, "XXXXXX");
  if (mkdtemp(folder.data()) == nullptr) throw SystemError("make a folder in", parent);
  FetchProcess process(folder, {}, patience_seconds);
  try {
    const File log = File::Open(process.log_path(), O_WRONLY | O_CREAT | O_APPEND);
    process.id_ = ProcessId::Of(Spawn(command.Expand(name, folder + "/" + name), gate, log));
  } catch (const Error&) {
    RemoveTree(folder);
    throw;
  }
  // The text of a link appears whole, and needs no block of a disk that may be full.
  const std::string record =
      Concat(process.id_.pid, " ", process.id_.started, " ", static_cast<int>(patience_seconds));
  // Only a fetch that can be found again may begin. Any other ends as a failure.
  if (symlink(record.c_str(), (folder + "/process").c_str()) == 0 &&
      access(permit.c_str(), F_OK) == 0)
    std::ignore = write(opener.fd(), "\n", 1);
  return process;
}

std::vector<FetchProcess> FetchProcess::FindStrays(const std::string& parent) {
  std::vector<FetchProcess> strays;
  std::error_code error;
  for (fs::directory_iterator entry(parent, error), end; entry != end; entry.increment(error)) {
    if (!entry->path().filename().string().starts_with(kFolderPrefix)) continue;
    ProcessId id;
    double patience_seconds = 0;
    std::error_code ignored;
    std::istringstream(fs::read_symlink(entry->path() / "process", ignored)) >> id.pid >>
        id.started >> patience_seconds;
    if (id.alive()) {
      strays.push_back({entry->path(), id, patience_seconds});
    } else {
      RemoveTree(entry->path());
    }
  }
  return strays;
}

// Whatever the name, since a tool may write to a temporary file beside its destination.
uint64_t FetchProcess::ReceivedBytes() const {
  uint64_t bytes = 0;
  std::error_code error;
  for (fs::directory_iterator entry(folder_, error), end; entry != end; entry.increment(error)) {
    struct stat status{};
    if (entry->path() != log_path() && stat(entry->path().c_str(), &status) == 0)
      bytes += status.st_size;
  }
  return bytes;
}

bool FetchProcess::QuietFor(double seconds) {
  const double now = MonotonicSeconds();
  if (now - quiet_since_ < seconds) return false;
  if (const uint64_t bytes = ReceivedBytes(); bytes == std::exchange(received_bytes_, bytes))
    return true;
  quiet_since_ = now;
  return false;
}

void FetchProcess::End() {
  const double now = MonotonicSeconds();
  if (!asked_to_end_) {
    asked_to_end_ = now;
    kill(-id_.pid, SIGTERM);
  } else if (now - *asked_to_end_ > kSecondsToTidyUp) {
    kill(-id_.pid, SIGKILL);
  }
}

void AwaitAll(std::vector<FetchProcess> processes) {
  while (!processes.empty()) {
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
    std::erase_if(processes, [](const FetchProcess& each) { return !each.id().alive(); });
    for (FetchProcess& each : processes) {
      if (each.QuietFor(each.patience_seconds())) each.End();
    }
  }
}

}  // namespace walahead
