// The ways to start a read now and collect it later.
#pragma once

#include <algorithm>
#include <memory>
#include <span>

#include "walahead/base/file.h"
#include "walahead/storage/storage.h"

namespace walahead {

enum class EngineKind {
  // Asks the kernel to read into its page cache.
  kFadvise,
  // Reads on a pool of threads: into the page cache, or with direct I/O into a staging area.
  kPread,
};

inline uint64_t OffsetInFile(BlockNumber block) {
  return uint64_t{block % kBlocksPerFile} * kBlockSize;
}

// Calls visit(part) for each part of the extent that lies within one 1 GB file.
template <typename Visit>
void ForEachFilePart(Extent extent, Visit visit) {
  while (extent.count > 0) {
    const uint32_t count = std::min(extent.count, kBlocksPerFile - extent.first % kBlocksPerFile);
    visit(Extent{extent.file, extent.first, count});
    extent.first += count;
    extent.count -= count;
  }
}

// Blocks that lie within one 1 GB file.
struct FileExtent {
  const std::shared_ptr<File>& file;
  Extent extent;
  // Of the first block, in the file.
  uint64_t offset;
  size_t block_size;

  size_t bytes() const { return extent.count * block_size; }
};

// For one thread at a time. A failed prefetch is not reported: the read that follows meets the
// same error.
class ReadEngine {
 public:
  ReadEngine() = default;
  ReadEngine(const ReadEngine&) = delete;
  ReadEngine& operator=(const ReadEngine&) = delete;
  virtual ~ReadEngine() = default;

  virtual void Start(const FileExtent& read) = 0;
  // As Storage::PrefetchSoon.
  virtual void StartSoon(const FileExtent& read) { Start(read); }
  // Whether a started read has completed; always true with `wait`.
  virtual bool Finish(const FileExtent& read, bool wait) = 0;
  // As Storage::Resident.
  virtual bool Resident(const FileExtent& range, std::span<uint8_t> flags);

  // Comes before each read. Copies the page out of the staging area; false if it must be read from
  // the file.
  virtual bool Take(PageId /*page*/, std::byte* /*frame*/) { return false; }
  // Drops staged copies of blocks that are about to change on disk.
  virtual void Invalidate(Extent /*extent*/) {}
};

std::unique_ptr<ReadEngine> MakeFadviseEngine();

// How many prefetched blocks of up to 8 kB can wait for their reader under direct I/O. The oldest
// give way.
inline constexpr uint32_t kStagingBlocks = 8192;

// Starts up to `threads` threads, as they are needed.
std::unique_ptr<ReadEngine> MakePreadEngine(unsigned threads, bool direct, size_t block_size);

}  // namespace walahead
