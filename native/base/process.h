// What /proc says about other processes. They end at any moment, so nothing here throws.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <vector>

namespace walahead {

struct ProcessStat {
  // 'R' running, 'S' asleep, 'D' waiting for a disk.
  char state;
  pid_t parent;
  // In clock ticks since boot.
  uint64_t started;
  uint64_t resident_bytes;
};

// Nothing for a process that has ended, even if nobody has reaped it.
std::optional<ProcessStat> StatOf(pid_t pid);

// A process, and not another that is later given its number.
struct ProcessId {
  pid_t pid = 0;
  uint64_t started = 0;

  static ProcessId Of(pid_t pid) { return {pid, StatOf(pid).value_or(ProcessStat{}).started}; }

  bool alive() const {
    const auto stat = StatOf(pid);
    return stat && stat->started == started;
  }
};

// Our own, but for the standard three.
std::vector<int> OpenDescriptors();

// As far as the kernel lists them.
std::vector<pid_t> ChildrenOf(pid_t pid);
std::vector<pid_t> DescendantsOf(pid_t pid);

}  // namespace walahead
