#include "base/process.h"

#include <unistd.h>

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

ProcessUsage UsageOfTree(pid_t pid) {
  const auto stat = StatOf(pid);
  if (!stat) return {};
  ProcessUsage usage{stat->state == 'S', stat->resident_bytes};
  std::istringstream children(ReadKernelFile(Concat("/proc/", pid, "/task/", pid, "/children")));
  for (pid_t child = 0; children >> child;) {
    const ProcessUsage below = UsageOfTree(child);
    usage.all_asleep &= below.all_asleep;
    usage.resident_bytes += below.resident_bytes;
  }
  return usage;
}

}  // namespace walahead
