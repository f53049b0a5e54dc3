// Reads on a pool of threads.
//
// A buffered read is made only to fill the page cache, so its bytes are thrown away. A direct read
// has nowhere else to wait, so it goes to a ring of staging slots, where it stays until it is
// taken, made stale by a write, or overwritten by newer reads.
#include <algorithm>
#include <condition_variable>
#include <list>
#include <mutex>
#include <thread>
#include <vector>

#include "storage/page_cache.h"
#include "walahead/base/error.h"
#include "walahead/base/page_memory.h"
#include "walahead/storage/read_engine.h"

namespace walahead {
namespace {

// A longer extent becomes several reads.
constexpr uint32_t kMaxReadBlocks = 128;

class PreadEngine final : public ReadEngine {
 public:
  PreadEngine(unsigned threads, bool direct, size_t block_size)
      : max_threads_(threads),
        direct_(direct),
        block_size_(block_size),
        slots_(direct ? kStagingBlocks * kBlockSize / std::max<size_t>(block_size, kBlockSize) : 0),
        memory_(direct ? slots_.size() : size_t{threads} * kMaxReadBlocks, block_size) {}

  ~PreadEngine() override {
    {
      const std::lock_guard lock(mutex_);
      stopping_ = true;
    }
    work_.notify_all();
    for (std::thread& thread : threads_) thread.join();
  }

  void Start(const FileExtent& read) override {
    for (uint32_t done = 0; done < read.extent.count; done += kMaxReadBlocks) {
      const uint32_t count = std::min(kMaxReadBlocks, read.extent.count - done);
      Submit(read.file, {read.extent.file, read.extent.first + done, count},
             read.offset + done * block_size_);
    }
  }

  bool Finish(const FileExtent& read, bool wait) override {
    const auto finished = [&] {
      return !Overlaps(running_, read.extent) && !Overlaps(queued_, read.extent);
    };
    std::unique_lock lock(mutex_);
    if (wait) completion_.wait(lock, finished);
    return finished();
  }

  bool Resident(const FileExtent& range, std::span<uint8_t> flags) override {
    if (!direct_) return ReadEngine::Resident(range, flags);
    PageId page{range.extent.file, range.extent.first};
    for (uint8_t& flag : flags) {
      flag = staged_.Find(page) != nullptr;
      ++page.block;
    }
    return true;
  }

  bool Take(PageId page, std::byte* frame) override {
    const uint32_t* found = staged_.Find(page);
    if (found == nullptr) return false;
    const uint32_t slot = *found;
    staged_.Erase(page);
    if (AwaitSlot(slot) != SlotState::kFilled) return false;
    std::memcpy(frame, memory_.page(slot), block_size_);
    return true;
  }

  void Invalidate(Extent extent) override {
    if (extent.count == 1) return staged_.Erase({extent.file, extent.first});
    for (const Slot& slot : slots_) {
      const PageId page = slot.page;
      if (page.file == extent.file && page.block >= extent.first && page.block < extent.end()) {
        staged_.Erase(page);
      }
    }
  }

 private:
  enum class SlotState { kEmpty, kReading, kFilled };

  struct Slot {
    PageId page;
    SlotState state = SlotState::kEmpty;
  };

  struct Request {
    std::shared_ptr<File> file;
    Extent extent;
    uint64_t offset;
    uint32_t first_slot;
  };

  static bool Overlaps(const std::list<Request>& requests, Extent extent) {
    return std::ranges::any_of(requests, [&](const Request& request) {
      return request.extent.file == extent.file && request.extent.first < extent.end() &&
             extent.first < request.extent.end();
    });
  }

  SlotState AwaitSlot(uint32_t slot) {
    std::unique_lock lock(mutex_);
    completion_.wait(lock, [&] { return slots_[slot].state != SlotState::kReading; });
    return slots_[slot].state;
  }

  // Returns the first of the extent's slots, which are consecutive.
  uint32_t Stage(Extent extent) {
    if (next_slot_ + extent.count > slots_.size()) next_slot_ = 0;
    for (BlockNumber block = extent.first; block < extent.end(); ++block, ++next_slot_) {
      AwaitSlot(next_slot_);
      Slot& slot = slots_[next_slot_];
      const uint32_t* holder = staged_.Find(slot.page);
      if (holder != nullptr && *holder == next_slot_) staged_.Erase(slot.page);
      slot = {{extent.file, block}, SlotState::kReading};
      staged_[slot.page] = next_slot_;
    }
    return next_slot_ - extent.count;
  }

  void Submit(const std::shared_ptr<File>& file, Extent extent, uint64_t offset) {
    // The page cache would not read a page twice either.
    if (extent.count == 1 && staged_.Find({extent.file, extent.first}) != nullptr) return;
    const uint32_t first_slot = direct_ ? Stage(extent) : 0;
    std::unique_lock lock(mutex_);
    // Like a device's queue, this one holds up a caller who is far ahead of it.
    completion_.wait(lock, [&] { return queued_.size() < kStagingBlocks / 8; });
    queued_.push_back({file, extent, offset, first_slot});
    if (queued_.size() + running_.size() > threads_.size() && threads_.size() < max_threads_) {
      threads_.emplace_back([this, index = threads_.size()] { Work(index); });
    }
    lock.unlock();
    work_.notify_one();
  }

  // Returns how many whole blocks it got.
  size_t Perform(const Request& request, std::byte* into) const {
    const FileExtent read{request.file, request.extent, request.offset, block_size_};
    try {
      return ReadEitherWay(*request.file, direct_, read.offset, {into, read.bytes()}) / block_size_;
    } catch (const std::exception&) {
      return 0;
    }
  }

  void Work(size_t thread_index) {
    std::unique_lock lock(mutex_);
    for (;;) {
      work_.wait(lock, [&] { return stopping_ || !queued_.empty(); });
      if (stopping_) return;
      const auto request = queued_.begin();
      running_.splice(running_.end(), queued_, request);
      lock.unlock();
      const size_t got = Perform(
          *request, memory_.page(direct_ ? request->first_slot : thread_index * kMaxReadBlocks));
      lock.lock();
      for (uint32_t i = 0; direct_ && i < request->extent.count; ++i) {
        slots_[request->first_slot + i].state = i < got ? SlotState::kFilled : SlotState::kEmpty;
      }
      running_.erase(request);
      completion_.notify_one();
    }
  }

  const unsigned max_threads_;
  const bool direct_;
  const size_t block_size_;
  std::vector<Slot> slots_;
  PageMemory memory_;

  // Only the caller's thread uses these.
  FlatMap<PageId, uint32_t> staged_;
  uint32_t next_slot_ = 0;
  std::vector<std::thread> threads_;

  // The mutex guards the requests, and the state of a slot that is being read.
  std::mutex mutex_;
  std::condition_variable work_;
  std::condition_variable completion_;
  std::list<Request> queued_;
  std::list<Request> running_;
  bool stopping_ = false;
};

}  // namespace

std::unique_ptr<ReadEngine> MakePreadEngine(unsigned threads, bool direct, size_t block_size) {
  return std::make_unique<PreadEngine>(std::max(threads, 1U), direct, block_size);
}

}  // namespace walahead
