// A thread that makes items ahead of the thread that uses them, for work that cannot be shared out,
// such as parsing a trace.
#pragma once

#include <atomic>
#include <exception>
#include <functional>
#include <optional>
#include <thread>
#include <utility>

#include "base/clock.h"
#include "base/spsc_ring.h"
#include "walahead/base/task.h"

namespace walahead {

template <typename T>
class Producer {
 public:
  // Calls `make` on a new thread until it returns nothing or throws, at most `depth` items ahead.
  Producer(size_t depth, std::function<std::optional<T>()> make)
      : ring_(depth), thread_([this, make = std::move(make)] { Run(make); }) {}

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
  std::exception_ptr failure_;
  std::atomic<double> busy_seconds_ = 0;
  std::thread thread_;
};

}  // namespace walahead
