// Takes from a packed backup the few files that are needed to check it.
#pragma once

#include <string>
#include <vector>

#include "walahead/base/task.h"

namespace walahead {

struct PackedFile {
  // Within the tar file, with no "./" before it.
  std::string path;
  uint64_t size;
};

// Lists the files of a tar file, to its very end. Into `folder`, which is ours, go its folders, and
// its files that `wanted` matches as a POSIX extended regular expression. Links are left out.
std::vector<PackedFile> UnpackTar(const std::string& tar, const std::string& folder,
                                  const std::string& wanted, Task& task);

// Writes the file as it is once it is expanded.
void ExpandFile(const std::string& from, const std::string& to, Task& task);

}  // namespace walahead
