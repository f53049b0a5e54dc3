// Finds a volume's latency and caps by reading files that lie on it. The reads bypass the page
// cache, so they neither profit from it nor disturb it.
#pragma once

#include <string>

#include "walahead/base/task.h"

namespace walahead {

struct TrialResult {
  // With what others got from the device meanwhile, where that can be seen.
  double iops = 0;
  double bytes_per_second = 0;
  double latency_seconds = 0;
  // How much longer the first read of a chunk takes; 0 unless the volume comes from a snapshot.
  double first_touch_seconds = 0;
  // The processor time of one read, which in a virtual machine is several times the usual.
  double request_seconds = 0;
};

// Reads the largest files under `folder` for about `seconds`. Throws if there is too little to
// read.
TrialResult TryDisk(const std::string& folder, double seconds, Task& task);

}  // namespace walahead
