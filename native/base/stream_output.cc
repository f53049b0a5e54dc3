#include "base/stream_output.h"

#include <poll.h>
#include <unistd.h>

#include <cerrno>

namespace walahead {

bool WriteToStream(int fd, Bytes bytes, const Task& task) {
  constexpr int kCancelCheckMs = 50;
  while (!bytes.empty()) {
    task.ThrowIfCancelled();
    if (const ssize_t written = write(fd, bytes.data(), bytes.size()); written >= 0) {
      bytes = bytes.subspan(written);
    } else if (errno == EAGAIN) {
      pollfd room{fd, POLLOUT, 0};
      poll(&room, 1, kCancelCheckMs);
    } else if (errno == EPIPE || errno == ECONNRESET) {
      return false;
    } else if (errno != EINTR) {
      throw SystemError("write", "the output");
    }
  }
  return true;
}

}  // namespace walahead
