// Where the limits of a process are written down.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace walahead {

// The folders of a process's cgroup and of those above it, as far as they are mounted here.
// `controller` names a hierarchy of version 1, or is empty for version 2. `process` is an id or
// "self", and `root` stands before every path, for tests.
std::vector<std::filesystem::path> CgroupFolders(const std::string& controller,
                                                 const std::string& process,
                                                 const std::string& root = "");

}  // namespace walahead
