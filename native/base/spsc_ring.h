// A bounded queue between one producing and one consuming thread.
//
// Each side owns a cursor on a cache line of its own and takes no lock while it can go on. A side
// that cannot raises its `asleep` flag, looks once more, and sleeps; the other side moves its
// cursor and then looks at the flag. All four accesses are sequentially consistent, so either the
// sleeper sees the new cursor or the mover sees the flag: no wake-up is lost, and none is sent to a
// side that is awake.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "base/clock.h"
#include "walahead/base/types.h"

namespace walahead {

template <typename T>
class SpscRing {
 public:
  explicit SpscRing(size_t capacity) : slots_(capacity) {}

  // Producer only. Waits while the ring is full; false once it is closed.
  bool Push(T item) {
    const uint64_t pushed = producer_.cursor.load(std::memory_order_relaxed);
    if (pushed - consumer_.cursor.load() == slots_.size()) {
      Sleep(producer_, [&] { return HalfEmpty(pushed, consumer_.cursor.load()); });
    }
    if (closed()) return false;
    slots_[pushed % slots_.size()] = std::move(item);
    producer_.cursor.store(pushed + 1);
    if (consumer_.asleep.load()) Wake(consumer_);
    return true;
  }

  // Consumer only. Waits while the ring is empty; nothing once it is empty and closed.
  std::optional<T> Pop() {
    const uint64_t popped = consumer_.cursor.load(std::memory_order_relaxed);
    const auto filled = [&] { return producer_.cursor.load() != popped; };
    if (!filled()) {
      Sleep(consumer_, filled);
      if (!filled()) return std::nullopt;
    }
    std::optional<T> item = std::move(slots_[popped % slots_.size()]);
    consumer_.cursor.store(popped + 1);
    if (producer_.asleep.load() && HalfEmpty(producer_.cursor.load(), popped + 1)) Wake(producer_);
    return item;
  }

  // Any thread. Ends both sides' waits; what was pushed can still be popped.
  void Close() {
    closed_.store(true);
    Wake(producer_);
    Wake(consumer_);
  }

  bool closed() const { return closed_.load(); }

  // Any thread. The time that each side has slept.
  double producer_wait_seconds() const { return producer_.wait_seconds.load(); }
  double consumer_wait_seconds() const { return consumer_.wait_seconds.load(); }

 private:
  struct Side {
    alignas(kCacheLineSize) std::atomic<uint64_t> cursor = 0;
    alignas(kCacheLineSize) std::atomic<bool> asleep = false;
    std::atomic<double> wait_seconds = 0;
    std::mutex mutex;
    std::condition_variable wakeup;
  };

  // A producer that found the ring full sleeps until then, so one wake-up buys several items.
  bool HalfEmpty(uint64_t pushed, uint64_t popped) const {
    return pushed - popped <= slots_.size() / 2;
  }

  template <typename Ready>
  void Sleep(Side& side, Ready ready) {
    const double began = MonotonicSeconds();
    std::unique_lock lock(side.mutex);
    side.asleep.store(true);
    side.wakeup.wait(lock, [&] { return ready() || closed(); });
    side.asleep.store(false);
    side.wait_seconds.store(side.wait_seconds.load() + (MonotonicSeconds() - began));
  }

  static void Wake(Side& side) {
    // The sleeper holds the mutex from its last look until it really sleeps.
    {
      const std::lock_guard lock(side.mutex);
    }
    side.wakeup.notify_one();
  }

  Side producer_;
  Side consumer_;
  alignas(kCacheLineSize) std::atomic<bool> closed_ = false;
  std::vector<T> slots_;
};

}  // namespace walahead
