#include "walahead/storage/buffer_pool.h"

#include <algorithm>

#include "walahead/storage/page_set.h"

namespace walahead {

BufferPool::BufferPool(Storage& storage, uint32_t capacity, Frames frames)
    : storage_(storage), directory_(capacity) {
  if (frames != Frames::kNone) frames_.emplace(capacity, storage.block_size()).PreferHugePages();
  if (frames == Frames::kOnReuse) lender_.emplace();
}

void BufferPool::Reserve(uint64_t pages) {
  const auto buffers = static_cast<uint32_t>(std::min<uint64_t>(pages, capacity()));
  directory_.Reserve(buffers);
  if (frames_) frames_->Claim(buffers);
}

void BufferPool::WriteBack(BufferId buffer) {
  BufferDirectory::Entry& entry = directory_[buffer];
  if (!entry.dirty) return;
  storage_.Write(entry.page, frame(buffer));
  entry.dirty = false;
}

BufferId BufferPool::Claim(PageId page) {
  const BufferId buffer = directory_.ChooseVictim();
  WriteBack(buffer);
  directory_.Assign(buffer, page);
  if (lender_) lender_->Lend(buffer, directory_);
  return buffer;
}

template <typename Read>
BufferId BufferPool::Fill(BufferId buffer, Read read) {
  try {
    if (read(frame(buffer))) return buffer;
  } catch (...) {
    directory_.Free(buffer);
    throw;
  }
  directory_.Free(buffer);
  return kNoBuffer;
}

BufferId BufferPool::Load(PageId page) {
  return Fill(Claim(page), [&](std::byte* into) {
    storage_.Read(page, into);
    return true;
  });
}

BufferId BufferPool::LoadIfCached(PageId page) {
  return Fill(Claim(page), [&](std::byte* into) { return storage_.ReadIfCached(page, into); });
}

void BufferPool::Recall(BufferId buffer) {
  lender_->Give(buffer);
  Fill(buffer, [&](std::byte* into) {
    storage_.Read(directory_[buffer].page, into);
    return true;
  });
}

void BufferPool::Discard(Extent extent) {
  // Dropping a small table should not cost a walk over a large pool.
  if (extent.count < directory_.used() / 32) {
    for (BlockNumber block = extent.first; block < extent.end(); ++block) {
      const BufferId buffer = Find({extent.file, block});
      if (buffer != kNoBuffer) directory_.Free(buffer);
    }
    return;
  }
  for (BufferId buffer = 0; buffer < directory_.used(); ++buffer) {
    const BufferDirectory::Entry& entry = directory_[buffer];
    if (entry.valid && entry.page.file == extent.file && entry.page.block >= extent.first &&
        entry.page.block < extent.end()) {
      directory_.Free(buffer);
    }
  }
}

void BufferPool::Flush() {
  for (BufferId buffer = 0; buffer < directory_.used(); ++buffer) WriteBack(buffer);
}

// Pages go in file order, and the kernel is told to start on each batch (checkpoint_flush_after).
// So they share no request with a neighbour that was evicted earlier.
void BufferPool::Checkpoint() {
  constexpr uint32_t kBatchBlocks = 32;
  PageSet dirty;
  for (BufferId buffer = 0; buffer < directory_.used(); ++buffer) {
    if (directory_[buffer].dirty) dirty.Insert(directory_[buffer].page);
  }
  for (const Extent run : dirty.Extents()) {
    for (Extent batch{run.file, run.first, 0}; batch.end() < run.end();) {
      batch = {run.file, batch.end(), std::min(kBatchBlocks, run.end() - batch.end())};
      for (BlockNumber block = batch.first; block < batch.end(); ++block)
        WriteBack(Find({run.file, block}));
      storage_.StartWriting(batch);
    }
  }
  storage_.Sync();
}

}  // namespace walahead
