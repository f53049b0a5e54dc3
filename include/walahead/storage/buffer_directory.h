// Which page each buffer holds, and which buffer goes next: the server's clock sweep, without the
// pages themselves.
#pragma once

#include <cstdint>
#include <vector>

#include "walahead/base/flat_map.h"
#include "walahead/storage/storage.h"

namespace walahead {

using BufferId = uint32_t;
inline constexpr BufferId kNoBuffer = ~BufferId{0};

class BufferDirectory {
 public:
  struct Entry {
    PageId page;
    uint16_t pins = 0;
    uint8_t usage = 0;
    bool valid = false;
    bool dirty = false;
  };

  explicit BufferDirectory(uint32_t capacity) : capacity_(capacity) {}

  uint32_t capacity() const { return capacity_; }
  // Buffers from this one on have never been used.
  BufferId used() const { return static_cast<BufferId>(entries_.size()); }
  Entry& operator[](BufferId buffer) { return entries_[buffer]; }

  // Makes room for this many pages now, instead of as they come.
  void Reserve(uint32_t pages);

  BufferId Find(PageId page) const {
    const BufferId* buffer = buffers_.Find(page);
    return buffer == nullptr ? kNoBuffer : *buffer;
  }

  // Counts a use, which lets the buffer survive one more pass of the clock hand.
  void Touch(BufferId buffer) {
    uint8_t& usage = entries_[buffer].usage;
    usage += usage < kMaxUsage ? 1 : 0;
  }

  // The buffer that the next page should get. It may still hold a page, perhaps a dirty one.
  // Throws if all are pinned.
  BufferId ChooseVictim();

  // Gives a buffer from ChooseVictim to a page that is in no other.
  void Assign(BufferId buffer, PageId page);

  // Forgets the buffer's page, dirty or not. With a freelist, that makes it the next victim.
  void Free(BufferId buffer);
  void set_has_freelist(bool has_freelist) { has_freelist_ = has_freelist; }

 private:
  static constexpr uint8_t kMaxUsage = 5;

  uint32_t capacity_;
  std::vector<Entry> entries_;
  FlatMap<PageId, BufferId> buffers_;
  std::vector<BufferId> free_;
  bool has_freelist_ = true;
  BufferId hand_ = 0;
};

}  // namespace walahead
