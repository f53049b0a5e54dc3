#pragma once

#include <unistd.h>

#include <string>
#include <tuple>

namespace walahead::restore {

// The client's standard error is the server's log. One write keeps the line in one piece.
inline void Log(const std::string& message, int fd = STDERR_FILENO) {
  const std::string line = "walahead-restore: " + message + "\n";
  std::ignore = write(fd, line.data(), line.size());
}

}  // namespace walahead::restore
