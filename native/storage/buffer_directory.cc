#include "walahead/storage/buffer_directory.h"

#include <algorithm>

#include "walahead/base/error.h"

namespace walahead {

void BufferDirectory::Reserve(uint32_t pages) {
  if (!entries_.empty()) return;
  entries_.reserve(std::min(pages, capacity_));
  buffers_ = FlatMap<PageId, BufferId>(entries_.capacity());
}

BufferId BufferDirectory::ChooseVictim() {
  if (!free_.empty()) {
    const BufferId buffer = free_.back();
    free_.pop_back();
    return buffer;
  }
  if (used() < capacity_) {
    entries_.emplace_back();
    return used() - 1;
  }
  for (uint32_t pinned_in_a_row = 0; pinned_in_a_row < capacity_;) {
    const BufferId buffer = hand_;
    hand_ = hand_ + 1 == capacity_ ? 0 : hand_ + 1;
    Entry& entry = entries_[buffer];
    if (entry.pins > 0) {
      ++pinned_in_a_row;
      continue;
    }
    if (entry.usage == 0) return buffer;
    --entry.usage;
    pinned_in_a_row = 0;
  }
  throw Error(ErrorCode::kRefused, "all ", capacity_, " buffers are pinned. Use a larger pool.");
}

void BufferDirectory::Assign(BufferId buffer, PageId page) {
  Entry& entry = entries_[buffer];
  if (entry.valid) buffers_.Erase(entry.page);
  entry = {.page = page, .usage = 1, .valid = true};
  buffers_[page] = buffer;
}

void BufferDirectory::Free(BufferId buffer) {
  Entry& entry = entries_[buffer];
  if (entry.valid) buffers_.Erase(entry.page);
  entry = {};
  if (has_freelist_) free_.push_back(buffer);
}

}  // namespace walahead
