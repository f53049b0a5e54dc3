#include "server/startup_process.h"

#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

namespace walahead {
namespace {

// Redo also sleeps on its latch when a queue is full, but for 10 ms at a time.
constexpr double kLatchSleepSeconds = 0.015;
// Where the kernel does not say what it sleeps in, that may be a file on a network.
constexpr double kUnknownSleepSeconds = 0.25;

}  // namespace

std::optional<StartupProcess> StartupProcess::OfCaller(const std::string& pgdata) {
  const std::string lock = ReadSmallFile(pgdata + "/postmaster.pid", 32).value_or("");
  const auto postmaster = ParseInteger<pid_t>(lock.substr(0, lock.find('\n')));
  pid_t ancestor = getppid();
  for (auto stat = StatOf(ancestor); postmaster && stat; stat = StatOf(ancestor)) {
    if (stat->parent == *postmaster) return StartupProcess({ancestor, stat->started}, *postmaster);
    ancestor = stat->parent;
  }
  return std::nullopt;
}

bool StartupProcess::running() const {
  const auto stat = StatOf(id_.pid);
  return stat && stat->started == id_.started && stat->parent == postmaster_;
}

bool StartupProcess::StandsStill(double now) {
  const auto read = [this](const char* name) {
    return ReadKernelFile(Concat("/proc/", id_.pid, "/", name));
  };
  const char state = StatOf(id_.pid).value_or(ProcessStat{}).state;
  if (state == 'T') return true;
  const std::string function = state == 'S' ? read("wchan") : "";
  const bool is_hidden = function.size() <= 1;
  const bool on_latch = function.find("poll") != function.npos;
  if (state != 'S' || !(on_latch || (is_hidden && ChildrenOf(id_.pid).empty()))) {
    asleep_since_.reset();
    return false;
  }
  if (const std::string cpu = read("schedstat");
      std::exchange(cpu_at_sleep_, cpu) != cpu || !asleep_since_)
    asleep_since_ = now;
  return now - *asleep_since_ >= (on_latch ? kLatchSleepSeconds : kUnknownSleepSeconds);
}

bool PromotionIsRequested(const std::string& pgdata) { return Exists(pgdata + "/promote"); }

}  // namespace walahead
