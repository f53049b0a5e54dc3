// What /proc says about other processes. They end at any moment, so nothing here throws.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace walahead {

struct ProcessStat {
  // 'R' running, 'S' asleep, 'D' waiting for a disk.
  char state;
  pid_t parent;
  // In clock ticks since boot.
  uint64_t started;
  uint64_t resident_bytes;
  std::string name;
  bool has_reaped_child;
};

// Nothing for a process that has ended, even if nobody has reaped it.
std::optional<ProcessStat> StatOf(pid_t pid);

// A process, and not another that is later given its number.
struct ProcessId {
  pid_t pid = 0;
  uint64_t started = 0;

  static ProcessId Of(pid_t pid) { return {pid, StatOf(pid).value_or(ProcessStat{}).started}; }

  // In WallSeconds, to a few ticks of the clock.
  double started_at() const;

  friend bool operator==(const ProcessId&, const ProcessId&) = default;

  bool alive() const {
    const auto stat = StatOf(pid);
    return stat && stat->started == started;
  }
};

// Of an entry such as "wchan" or "fd/2".
std::string ProcessPath(pid_t pid, std::string_view entry);

// Its command line, or what it has put in that place.
std::string TitleOf(pid_t pid);

// The time for which it has run, or has waited only for a core.
std::optional<double> CpuSecondsOf(pid_t pid);

// Where such an entry as "cwd" or "fd/2" leads. Empty if that is hidden.
std::string LinkOf(pid_t pid, std::string_view entry);

std::vector<pid_t> AllProcesses();
std::vector<pid_t> ThreadsOf(pid_t pid);
std::vector<int> DescriptorsOf(pid_t pid);

// Our own, but for the standard three.
std::vector<int> OpenDescriptors();

std::vector<pid_t> ChildrenOf(pid_t pid);
std::vector<pid_t> DescendantsOf(pid_t pid);

}  // namespace walahead
