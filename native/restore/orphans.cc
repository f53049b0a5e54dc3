#include "restore/orphans.h"

#include <unistd.h>

#include "fetch/fetch_process.h"
#include "walahead/base/file.h"
#include "walahead/base/text.h"

namespace walahead::restore {
namespace {

// A process's totals include those of the children that it has reaped.
uint64_t IoTotal(pid_t pid, const char* name) {
  return NumberIn(Concat("/proc/", pid, "/io"), name).value_or(0);
}

}  // namespace

Orphans::Orphans() : keeper_(getppid()), written_before_(IoTotal(keeper_, "wchar:")) {}

uint64_t Orphans::Written() const {
  if (getppid() != keeper_) return 0;
  uint64_t bytes = std::max(IoTotal(keeper_, "wchar:"), written_before_) - written_before_;
  // One that stays may be an SSH connection, which passes every segment on through a pipe.
  for (const pid_t orphan : ChildrenOf(keeper_))
    bytes += orphan == getpid() ? 0 : IoTotal(orphan, "write_bytes:");
  return bytes;
}

void EndOrphans() {
  std::vector<ProcessId> orphans;
  for (const pid_t pid : DescendantsOf(getpid())) orphans.push_back(ProcessId::Of(pid));
  EndProcesses(std::move(orphans), 0);
}

}  // namespace walahead::restore
