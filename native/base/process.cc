#include "base/process.h"

#include <unistd.h>

#include <filesystem>
#include <iterator>
#include <sstream>
#include <string>
#include <vector>

#include "base/clock.h"
#include "walahead/base/file.h"
#include "walahead/base/text.h"

namespace walahead {
namespace {

std::vector<int> NumberedEntries(const std::string& folder) {
  std::vector<int> numbers;
  for (const std::string& name : NamesIn(folder)) {
    if (const auto number = ParseInteger<int>(name)) numbers.push_back(*number);
  }
  return numbers;
}

}  // namespace

std::string ProcessPath(pid_t pid, std::string_view entry) {
  return Concat("/proc/", pid, "/", entry);
}

std::optional<ProcessStat> StatOf(pid_t pid) {
  const std::string text = ReadKernelFile(ProcessPath(pid, "stat"));
  const size_t name = text.find('(') + 1;
  // The name before this may hold anything, spaces and brackets too.
  std::istringstream after_name(text.substr(text.rfind(')') + 1));
  const std::vector<std::string> fields{std::istream_iterator<std::string>(after_name), {}};
  // Numbered as in proc(5), where the state is the third.
  constexpr size_t kState = 3, kParent = 4, kChildrenFaults = 11, kStarted = 22,
                   kResidentPages = 24;
  if (fields.size() <= kResidentPages - kState || fields[0] == "Z") return std::nullopt;
  const auto number = [&](size_t field) {
    return ParseInteger<uint64_t>(fields[field - kState]).value_or(0);
  };
  return ProcessStat{fields[0][0],
                     static_cast<pid_t>(number(kParent)),
                     number(kStarted),
                     number(kResidentPages) * getpagesize(),
                     text.substr(name, text.rfind(')') - name),
                     number(kChildrenFaults) > 0};
}

double ProcessId::started_at() const {
  const auto ticks_per_second = static_cast<double>(sysconf(_SC_CLK_TCK));
  return WallSeconds() - SecondsOn(CLOCK_BOOTTIME) +
         static_cast<double>(started) / ticks_per_second;
}

std::string TitleOf(pid_t pid) {
  std::string title = ReadKernelFile(ProcessPath(pid, "cmdline"));
  std::ranges::replace(title, '\0', ' ');
  return title.substr(0, title.find_last_not_of(' ') + 1);
}

std::optional<double> CpuSecondsOf(pid_t pid) {
  double running = 0;
  double waiting = 0;
  std::istringstream(ReadKernelFile(ProcessPath(pid, "schedstat"))) >> running >> waiting;
  return running > 0 ? std::optional((running + waiting) / 1e9) : std::nullopt;
}

std::string LinkOf(pid_t pid, std::string_view entry) {
  std::error_code ignored;
  return std::filesystem::read_symlink(ProcessPath(pid, entry), ignored);
}

std::vector<pid_t> AllProcesses() { return NumberedEntries("/proc"); }
std::vector<pid_t> ThreadsOf(pid_t pid) { return NumberedEntries(ProcessPath(pid, "task")); }
std::vector<int> DescriptorsOf(pid_t pid) { return NumberedEntries(ProcessPath(pid, "fd")); }

std::vector<int> OpenDescriptors() {
  std::vector<int> open = NumberedEntries("/proc/self/fd");
  std::erase_if(open, [](int fd) { return fd <= STDERR_FILENO; });
  return open;
}

std::vector<pid_t> ChildrenOf(pid_t pid) {
  // Not every kernel is built with this file.
  static const bool are_listed = Exists("/proc/thread-self/children");
  std::vector<pid_t> children;
  if (!are_listed) {
    std::ranges::copy_if(AllProcesses(), back_inserter(children), [pid](pid_t each) {
      return StatOf(each).value_or(ProcessStat{}).parent == pid;
    });
    return children;
  }
  for (const pid_t thread : ThreadsOf(pid)) {
    std::istringstream listed(
        ReadKernelFile(ProcessPath(pid, Concat("task/", thread, "/children"))));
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
