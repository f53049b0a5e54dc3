// Shared buffers: a directory, page frames, and the storage behind them.
#pragma once

#include <optional>

#include "walahead/base/page_memory.h"
#include "walahead/storage/buffer_directory.h"
#include "walahead/storage/frame_lender.h"
#include "walahead/storage/storage.h"

namespace walahead {

// For one thread. A buffer keeps its page until the next Load or Claim, or for as long as it is
// pinned.
class BufferPool {
 public:
  enum class Frames {
    kReal,
    // Over a modelled disk, pages have no contents.
    kNone,
    // As in frame_lender.h, over a kernel's cache that makes a second read cheap. The pool has the
    // same hits and misses, but a buffer that Find gives may need Recall.
    kOnReuse,
  };

  BufferPool(Storage& storage, uint32_t capacity, Frames frames = Frames::kReal);

  Storage& storage() { return storage_; }
  uint32_t capacity() const { return directory_.capacity(); }
  void set_has_freelist(bool has_freelist) { directory_.set_has_freelist(has_freelist); }

  // Takes the memory for this many pages before first use, so that a timed run does not pay for it.
  void Reserve(uint64_t pages);

  // kNoBuffer if the page is not in the pool. Does not count as a use.
  BufferId Find(PageId page) const { return directory_.Find(page); }
  void Touch(BufferId buffer) { directory_.Touch(buffer); }

  // Both take a buffer for a page that is not in the pool, writing back the page that it held.
  // Load reads the page, and Claim leaves the frame for the caller to fill.
  BufferId Load(PageId page);
  BufferId Claim(PageId page);
  // As Load, but kNoBuffer if the read would have to wait for the device.
  BufferId LoadIfCached(PageId page);

  bool NeedsRecall(BufferId buffer) const {
    return lender_ && lender_->FrameOf(buffer) == FrameLender::kNoFrame;
  }
  // Reads the buffer's page again, into a frame that it keeps. If that throws, the page is dropped.
  void Recall(BufferId buffer);

  // Null if the pool has no frames.
  std::byte* frame(BufferId buffer) const {
    if (!frames_) return nullptr;
    return frames_->page(lender_ ? lender_->FrameOf(buffer) : buffer);
  }

  void MarkDirty(BufferId buffer) { directory_[buffer].dirty = true; }
  void Pin(BufferId buffer) { ++directory_[buffer].pins; }
  void Unpin(BufferId buffer) { --directory_[buffer].pins; }

  // Forgets the extent's pages without writing them.
  void Discard(Extent extent);

  // Writes every dirty page back.
  void Flush();
  // The same as the server's checkpoint does it, and then waits until all is on the device.
  void Checkpoint();

 private:
  void WriteBack(BufferId buffer);
  template <typename Read>
  BufferId Fill(BufferId buffer, Read read);

  Storage& storage_;
  BufferDirectory directory_;
  std::optional<PageMemory> frames_;
  std::optional<FrameLender> lender_;
};

}  // namespace walahead
