// A thread that makes items ahead of the thread that uses them. Parallel decoding and the replay
// pipeline are both made of these.
#pragma once

#include <sched.h>

#include <atomic>
#include <exception>
#include <functional>
#include <optional>
#include <thread>
#include <utility>

#include "base/clock.h"
#include "base/spsc_ring.h"

namespace walahead {

struct PipelineTimes {
  double producer_busy_seconds = 0;
  double producer_wait_seconds = 0;
  double consumer_wait_seconds = 0;

  PipelineTimes& operator+=(const PipelineTimes& other) {
    producer_busy_seconds += other.producer_busy_seconds;
    producer_wait_seconds += other.producer_wait_seconds;
    consumer_wait_seconds += other.consumer_wait_seconds;
    return *this;
  }
};

// Linux often wakes a thread on the core of the thread that woke it, above all in a virtual
// machine, and two that keep waking each other then take turns there while another core idles.
// A producer that is kApart moves off its consumer's core. That suits a consumer's only producer.
enum class Placement { kAnywhere, kApart };

// Moves this thread to another of its cores, if it has one, without binding it there.
inline void LeaveCore(int core) {
  cpu_set_t allowed;
  if (core < 0 || sched_getaffinity(0, sizeof allowed, &allowed) != 0) return;
  cpu_set_t others = allowed;
  CPU_CLR(core, &others);
  if (CPU_COUNT(&others) > 0 && sched_setaffinity(0, sizeof others, &others) == 0)
    sched_setaffinity(0, sizeof allowed, &allowed);
}

template <typename T>
class Producer {
 public:
  // Calls `make` on a new thread until it returns nothing or throws, at most `depth` items ahead.
  Producer(size_t depth, std::function<std::optional<T>()> make,
           Placement placement = Placement::kAnywhere)
      : ring_(depth),
        placement_(placement),
        thread_([this, make = std::move(make)] { Run(make); }) {}

  Producer(const Producer&) = delete;
  Producer& operator=(const Producer&) = delete;

  // Waits for the item in the making.
  ~Producer() {
    ring_.Close();
    thread_.join();
  }

  // The next item, or nothing after the last. What `make` threw is thrown here, in its turn.
  std::optional<T> Next() {
    std::optional<T> item = ring_.Pop();
    consumer_core_.store(sched_getcpu(), std::memory_order_relaxed);
    if (!item && failure_) std::rethrow_exception(failure_);
    return item;
  }

  PipelineTimes times() const {
    return {busy_seconds_.load(), ring_.producer_wait_seconds(), ring_.consumer_wait_seconds()};
  }

 private:
  void Run(const std::function<std::optional<T>()>& make) {
    try {
      for (;;) {
        const int consumer_core = consumer_core_.load(std::memory_order_relaxed);
        if (placement_ == Placement::kApart && sched_getcpu() == consumer_core)
          LeaveCore(consumer_core);
        const double began = MonotonicSeconds();
        std::optional<T> item = make();
        busy_seconds_.store(busy_seconds_.load() + (MonotonicSeconds() - began));
        if (!item || !ring_.Push(std::move(*item))) break;
      }
    } catch (...) {
      // Closing the ring publishes this to the consumer.
      failure_ = std::current_exception();
    }
    ring_.Close();
  }

  SpscRing<T> ring_;
  const Placement placement_;
  std::atomic<int> consumer_core_ = sched_getcpu();
  std::exception_ptr failure_;
  std::atomic<double> busy_seconds_ = 0;
  std::thread thread_;
};

}  // namespace walahead
