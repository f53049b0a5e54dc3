// The system call in which another process is blocked. Only root may see that, or its own user
// unless Yama forbids it, as on Ubuntu.
#pragma once

#include <sys/types.h>

#include <optional>

namespace walahead {

struct SystemCall {
  enum class Kind { kRead, kWrite, kLock, kTimer, kEvent, kOther };

  // Nothing if it is hidden.
  static std::optional<SystemCall> Of(pid_t pid);

  Kind kind = Kind::kOther;
  // Of a read or a write.
  int fd = -1;
  // Of the wait for an event. Negative if there is none.
  int timeout_ms = 0;
};

}  // namespace walahead
