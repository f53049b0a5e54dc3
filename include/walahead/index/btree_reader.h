// Walks the leaves of a B-tree file in either direction, and makes a batch of each.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "walahead/base/page_memory.h"
#include "walahead/base/task.h"
#include "walahead/index/direction.h"
#include "walahead/index/key_range.h"
#include "walahead/index/page_file.h"
#include "walahead/storage/buffer_directory.h"
#include "walahead/storage/page_set.h"

namespace walahead {

// The matches on one leaf, in index order.
struct LeafBatch {
  BlockNumber block = kNoPage;
  // kNoPage where the index or the range ends.
  BlockNumber left = kNoPage;
  BlockNumber right = kNoPage;
  std::vector<Tid> tids;
  // One for each TID, or none for KeyType::kOpaque.
  std::vector<Key> keys;
  // In an index-only scan, whether the visibility map vouches for each TID. The scan fills it in.
  std::vector<uint8_t> all_visible;

  size_t size() const { return tids.size(); }
};

struct BtreeOptions {
  KeyType key_type = KeyType::kOpaque;
  // Needs a key type.
  std::optional<KeyRange> range;
  Direction direction = Direction::kForward;
  // Before version 19, the server gives a posting list's TIDs in ascending order even when it scans
  // backwards. Batches are then laid out so that a scan in `direction` does the same.
  bool reverses_posting_lists = false;
  // A hot standby returns the items that are marked dead, and a primary skips them.
  bool include_dead = false;
  bool checksums = true;
  bool direct = false;
  // Parsed pages that are kept. One pass needs only a path from the root.
  uint32_t cached_pages = 8;
};

struct BtreeStats {
  uint64_t pages_read = 0;
  uint64_t hits = 0;
  double wait_seconds = 0;
};

class BtreeReader {
 public:
  // Reads the metapage. Every later page read stops if `task` is cancelled.
  BtreeReader(const std::string& path, const BtreeOptions& options, const Task& task);

  // A BatchRing's source.
  std::unique_ptr<LeafBatch> Next(const LeafBatch* from, Direction direction);

  // Both hold from the next batch that has no `from`. A range needs a key type.
  void set_range(std::optional<KeyRange> range);
  void set_direction(Direction direction) { direction_ = direction; }

  // Whether the keys descend; nothing if no two differ. Reads as much as it takes to know, which is
  // the root in all but tiny indexes and those that are nearly all one key. Needs a key type.
  std::optional<bool> FindOrder();

  // Later batches leave out each item whose TIDs have all been given here, as the server's do once
  // its scan has marked the item dead.
  void NoteDead(Tid tid) { dead_tids_.Insert(AsPage(tid)); }

  const BtreeStats& stats() const { return stats_; }
  BlockNumber blocks() const { return file_.blocks(); }

 private:
  struct Node : BtreePage {
    BlockNumber block = kNoPage;
  };

  using NodePtr = std::shared_ptr<const Node>;

  // A PageSet takes any pair of numbers, and is dense in the second.
  static PageId AsPage(Tid tid) { return {tid.block, tid.offset}; }

  PageBytes ReadBytes(BlockNumber block);
  NodePtr Follow(BlockNumber from, BlockNumber to);
  NodePtr Descend(Direction direction);
  NodePtr MoveRight(NodePtr node, Direction direction);
  NodePtr LeftSibling(const LeafBatch& from);
  bool IsDead(const Node& leaf, const BtreeItem& item) const;
  void Visit(PageSet& visited, BlockNumber from, BlockNumber to) const;
  std::unique_ptr<LeafBatch> MakeBatch(const Node& leaf) const;
  PageOrigin At(BlockNumber block) const { return {file_.path(), block}; }

  const BtreeOptions options_;
  const Task& task_;
  PageFile file_;
  PageMemory frame_{1};
  KeyPlacer placer_;
  Direction direction_;
  BlockNumber root_ = kNoPage;
  BtreeStats stats_;
  PageSet dead_tids_;

  BufferDirectory directory_;
  // By buffer.
  std::vector<NodePtr> nodes_;

  // The leaves of the current unbroken walk in one direction, which must not meet any twice.
  PageSet walked_;
  BlockNumber walk_end_ = kNoPage;
  Direction walk_direction_ = Direction::kForward;
};

}  // namespace walahead
