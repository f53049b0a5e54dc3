#include "base/system_call.h"

#include <sys/syscall.h>

#include <array>
#include <sstream>

#include "base/process.h"
#include "walahead/base/file.h"

namespace walahead {
namespace {

SystemCall::Kind KindOfCall(long number) {
  using enum SystemCall::Kind;
  switch (number) {
    case SYS_read:
    case SYS_pread64:
    case SYS_preadv:
    case SYS_fadvise64:
      return kRead;
    case SYS_pwrite64:
    case SYS_pwritev:
    case SYS_fsync:
    case SYS_fdatasync:
    case SYS_sync_file_range:
    case SYS_fallocate:
      return kWrite;
    case SYS_futex:
    case SYS_semtimedop:
      return kLock;
#ifdef __x86_64__
    case SYS_epoll_wait:
      return kEvent;
    case SYS_select:
#endif
    case SYS_pselect6:
    case SYS_clock_nanosleep:
      return kTimer;
    case SYS_epoll_pwait:
      return kEvent;
    default:
      return kOther;
  }
}

}  // namespace

std::optional<SystemCall> SystemCall::Of(pid_t pid) {
  const std::string text = ReadKernelFile(ProcessPath(pid, "syscall"));
  if (text.empty()) return std::nullopt;
  std::istringstream words(text);
  long number = 0;
  // It says "running" if it is in none.
  if (!(words >> number)) return SystemCall{};
  std::array<uint64_t, 4> arguments{};
  for (uint64_t& argument : arguments) words >> std::hex >> argument;
  return SystemCall{KindOfCall(number), static_cast<int>(arguments[0]),
                    static_cast<int>(arguments[3])};
}

}  // namespace walahead
