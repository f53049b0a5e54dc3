// Which frame each buffer has, in a pool that takes memory only for pages that are used again.
//
// Fresh memory must be faulted in and cleared, and is in no processor cache, so for a page that is
// used once it costs more than the copy. Such a page borrows one of a few frames, which go round.
// If it is wanted after its frame has moved on, its buffer gets a frame for good.
#pragma once

#include <array>
#include <utility>
#include <vector>

#include "walahead/storage/buffer_directory.h"

namespace walahead {

// Each frame is with exactly one buffer, so there are never more frames than buffers.
class FrameLender {
 public:
  static constexpr uint32_t kNoFrame = ~uint32_t{0};

  FrameLender() { borrowers_.fill(kNoBuffer); }

  uint32_t FrameOf(BufferId buffer) const { return frames_[buffer]; }

  // Sees that the buffer has a frame, if need be the oldest borrower's.
  void Lend(BufferId buffer, BufferDirectory& directory) {
    if (buffer >= frames_.size()) frames_.resize(size_t{buffer} + 1, kNoFrame);
    if (frames_[buffer] != kNoFrame) return;
    const BufferId oldest = std::exchange(borrowers_[loans_++ % kLentFrames], buffer);
    if (oldest == kNoBuffer || directory[oldest].pins > 0 || directory[oldest].dirty) {
      Give(buffer);
    } else {
      frames_[buffer] = std::exchange(frames_[oldest], kNoFrame);
    }
  }

  // For a buffer that has no frame.
  void Give(BufferId buffer) { frames_[buffer] = taken_++; }

 private:
  // 512 kB, which a second-level cache holds.
  static constexpr size_t kLentFrames = 64;

  std::vector<uint32_t> frames_;
  std::array<BufferId, kLentFrames> borrowers_;
  size_t loans_ = 0;
  uint32_t taken_ = 0;
};

}  // namespace walahead
