// What /proc says about other processes. They end at any moment, so nothing here throws.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>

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

struct ProcessUsage {
  bool all_asleep = true;
  uint64_t resident_bytes = 0;
};

// Of a process and its descendants, as far as the kernel lists them.
ProcessUsage UsageOfTree(pid_t pid);

}  // namespace walahead
