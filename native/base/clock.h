#pragma once

#include <chrono>

namespace walahead {

// Seconds since an arbitrary moment; never goes back.
inline double MonotonicSeconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

}  // namespace walahead
