// The caps that its cgroups put on a process's use of a device.
#pragma once

#include <optional>
#include <string>

namespace walahead {

// Each is a second's worth, and is missing where there is no cap.
struct IoCaps {
  std::optional<double> reads;
  std::optional<double> read_bytes;
  std::optional<double> writes;
  std::optional<double> write_bytes;
};

// `disk` is "major:minor" of a whole disk. The others are as CgroupFolders takes them.
IoCaps ReadIoCaps(const std::string& disk, const std::string& process,
                  const std::string& root = "");

}  // namespace walahead
