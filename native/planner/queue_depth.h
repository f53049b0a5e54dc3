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

  // What a completed read is worth as evidence of the device's rate.
  struct Arrival {
    // The queue was still growing, and held the device back.
    bool starved;
    // A rate limiter lets requests through in clumps, up to a tenth of a second apart. This read is
    // the first of one, or there are none.
    bool opens_clump;
    // How far the device's latency may move a completion, beyond what clumps explain.
    double scatter;
  };

  explicit QueueDepth(uint32_t max_reads) : max_reads_(max_reads) {}

  bool HasRoom() const {
    return reads_ < kMinReads ||
           (reads_ < max_reads_ && static_cast<double>(reads_) < read_limit_ &&
            static_cast<double>(bytes_) < byte_limit_);
  }

  Ticket Started(uint64_t bytes, double now) {
    const Ticket ticket{now, ++reads_, bytes_ += bytes};
    if (!HasRoom() && reads_ < max_reads_) filled_at_ = now;
    return ticket;
  }

  // `hurried` keeps the queue short, for a plan that will soon be replaced.
  Arrival Completed(const Ticket& ticket, uint64_t bytes, double now, bool hurried) {
    --reads_;
    bytes_ -= bytes;
    const double seconds = now - ticket.started;
    if (ticket.reads == kMinReads) latency_ = seconds;
    const bool opens_clump = NoteSilence(now - std::max(completed_at_, ticket.started), now);
    const double shortest = std::max(latency_, std::min(silence_, kSeconds));
    const double allowed = std::max(hurried ? kSeconds / 4 : kSeconds, 2 * shortest);
    const double factor = allowed / std::max(seconds, allowed / 2);
    const auto adapt = [factor](double& limit, uint64_t amount) {
      const double fitting = static_cast<double>(amount) * factor;
      limit = factor >= 1 ? std::max(limit, fitting) : std::min(limit, fitting);
    };
    adapt(read_limit_, ticket.reads);
    adapt(byte_limit_, ticket.bytes);
    return {filled_at_ >= ticket.started && seconds < 0.75 * allowed, opens_clump,
            latency_ - silence_};
  }

 private:
  // So few hardly wait for each other, so their time is the device's latency.
  static constexpr uint64_t kMinReads = 8;
  // Enough to last while the planner reads WAL. The server's own reads wait this long too.
  static constexpr double kSeconds = 0.1;

  bool NoteSilence(double seconds, double now) {
    completed_at_ = now;
    if (seconds < silence_ / 2 && now - silence_ended_ < 2 * silence_) return false;
    silence_ = seconds;
    silence_ended_ = now;
    return true;
  }

  const uint32_t max_reads_;
  uint64_t reads_ = 0;
  uint64_t bytes_ = 0;
  double read_limit_ = 32;
  double byte_limit_ = 4 << 20;
  double latency_ = 0;
  double filled_at_ = -1;
  double completed_at_ = 0;
  // The time between the latest two clumps, which the queue must outlast.
  double silence_ = 0;
  double silence_ended_ = 0;
};

}  // namespace walahead
