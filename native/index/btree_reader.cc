#include "index/btree_reader.h"

#include <algorithm>
#include <utility>

namespace walahead {

BtreeReader::BtreeReader(const std::string& path, const BtreeOptions& options, const Task& task)
    : options_(options),
      task_(task),
      file_(path, {.direct = options.direct, .pread_threads = 1}),
      placer_(options.range) {
  if (options.range && options.key_type == KeyType::kOpaque) {
    throw Error(ErrorCode::kRefused, "a range of keys needs a key type");
  }
  if (file_.blocks() == 0) {
    throw Error(ErrorCode::kBadInput, path,
                ", block 0: not a B-tree, as the file is shorter than one page. Check the path, "
                "and checkpoint if the index is new.");
  }
  root_ = ParseBtreeMetapage(ReadBytes(0), path, options.checksums);
}

PageBytes BtreeReader::ReadBytes(BlockNumber block) {
  task_.ThrowIfCancelled();
  file_.storage().Read({file_.id(), block}, frame_.page(0));
  ++pages_read_;
  return PageBytes(frame_.page(0), kBlockSize);
}

BtreeReader::Node BtreeReader::Follow(BlockNumber from, BlockNumber to) {
  if (to >= file_.blocks()) {
    throw At(from).Damaged("it links to block ", to, ", but the index has only ", file_.blocks(),
                           " blocks");
  }
  Node node{ParseBtreePage(ReadBytes(to), At(to), options_.key_type, options_.checksums), to};
  if (options_.key_type != KeyType::kOpaque) placer_.Observe(node, At(to));
  return node;
}

void BtreeReader::Visit(PageSet& visited, BlockNumber from, BlockNumber to) const {
  if (!visited.Insert({file_.id(), to})) {
    throw At(from).Damaged("its sibling link leads back to block ", to, ", which makes a cycle");
  }
}

// A parent may still point at a page that is being deleted, and may not yet point at the right half
// of a split. The second matters only to a backward scan: a forward one walks there anyway.
BtreeReader::Node BtreeReader::MoveRight(Node node, Direction direction) {
  PageSet visited;
  visited.Insert({file_.id(), node.block});
  while (node.deleted || node.half_dead ||
         (direction == Direction::kBackward && node.right != kNoPage &&
          placer_.Place(node).back() != Side::kAfter)) {
    Visit(visited, node.block, node.right);
    node = Follow(node.block, node.right);
  }
  return node;
}

// Where a pivot's side is unknown, this errs towards the scan's start, and so misses no match.
BtreeReader::Node BtreeReader::Descend(Direction direction) {
  Node node = MoveRight(Follow(0, root_), direction);
  while (!node.leaf) {
    const std::vector<Side> sides = placer_.Place(node);
    size_t chosen = node.items.size() - 1;
    while (chosen > 0 && (direction == Direction::kForward ? sides[chosen] != Side::kBefore
                                                           : sides[chosen] == Side::kAfter)) {
      --chosen;
    }
    Node child = MoveRight(Follow(node.block, node.items[chosen].child), direction);
    if (child.level != node.level - 1) {
      throw At(node.block)
          .Damaged("it is on level ", node.level, ", but its child, block ", child.block,
                   ", is on level ", child.level);
    }
    node = std::move(child);
  }
  return node;
}

// A left link is stale if that page has split since. The true sibling is then further right.
BtreeReader::Node BtreeReader::LeftSibling(const LeafBatch& from) {
  PageSet visited;
  visited.Insert({file_.id(), from.left});
  Node node = Follow(from.block, from.left);
  while (node.deleted || node.right != from.block) {
    if (node.right == kNoPage || node.right == from.block) {
      throw At(from.block)
          .Damaged("its left sibling link leads to block ", from.left,
                   ", from where no page links back");
    }
    Visit(visited, node.block, node.right);
    node = Follow(node.block, node.right);
  }
  return node;
}

std::unique_ptr<LeafBatch> BtreeReader::MakeBatch(const Node& leaf) const {
  const std::vector<Side> sides = placer_.Place(leaf);
  auto batch = std::make_unique<LeafBatch>();
  batch->block = leaf.block;
  batch->left = sides.front() == Side::kBefore ? kNoPage : leaf.left;
  batch->right = sides.back() == Side::kAfter ? kNoPage : leaf.right;
  const bool keyed = options_.key_type != KeyType::kOpaque;
  const bool forward = options_.direction == Direction::kForward;
  batch->tids.reserve(leaf.tids.size());
  if (keyed) batch->keys.reserve(leaf.tids.size());
  for (size_t i = 0; i < leaf.items.size(); ++i) {
    const BtreeItem& item = leaf.items[i];
    if (sides[i] != Side::kInside || (item.dead && !options_.include_dead)) continue;
    for (size_t n = 0; n < item.tid_count; ++n) {
      batch->tids.push_back(leaf.tids[item.first_tid + (forward ? n : item.tid_count - 1 - n)]);
      if (keyed) batch->keys.push_back(item.key);
    }
  }
  return batch;
}

std::unique_ptr<LeafBatch> BtreeReader::Next(const LeafBatch* from, Direction direction) {
  const bool forward = direction == Direction::kForward;
  if (from == nullptr) {
    if (root_ == kNoPage) return nullptr;
    // A small root may not show the order of the keys, while the pages below it do.
    if (placer_.needs_order()) Follow(0, root_);
    if (placer_.needs_order()) Descend(direction);
    walk_end_ = kNoPage;
    return MakeBatch(Descend(direction));
  }
  if ((forward ? from->right : from->left) == kNoPage) return nullptr;

  if (std::exchange(walk_end_, kNoPage) != from->block || direction != walk_direction_) {
    walked_ = PageSet();
    walked_.Insert({file_.id(), from->block});
    walk_direction_ = direction;
  }
  const Node leaf = forward ? Follow(from->block, from->right) : LeftSibling(*from);
  if (!leaf.leaf) {
    throw At(from->block).Damaged("its sibling, block ", leaf.block, ", is not a leaf");
  }
  Visit(walked_, from->block, leaf.block);
  walk_end_ = leaf.block;
  return MakeBatch(leaf);
}

}  // namespace walahead
