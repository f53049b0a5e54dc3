// Which pages a modelled kernel has cached. When it is full, the least recently used one goes.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "walahead/base/flat_map.h"
#include "walahead/model/read_ledger.h"
#include "walahead/storage/storage.h"

namespace walahead {

class CacheModel {
 public:
  struct Page {
    // A page enters the cache when its read is submitted, and is locked until this moment.
    double ready = 0;
    // The read that brought it, until redo has used it or it is known to be wasted.
    ReadLedger::Entry read = ReadLedger::kNoEntry;
    // If reading it sets off the next readahead, the size of its folio.
    uint32_t mark_blocks = 0;
  };

  // Tells which pages were cached at the start. They are the first to go, all at once.
  using Inheritance = std::function<bool(PageId)>;

  CacheModel(uint32_t capacity, ReadLedger& ledger, Inheritance inherited = {})
      : capacity_(capacity), ledger_(ledger), inherited_(std::move(inherited)) {}

  uint32_t capacity() const { return capacity_; }

  // An inherited page is held, but is not found until it has been inserted.
  bool Holds(PageId id) const { return Find(id) != nullptr || (inherited_ && inherited_(id)); }

  // Null if it is not cached. A pointer is valid until the next Insert or Discard.
  const Page* Find(PageId id) const;
  Page* Find(PageId id);
  // The same, and counts as a use.
  Page* Use(PageId id);

  // The page must not be cached yet.
  void Insert(PageId id, const Page& page);

  // Forgets the extent's pages, and returns when the last of them was ready.
  double Discard(Extent extent, WasteCause cause = WasteCause::kDropped);

  // Writes off every page that has been read and is still waiting to be used.
  void AbandonUnused();

 private:
  using Index = uint32_t;

  // A ring in order of use, through nodes_[0], which holds no page.
  struct Node {
    PageId id;
    Page page;
    Index older = 0;
    Index newer = 0;
  };

  void Unlink(Index index);
  void LinkAsNewest(Index index);
  void Remove(Index index, WasteCause cause);

  const uint32_t capacity_;
  ReadLedger& ledger_;
  Inheritance inherited_;
  FlatMap<PageId, Index> indexes_;
  std::vector<Node> nodes_{1};
  std::vector<Index> free_;
};

}  // namespace walahead
