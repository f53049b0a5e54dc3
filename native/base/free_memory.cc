#include "base/free_memory.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <optional>
#include <vector>

#include "base/cgroups.h"
#include "walahead/base/file.h"
#include "walahead/base/text.h"

namespace walahead {
namespace {

namespace fs = std::filesystem;

struct Hierarchy {
  // As CgroupFolders takes it.
  const char* controller;
  std::vector<const char*> limits;
  const char* usage;
  // Counted in the usage, but given up on demand. Shared memory is not among them.
  std::vector<const char*> reclaimable;
};

uint64_t RoomIn(const fs::path& folder, const Hierarchy& hierarchy, bool counts_cache) {
  uint64_t limit = UINT64_MAX;
  for (const char* name : hierarchy.limits)
    limit = std::min(limit, NumberIn(folder / name).value_or(limit));
  uint64_t used = NumberIn(folder / hierarchy.usage).value_or(0);
  for (const char* name : hierarchy.reclaimable) {
    if (counts_cache) used -= std::min(used, NumberIn(folder / "memory.stat", name).value_or(0));
  }
  return limit - std::min(limit, used);
}

uint64_t LeastRoom(const std::string& root, const std::string& process, bool counts_cache) {
  const Hierarchy hierarchies[] = {
      {"memory",
       {"memory.limit_in_bytes"},
       "memory.usage_in_bytes",
       {"total_active_file", "total_inactive_file"}},
      {"", {"memory.max", "memory.high"}, "memory.current", {"active_file", "inactive_file"}},
  };
  const auto kilobytes =
      NumberIn(root + "/proc/meminfo", counts_cache ? "MemAvailable:" : "MemFree:");
  uint64_t free = kilobytes ? *kilobytes << 10 : sysconf(_SC_AVPHYS_PAGES) * getpagesize();
  for (const Hierarchy& hierarchy : hierarchies) {
    for (const fs::path& folder : CgroupFolders(hierarchy.controller, process, root))
      free = std::min(free, RoomIn(folder, hierarchy, counts_cache));
  }
  return free;
}

}  // namespace

uint64_t FreeMemory(const std::string& root, const std::string& process) {
  return LeastRoom(root, process, true);
}

uint64_t UnusedMemory() { return LeastRoom("", "self", false); }

uint64_t DefaultMaxCache(uint64_t free_bytes) {
  const uint64_t megabytes = free_bytes >> 20;
  return std::max({megabytes / 4, std::min<uint64_t>(megabytes / 2, 256), uint64_t{8}}) << 20;
}

uint64_t DirtyBytes() {
  const auto dirty = NumberIn("/proc/meminfo", "Dirty:");
  return dirty ? (*dirty + NumberIn("/proc/meminfo", "Writeback:").value_or(0)) << 10 : UINT64_MAX;
}

}  // namespace walahead
