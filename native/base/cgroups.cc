#include "base/cgroups.h"

#include <optional>
#include <sstream>

#include "walahead/base/file.h"

namespace walahead {
namespace {

namespace fs = std::filesystem;

bool Lists(const std::string& list, const std::string& item) {
  return ("," + list + ",").find("," + item + ",") != std::string::npos;
}

std::optional<fs::path> CgroupIn(const std::string& file, const std::string& controller) {
  std::istringstream lines(ReadKernelFile(file));
  for (std::string id, controllers, path; std::getline(lines, id, ':') &&
                                          std::getline(lines, controllers, ':') &&
                                          std::getline(lines, path);) {
    if (Lists(controllers, controller)) return path;
  }
  return std::nullopt;
}

}  // namespace

std::vector<fs::path> CgroupFolders(const std::string& controller, const std::string& process,
                                    const std::string& root) {
  const auto own = CgroupIn(root + "/proc/" + process + "/cgroup", controller);
  const std::string file_system = controller.empty() ? "cgroup2" : "cgroup";
  std::istringstream mounts(ReadKernelFile(root + "/proc/self/mountinfo"));
  for (std::string line; own && std::getline(mounts, line);) {
    std::string ignored, mounted, mount_point, type, options;
    std::istringstream(line) >> ignored >> ignored >> ignored >> mounted >> mount_point;
    std::istringstream(line.substr(line.find(" - ") + 1)) >> ignored >> type >> ignored >> options;
    if (type != file_system || !Lists(options + ",", controller)) continue;

    std::vector<fs::path> folders{root + mount_point};
    for (const fs::path& part : own->lexically_relative(mounted)) {
      if (part == "." || part == "..") break;
      folders.push_back(folders.back() / part);
    }
    return folders;
  }
  return {};
}

}  // namespace walahead
