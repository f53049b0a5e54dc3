// Writing to a descriptor that someone else has opened: a file, a terminal or a pipe.
#pragma once

#include "walahead/base/bytes.h"
#include "walahead/base/task.h"

namespace walahead {

// False if the reader has gone, as `head` does. While a pipe that does not block is full, it waits,
// and can be cancelled.
bool WriteToStream(int fd, Bytes bytes, const Task& task);

}  // namespace walahead
