#include "archive/restore_command.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <thread>

#include "base/clock.h"

namespace walahead {
namespace {

// As the server's wal_retrieve_retry_interval.
constexpr double kRetrySeconds = 5;

// The shell keeps the statuses above this for a command that it could not run, or that was killed.
constexpr int kHighestOrdinaryStatus = 125;

std::string TemporaryRoot() {
  const char* root = std::getenv("TMPDIR");
  return root != nullptr && *root != '\0' ? root : "/tmp";
}

bool MeansNothingToShell(std::string_view path) {
  return std::ranges::all_of(path, [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '/' || c == '.' || c == '_' || c == '-';
  });
}

std::string LastLine(const std::string& path) {
  std::string text = ReadSmallFile(path).value_or("");
  text.erase(text.find_last_not_of("\r\n. ") + 1);
  return text.substr(text.rfind('\n') + 1, 300);
}

}  // namespace

RestoreCommand::RestoreCommand(std::string command, Task& task)
    : command_(std::move(command)),
      task_(task),
      folder_(TemporaryRoot(), "walahead-restore-"),
      folder_file_(File::Open(folder_.path(), O_RDONLY | O_DIRECTORY)) {
  if (command_.find("%f") == std::string::npos || command_.find("%p") == std::string::npos) {
    throw Error(ErrorCode::kBadInput,
                "the restore command needs both %f, the file to fetch, and %p, where to put it, "
                "as in 'cp /archive/%f %p'.");
  }
}

RestoreCommand::~RestoreCommand() {
  for (const auto& [name, attempt] : fetches_) Discard(name, attempt);
}

std::string RestoreCommand::Substitute(const std::string& name) const {
  // No quoting is right in every place that %p may stand, so give a path that needs none.
  const std::string path = MeansNothingToShell(folder_.path())
                               ? PathOf(name)
                               : Concat("/proc/", getpid(), "/fd/", folder_file_.fd(), "/", name);
  std::string text;
  for (size_t i = 0; i < command_.size(); ++i) {
    const char code = command_[i] == '%' ? command_[i + 1] : '\0';
    if (code == 'f' || code == 'p' || code == '%') {
      text += code == 'f' ? name : code == 'p' ? path : "%";
      ++i;
    } else {
      text += command_[i];
    }
  }
  return text;
}

pid_t RestoreCommand::Spawn(const std::string& name) const {
  std::string script = Substitute(name);
  const std::string log = PathOf(name) + ".log";
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log.c_str(),
                                   O_WRONLY | O_CREAT | O_TRUNC, 0600);
  posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);

  // A group of its own, so that all of it can be stopped; and none of the host's signal settings.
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
  const int error = posix_spawn(&pid, shell, &actions, &attributes, arguments, environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw SystemError("run the restore command for", name, error);
  return pid;
}

void RestoreCommand::Reap(const std::string& name, Attempt& attempt) {
  int status = 0;
  if (waitpid(attempt.pid, &status, WNOHANG) == 0) return;
  const bool fetched = status == 0 && access(PathOf(name).c_str(), F_OK) == 0;
  attempt.state = fetched ? State::kFetched : State::kAbsent;
  attempt.ended = MonotonicSeconds();
  if (fetched) return;

  // The command itself is never shown, as it may hold a password.
  const std::string said = LastLine(PathOf(name) + ".log");
  attempt.failure = WIFSIGNALED(status) ? Concat("was killed by signal ", WTERMSIG(status))
                    : status == 0       ? "wrote no file"
                                        : Concat("exited with status ", WEXITSTATUS(status));
  if (!said.empty()) attempt.failure += " (" + said + ")";
  if (WIFSIGNALED(status) || WEXITSTATUS(status) > kHighestOrdinaryStatus) {
    throw Error(ErrorCode::kRestoreFailed, "the restore command for ", name, " ", attempt.failure,
                ". Try it by hand, as this user.");
  }
}

void RestoreCommand::Discard(const std::string& name, const Attempt& attempt) const {
  if (attempt.state == State::kRunning) {
    kill(-attempt.pid, SIGKILL);
    waitpid(attempt.pid, nullptr, 0);
  }
  unlink(PathOf(name).c_str());
  unlink((PathOf(name) + ".log").c_str());
}

RestoreCommand::State RestoreCommand::Fetch(const std::string& name, bool wait) {
  auto known = fetches_.find(name);
  if (known != fetches_.end() && known->second.state == State::kAbsent &&
      MonotonicSeconds() - known->second.ended > kRetrySeconds) {
    Discard(name, known->second);
    fetches_.erase(known);
    known = fetches_.end();
  }
  if (known == fetches_.end()) known = fetches_.emplace(name, Attempt{.pid = Spawn(name)}).first;

  Attempt& attempt = known->second;
  while (attempt.state == State::kRunning) {
    Reap(name, attempt);
    if (!wait || attempt.state != State::kRunning) break;
    task_.ThrowIfCancelled();
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return attempt.state;
}

void RestoreCommand::KeepOnly(const std::vector<std::string>& segments) {
  std::erase_if(fetches_, [&](const auto& fetch) {
    const auto& [name, attempt] = fetch;
    if (name.ends_with(".history") || std::ranges::find(segments, name) != segments.end())
      return false;
    Discard(name, attempt);
    return true;
  });
}

}  // namespace walahead
