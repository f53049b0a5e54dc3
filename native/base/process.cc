#include "base/process.h"

#include <unistd.h>

#include <filesystem>
#include <iterator>
#include <sstream>
#include <string>
#include <vector>

#include "base/file.h"
#include "base/text.h"

namespace walahead {

std::optional<ProcessStat> StatOf(pid_t pid) {
  const std::string text = ReadKernelFile(Concat("/proc/", pid, "/stat"));
  // The name before this may hold anything, spaces and brackets too.
  std::istringstream after_name(text.substr(text.rfind(')') + 1));
  const std::vector<std::string> fields{std::istream_iterator<std::string>(after_name), {}};
  // Numbered as in proc(5), where the state is the third.
  constexpr size_t kState = 3, kParent = 4, kStarted = 22, kResidentPages = 24;
  if (fields.size() <= kResidentPages - kState || fields[0] == "Z") return std::nullopt;
  const auto number = [&](size_t field) {
    return ParseInteger<uint64_t>(fields[field - kState]).value_or(0);
  };
  return ProcessStat{fields[0][0], static_cast<pid_t>(number(kParent)), number(kStarted),
                     number(kResidentPages) * getpagesize()};
}

std::vector<int> OpenDescriptors() {
  std::vector<int> open;
  std::error_code error;
  for (std::filesystem::directory_iterator entry("/proc/self/fd", error), end; entry != end;
       entry.increment(error)) {
    const int fd = ParseInteger<int>(entry->path().filename().string()).value_or(0);
    if (fd > STDERR_FILENO) open.push_back(fd);
  }
  return open;
}

std::vector<pid_t> ChildrenOf(pid_t pid) {
  std::vector<pid_t> children;
  std::error_code error;
  for (std::filesystem::directory_iterator thread(Concat("/proc/", pid, "/task"), error), end;
       thread != end; thread.increment(error)) {
    std::istringstream listed(ReadKernelFile(thread->path() / "children"));
    children.insert(children.end(), std::istream_iterator<pid_t>(listed), {});
  }
  return children;
}

std::vector<pid_t> DescendantsOf(pid_t pid) {
  std::vector<pid_t> all = ChildrenOf(pid);
  for (size_t i = 0; i < all.size(); ++i) std::ranges::copy(ChildrenOf(all[i]), back_inserter(all));
  return all;
}

}  // namespace walahead
