// How much to keep in flight on one device: what it gets through in a set time.
//
// Each completed read tells how much the device did while that read was under way. If that took
// less than the time allowed, the queue may grow in proportion, and otherwise it shrinks. So it
// settles at rate times time, whether the limit is latency, requests, bytes or other users.
#pragma once

#include <algorithm>
#include <cstdint>

namespace walahead {

class QueueDepth {
 public:
  // What a read must remember from its start.
  struct Ticket {
    double started;
    // In flight with it, itself included. Reads are collected in order, so these end before it.
    uint64_t reads;
    uint64_t bytes;
  };

  explicit QueueDepth(uint32_t max_reads) : max_reads_(max_reads) {}

  bool HasRoom() const {
    return reads_ < kMinReads ||
           (reads_ < max_reads_ && static_cast<double>(reads_) < read_limit_ &&
            static_cast<double>(bytes_) < byte_limit_);
  }

  double latency() const { return latency_; }

  Ticket Started(uint64_t bytes, double now) { return {now, ++reads_, bytes_ += bytes}; }

  // `hurried` keeps the queue short, for a plan that will soon be replaced.
  void Completed(const Ticket& ticket, uint64_t bytes, double now, bool hurried) {
    --reads_;
    bytes_ -= bytes;
    const double seconds = now - ticket.started;
    if (ticket.reads == kMinReads) latency_ = seconds;
    const double allowed = std::max(hurried ? kSeconds / 4 : kSeconds, 2 * latency_);
    const double factor = allowed / std::max(seconds, allowed / 2);
    const auto adapt = [factor](double& limit, uint64_t amount) {
      const double fitting = static_cast<double>(amount) * factor;
      limit = factor >= 1 ? std::max(limit, fitting) : std::min(limit, fitting);
    };
    adapt(read_limit_, ticket.reads);
    adapt(byte_limit_, ticket.bytes);
  }

 private:
  // So few hardly wait for each other, so their time is the device's latency.
  static constexpr uint64_t kMinReads = 8;
  // Enough to last while the planner reads WAL. The server's own reads wait this long too.
  static constexpr double kSeconds = 0.1;

  const uint32_t max_reads_;
  uint64_t reads_ = 0;
  uint64_t bytes_ = 0;
  double read_limit_ = 32;
  double byte_limit_ = 4 << 20;
  double latency_ = 0;
};

}  // namespace walahead
