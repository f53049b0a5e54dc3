#pragma once

#include "base/clock.h"

namespace walahead {

// Calls `read`, and adds the time that it takes to `seconds`, as track_io_timing does.
template <typename Read>
auto Timed(double& seconds, Read read) {
  struct Timer {
    double& total;
    double started = MonotonicSeconds();
    ~Timer() { total += MonotonicSeconds() - started; }
  };
  const Timer timer{seconds};
  return read();
}

}  // namespace walahead
