#include "restore/keeper.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <vector>

#include "base/error.h"
#include "restore/log.h"
#include "restore/supplier.h"

namespace walahead::restore {
namespace {

// After this many deaths of the supplier, the server is better off fetching by itself.
constexpr int kMaxSuppliers = 5;

sigset_t SetOf(std::initializer_list<int> signals) {
  sigset_t set;
  sigemptyset(&set);
  for (const int signal : signals) sigaddset(&set, signal);
  return set;
}

// All signals are blocked in both processes, and taken only here.
bool ToldToStop(timespec patience = {}) {
  const sigset_t stops = SetOf({SIGTERM, SIGINT, SIGQUIT, SIGHUP});
  return sigtimedwait(&stops, nullptr, &patience) > 0;
}

// The server signals its startup process's whole group, and waits for its pipes to be closed.
void LeaveServer(std::initializer_list<int> kept) {
  setsid();
  std::vector<int> open;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd"))
    open.push_back(std::stoi(entry.path().filename()));
  for (const int fd : open) {
    if (fd > STDERR_FILENO && std::ranges::find(kept, fd) == kept.end()) close(fd);
  }
  const File null = File::Open("/dev/null", O_RDWR);
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) dup2(null.fd(), fd);
}

// For a recovery that ends with no further call. Not every kind of log can be opened anew.
void LogThroughPostmaster(const Server& server, const std::string& line) {
  const Descriptor log(open(Concat("/proc/", server.postmaster, "/fd/2").c_str(),
                            O_WRONLY | O_APPEND | O_NONBLOCK | O_NOCTTY));
  Log(line, log.fd());
}

void Supply(const Options& options, const Server& server, const Spool& spool,
            const Descriptor& listener) {
  spool.Prepare(options.spool);
  Supplier supplier(options, server, spool, listener);
  supplier.Run([] { return ToldToStop(); });
  if (const auto summary = supplier.TakeSummary()) LogThroughPostmaster(server, *summary);
  supplier.StopTakingCalls();
  spool.Remove();
}

// Returns whether it ended as it should.
bool AwaitSupplier(pid_t supplier) {
  const sigset_t signals = SetOf({SIGCHLD, SIGTERM, SIGINT, SIGQUIT, SIGHUP});
  for (;;) {
    int status = 0;
    for (pid_t ended = 0; (ended = waitpid(-1, &status, WNOHANG)) > 0;) {
      if (ended == supplier) return status == 0;
    }
    const int signal = sigwaitinfo(&signals, nullptr);
    if (signal > 0 && signal != SIGCHLD) kill(supplier, SIGTERM);
  }
}

// Never returns into the client's code, whatever `work` does.
[[noreturn]] void ExitAfter(const std::function<void()>& work, int status_on_failure) {
  try {
    work();
    _exit(0);
  } catch (...) {
    _exit(status_on_failure);
  }
}

void Keep(const Options& options, const Server& server, const Spool& spool, Descriptor& listener) {
  LeaveServer({spool.fd(), listener.fd()});
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  for (int started = 0; started < kMaxSuppliers && server.recovering(); ++started) {
    const pid_t supplier = fork();
    if (supplier == 0) ExitAfter([&] { Supply(options, server, spool, listener); }, 1);
    if (supplier > 0 && AwaitSupplier(supplier)) return;
  }
  // Holding the lock with no socket tells each call to run the command itself.
  unlink(spool.socket_path().c_str());
  listener = Descriptor();
  LogThroughPostmaster(
      server,
      "the background process keeps failing, so the command is run for each file by itself");
  spool.RemoveSegments();
  while (server.recovering() && !ToldToStop({.tv_nsec = 100'000'000})) {
    while (waitpid(-1, nullptr, WNOHANG) > 0) continue;
  }
  spool.Remove();
}

}  // namespace

void StartKeeper(const Options& options, const Server& server, const Spool& spool) {
  unlink(spool.socket_path().c_str());
  std::optional<Descriptor> listener = Channel::Listen(spool.socket_path());
  if (!listener) throw SystemError("make a socket in", server.pgdata.wal_path());

  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, &before);
  const pid_t keeper = fork();
  if (keeper == 0) ExitAfter([&] { Keep(options, server, spool, *listener); }, 0);
  const int error = errno;
  sigprocmask(SIG_SETMASK, &before, nullptr);
  if (keeper < 0) throw SystemError("start", "a background process", error);
}

}  // namespace walahead::restore
