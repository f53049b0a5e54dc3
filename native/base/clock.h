#pragma once

#include <algorithm>
#include <chrono>
#include <ctime>

namespace walahead {

// Seconds since an arbitrary moment; never goes back.
inline double MonotonicSeconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

inline double SecondsOf(const timespec& time) {
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) / 1e9;
}

inline double SecondsOn(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return SecondsOf(time);
}

// Seconds since 1970, as files and processes tell their times.
inline double WallSeconds() { return SecondsOn(CLOCK_REALTIME); }

// The processor time that the calling thread has used.
inline double ThreadSeconds() { return SecondsOn(CLOCK_THREAD_CPUTIME_ID); }

// When to try again: each failure in a row doubles the wait, up to a limit.
class Backoff {
 public:
  Backoff(double first_seconds, double longest_seconds)
      : first_(first_seconds), longest_(longest_seconds) {}

  bool is_over() const { return MonotonicSeconds() >= over_at_; }
  void Reset() { wait_ = over_at_ = 0; }

  void Fail() {
    wait_ = std::clamp(2 * wait_, first_, longest_);
    over_at_ = MonotonicSeconds() + wait_;
  }

 private:
  double first_;
  double longest_;
  double wait_ = 0;
  double over_at_ = 0;
};

}  // namespace walahead
