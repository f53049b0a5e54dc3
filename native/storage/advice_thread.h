// Gives the kernel read advice from a second core.
//
// On a fast device, starting a read takes about as much processor time as copying its page. The
// reader can do without that, as long as it gains: the thread is woken once for several reads, and
// what it has not come to in time the reader advises itself.
#pragma once

#include <sched.h>

#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <thread>

#include "storage/page_cache.h"
#include "walahead/base/cores.h"
#include "walahead/storage/storage.h"

namespace walahead {

// For one calling thread at a time.
class AdviceThread {
 public:
  struct Advice {
    std::shared_ptr<File> file;
    uint64_t offset;
    uint64_t bytes;
    uint64_t step;
  };

  AdviceThread() = default;
  AdviceThread(const AdviceThread&) = delete;
  AdviceThread& operator=(const AdviceThread&) = delete;

  ~AdviceThread() {
    std::unique_lock lock(mutex_);
    stopping_ = true;
    lock.unlock();
    work_.notify_one();
    thread_.join();
  }

  void Add(Advice advice) {
    std::unique_lock lock(mutex_);
    queue_.push_back({std::move(advice), reads_ + kPrefetchSlack});
    callers_core_ = sched_getcpu();
    const bool wake = queue_.size() == kBatch;
    lock.unlock();
    if (wake) work_.notify_one();
  }

  // Before each read of a page.
  void GiveOverdue() {
    std::unique_lock lock(mutex_);
    ++reads_;
    while (!queue_.empty() && queue_.front().due <= reads_) GiveOldest(lock);
  }

 private:
  // Leaves the thread half of the slack to wake up in.
  static constexpr size_t kBatch = kPrefetchSlack / 2;

  struct Entry {
    Advice advice;
    uint64_t due;
  };

  void GiveOldest(std::unique_lock<std::mutex>& lock) {
    const Advice advice = std::move(queue_.front().advice);
    queue_.pop_front();
    lock.unlock();
    try {
      AdviseWillNeed(*advice.file, advice.offset, advice.bytes, advice.step);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the read meets it again.
    }
    lock.lock();
  }

  void Work() {
    std::unique_lock lock(mutex_);
    for (;;) {
      work_.wait(lock, [&] { return stopping_ || !queue_.empty(); });
      if (stopping_) return;
      if (const int core = callers_core_; core == sched_getcpu()) {
        lock.unlock();
        LeaveCore(core);
        lock.lock();
      }
      if (!queue_.empty()) GiveOldest(lock);
    }
  }

  std::mutex mutex_;
  std::condition_variable work_;
  std::deque<Entry> queue_;
  uint64_t reads_ = 0;
  int callers_core_ = -1;
  bool stopping_ = false;
  std::thread thread_{[this] { Work(); }};
};

}  // namespace walahead
