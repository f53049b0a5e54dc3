#include "storage/io_caps.h"

#include <algorithm>
#include <sstream>

#include "base/cgroups.h"
#include "walahead/base/file.h"
#include "walahead/base/text.h"

namespace walahead {
namespace {

struct CapNames {
  std::optional<double> IoCaps::* cap;
  const char* version1_file;
  const char* version2_key;
};

constexpr CapNames kCaps[] = {{&IoCaps::reads, "blkio.throttle.read_iops_device", "riops="},
                              {&IoCaps::read_bytes, "blkio.throttle.read_bps_device", "rbps="},
                              {&IoCaps::writes, "blkio.throttle.write_iops_device", "wiops="},
                              {&IoCaps::write_bytes, "blkio.throttle.write_bps_device", "wbps="}};

// Lowers the cap to the number after `key` on the disk's line. "max" is not a number.
void Lower(std::optional<double>& cap, const std::string& file, const std::string& disk,
           std::string_view key) {
  std::istringstream lines(ReadKernelFile(file));
  for (std::string line; std::getline(lines, line);) {
    std::istringstream words(line);
    std::string word;
    if (!(words >> word) || word != disk) continue;
    while (words >> word) {
      if (!word.starts_with(key)) continue;
      const auto value =
          static_cast<double>(ParseInteger<uint64_t>(word.substr(key.size())).value_or(0));
      if (value > 0) cap = std::min(cap.value_or(value), value);
    }
  }
}

}  // namespace

IoCaps ReadIoCaps(const std::string& disk, const std::string& process, const std::string& root) {
  IoCaps caps;
  for (const auto& folder : CgroupFolders("blkio", process, root)) {
    for (const CapNames& each : kCaps) Lower(caps.*each.cap, folder / each.version1_file, disk, "");
  }
  for (const auto& folder : CgroupFolders("", process, root)) {
    for (const CapNames& each : kCaps)
      Lower(caps.*each.cap, folder / "io.max", disk, each.version2_key);
  }
  return caps;
}

}  // namespace walahead
