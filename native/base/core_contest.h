// Tells a thread that is worth having only on a spare core when to stand aside.
//
// A lower priority would seem to do the same. But a starved thread keeps whatever lock it holds,
// and the thread that it is meant to help then waits for it.
#pragma once

#include <sys/resource.h>

#include <algorithm>

#include "base/clock.h"

namespace walahead {

struct ThreadUsage {
  double seconds;
  double cpu_seconds;
  // How often it has given up its core, to wait for a disk or for work.
  long sleeps;

  static ThreadUsage Now() {
    rusage usage{};
    getrusage(RUSAGE_THREAD, &usage);
    return {MonotonicSeconds(), ThreadSeconds(), usage.ru_nvcsw};
  }
};

class CoreContest {
 public:
  // A thread begins with this. It may be the successor of one that ended rather than rest.
  void Enter(ThreadUsage now) { last_ = now; }

  // Called between short pieces of work. For how long to rest, which is 0 while the core is free.
  double RestSeconds(ThreadUsage now) {
    const double passed = now.seconds - last_.seconds;
    const double ran = now.cpu_seconds - last_.cpu_seconds;
    const double lost = now.sleeps == last_.sleeps ? passed - ran : 0;
    last_ = now;
    debt_ = std::max(debt_ + lost - ran * kToleratedShare, 0.0);
    if (debt_ < kLostSlice) return 0;
    debt_ = 0;
    const bool lasting = now.seconds - rested_until_ < rest_;
    rest_ = lasting ? std::min(rest_ * kRestGrowth, kLongestRest) : kFirstRest;
    rested_until_ = now.seconds + rest_;
    return rest_;
  }

  double rested_until() const { return rested_until_; }

 private:
  // Interrupts and the kernel's own threads take less than this.
  static constexpr double kToleratedShare = 0.25;
  // Most of the time slice that Linux gives to a rival.
  static constexpr double kLostSlice = 0.002;
  // A passing rival costs little, and a lasting one is seldom tried again.
  static constexpr double kFirstRest = 0.02;
  static constexpr double kRestGrowth = 8;
  static constexpr double kLongestRest = 1;

  ThreadUsage last_{};
  // Seconds lost to others, beyond the tolerated share.
  double debt_ = 0;
  double rest_ = 0;
  double rested_until_ = 0;
};

}  // namespace walahead
