#include "walahead/base/cores.h"

#include <sched.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <sstream>

#include "base/cgroups.h"
#include "walahead/base/file.h"

namespace walahead {
namespace {

constexpr double kUnlimited = std::numeric_limits<double>::infinity();

// From "QUOTA PERIOD". Having no quota reads "max" in version 2, and -1 in version 1.
double CoresIn(const std::string& text) {
  double quota = 0;
  double period = 0;
  std::istringstream(text) >> quota >> period;
  return quota > 0 && period > 0 ? quota / period : kUnlimited;
}

}  // namespace

unsigned AvailableCores(const std::string& root) {
  cpu_set_t allowed;
  double cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
  for (const auto& folder : CgroupFolders("cpu", "self", root)) {
    cores = std::min(cores, CoresIn(ReadKernelFile(folder / "cpu.cfs_quota_us") + " " +
                                    ReadKernelFile(folder / "cpu.cfs_period_us")));
  }
  for (const auto& folder : CgroupFolders("", "self", root))
    cores = std::min(cores, CoresIn(ReadKernelFile(folder / "cpu.max")));
  return std::max(static_cast<unsigned>(std::lround(cores)), 1U);
}

void LeaveCore(int core) {
  cpu_set_t allowed;
  if (core < 0 || sched_getaffinity(0, sizeof allowed, &allowed) != 0) return;
  cpu_set_t others = allowed;
  CPU_CLR(core, &others);
  if (CPU_COUNT(&others) > 0 && sched_setaffinity(0, sizeof others, &others) == 0)
    sched_setaffinity(0, sizeof allowed, &allowed);
}

}  // namespace walahead
