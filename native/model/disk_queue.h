// When a modelled device completes each request: first come, first served, under two caps.
#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <optional>

namespace walahead {

struct DeviceFigures {
  double iops = 3000;
  double bytes_per_second = 125 << 20;
  double latency_seconds = 0.001;
  // The block layer makes a process wait once this many requests are outstanding. A cgroup's cap
  // sits above that layer, and queues any number.
  std::optional<uint32_t> queue_depth;
};

class DiskQueue {
 public:
  struct Ticket {
    // When the caller may go on, and when the data is there.
    double accepted;
    double completed;
  };

  explicit DiskQueue(const DeviceFigures& device) : device_(device) {}

  // `now` must not go down from call to call.
  Ticket Submit(double now, uint64_t bytes) {
    if (device_.queue_depth && outstanding_.size() >= *device_.queue_depth) {
      now = std::max(now, outstanding_.front());
      outstanding_.pop_front();
    }
    const double earliest = std::max(now, last_start_) - kBurstSeconds;
    requests_paid_ = std::max(requests_paid_, earliest) + 1 / device_.iops;
    bytes_paid_ =
        std::max(bytes_paid_, earliest) + static_cast<double>(bytes) / device_.bytes_per_second;
    last_start_ = std::max({now, last_start_, requests_paid_, bytes_paid_});
    drained_ = last_start_ + device_.latency_seconds;
    if (device_.queue_depth) outstanding_.push_back(drained_);
    return {now, drained_};
  }

  // When the last request so far completes.
  double drained() const { return drained_; }

 private:
  // Caps are enforced over short intervals, so a pause earns this much of a burst. This is the
  // interval of Linux's own throttle.
  static constexpr double kBurstSeconds = 0.1;

  const DeviceFigures device_;
  // The moments up to which each cap's allowance has been spent.
  double requests_paid_ = 0;
  double bytes_paid_ = 0;
  double last_start_ = 0;
  double drained_ = 0;
  std::deque<double> outstanding_;
};

}  // namespace walahead
