#include "restore/keeper.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <random>
#include <vector>

#include "restore/log.h"
#include "restore/supplier.h"
#include "walahead/base/error.h"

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
  for (const int fd : OpenDescriptors()) {
    if (std::ranges::find(kept, fd) == kept.end()) close(fd);
  }
  const File null = File::Open("/dev/null", O_RDWR);
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) dup2(null.fd(), fd);
}

// For a recovery that ends with no further call. Not every kind of log can be opened anew.
void LogThroughPostmaster(const Recovery& recovery, const std::string& line) {
  const Descriptor log(open(Concat("/proc/", recovery.startup.postmaster(), "/fd/2").c_str(),
                            O_WRONLY | O_APPEND | O_NONBLOCK | O_NOCTTY));
  Log(line, log.fd());
}

void RunSupplier(const Options& options, const Recovery& recovery, const Spool& spool,
                 const Descriptor& listener, std::optional<double> last_used) {
  const pid_t keeper = getppid();
  Supplier supplier(options, recovery, &spool, last_used);
  // A client that finds us unresponsive removes the address, and must then be left to run alone.
  supplier.Serve(listener, [&] {
    return ToldToStop() || !recovery.startup.running() || !Exists(spool.address_path());
  });
  if (const auto summary = supplier.TakeSummary()) LogThroughPostmaster(recovery, *summary);
  // Each waiting client goes on without us.
  unlink(spool.address_path().c_str());
  while (Channel::Accept(listener)) continue;
  supplier.Close();
  if (getppid() != keeper) spool.Remove();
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

void Keep(const Options& options, const Recovery& recovery, const Spool& spool,
          Descriptor& listener, std::optional<double> last_used) {
  LeaveServer({spool.fd(), listener.fd()});
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  bool is_done = false;
  for (int started = 0; !is_done && started < kMaxSuppliers && recovery.startup.running();
       ++started) {
    const auto work = [&] {
      if (started > 0) {
        last_used = Spool::LastUsed(recovery.pgdata);
        spool.Prepare(options.fetches_ahead ? options.spool : "");
      }
      RunSupplier(options, recovery, spool, listener, last_used);
    };
    const pid_t supplier = fork();
    if (supplier == 0) ExitAfter(work, 1);
    is_done = supplier > 0 && AwaitSupplier(supplier);
  }
  unlink(spool.address_path().c_str());
  listener = Descriptor();
  if (!is_done && recovery.startup.running()) {
    LogThroughPostmaster(recovery,
                         "the background process keeps failing, so nothing is fetched ahead");
    spool.GiveUp();
    spool.RemoveSegments();
    while (recovery.startup.running() && !ToldToStop({.tv_nsec = 100'000'000})) {
      while (waitpid(-1, nullptr, WNOHANG) > 0) continue;
    }
  }
  EndOrphans();
  while (waitpid(-1, nullptr, WNOHANG) > 0) continue;
  spool.Remove();
}

}  // namespace

void StartKeeper(const Options& options, const Recovery& recovery, const Spool& spool) {
  const std::optional<double> last_used = Spool::LastUsed(recovery.pgdata);
  spool.TakeOver();
  spool.Prepare(options.fetches_ahead ? options.spool : "");
  std::random_device random;
  const std::string address = Concat("walahead-restore-", Hex(random(), 8), Hex(random(), 8));
  std::optional<Descriptor> listener = Channel::Listen(address);
  if (!listener) throw SystemError("make", "a socket");
  File::Open(spool.address_path(), O_WRONLY | O_CREAT | O_TRUNC)
      .WriteAt(0, std::as_bytes(std::span(address)));

  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, &before);
  const pid_t keeper = fork();
  if (keeper == 0) ExitAfter([&] { Keep(options, recovery, spool, *listener, last_used); }, 0);
  const int error = errno;
  sigprocmask(SIG_SETMASK, &before, nullptr);
  if (keeper < 0) throw SystemError("start", "a background process", error);
}

}  // namespace walahead::restore
