// Walks the leaves of a B-tree file in either direction, and makes a batch of each.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/page_memory.h"
#include "base/task.h"
#include "index/direction.h"
#include "index/key_range.h"
#include "index/page_file.h"
#include "storage/page_set.h"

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

  size_t size() const { return tids.size(); }
};

struct BtreeOptions {
  KeyType key_type = KeyType::kOpaque;
  // Needs a key type.
  std::optional<KeyRange> range;
  // The server gives a posting list's TIDs in ascending order even when it scans backwards. Batches
  // are laid out so that a scan in this direction does the same.
  Direction direction = Direction::kForward;
  // A hot standby returns the items that are marked dead, and a primary skips them.
  bool include_dead = false;
  bool checksums = true;
  bool direct = false;
};

class BtreeReader {
 public:
  // Reads the metapage. Every later page read stops if `task` is cancelled.
  BtreeReader(const std::string& path, const BtreeOptions& options, const Task& task);

  // A BatchRing's source.
  std::unique_ptr<LeafBatch> Next(const LeafBatch* from, Direction direction);

  uint64_t pages_read() const { return pages_read_; }
  BlockNumber blocks() const { return file_.blocks(); }

 private:
  struct Node : BtreePage {
    BlockNumber block = kNoPage;
  };

  PageBytes ReadBytes(BlockNumber block);
  Node Follow(BlockNumber from, BlockNumber to);
  Node Descend(Direction direction);
  Node MoveRight(Node node, Direction direction);
  Node LeftSibling(const LeafBatch& from);
  void Visit(PageSet& visited, BlockNumber from, BlockNumber to) const;
  std::unique_ptr<LeafBatch> MakeBatch(const Node& leaf) const;
  PageOrigin At(BlockNumber block) const { return {file_.path(), block}; }

  const BtreeOptions options_;
  const Task& task_;
  PageFile file_;
  PageMemory frame_{1};
  KeyPlacer placer_;
  BlockNumber root_ = kNoPage;
  uint64_t pages_read_ = 0;

  // The leaves of the current unbroken walk in one direction, which must not meet any twice.
  PageSet walked_;
  BlockNumber walk_end_ = kNoPage;
  Direction walk_direction_ = Direction::kForward;
};

}  // namespace walahead
