#include "walahead/index/btree_reader.h"

#include <algorithm>
#include <span>
#include <utility>

#include "index/wait_timer.h"

namespace walahead {

BtreeReader::BtreeReader(const std::string& path, const BtreeOptions& options, const Task& task)
    : options_(options),
      task_(task),
      file_(path, {.direct = options.direct, .pread_threads = 1}),
      direction_(options.direction),
      directory_(std::max(options.cached_pages, 1U)) {
  set_range(options.range);
  if (file_.blocks() == 0) {
    throw Error(ErrorCode::kBadInput, path,
                ", block 0: not a B-tree, as the file is shorter than one page. Check the path, "
                "and checkpoint if the index is new.");
  }
  root_ = ParseBtreeMetapage(ReadBytes(0), path, options.checksums);
}

void BtreeReader::set_range(std::optional<KeyRange> range) {
  if (range && options_.key_type == KeyType::kOpaque) {
    throw Error(ErrorCode::kRefused, "a range of keys needs a key type");
  }
  placer_.set_range(range);
}

PageBytes BtreeReader::ReadBytes(BlockNumber block) {
  Timed(stats_.wait_seconds, [&] { file_.storage().Read({file_.id(), block}, frame_.page(0)); });
  ++stats_.pages_read;
  return PageBytes(frame_.page(0), kBlockSize);
}

BtreeReader::NodePtr BtreeReader::Follow(BlockNumber from, BlockNumber to) {
  task_.ThrowIfCancelled();
  if (to >= file_.blocks()) {
    throw At(from).Damaged("it links to block ", to, ", but the index has only ", file_.blocks(),
                           " blocks");
  }
  BufferId buffer = directory_.Find({file_.id(), to});
  if (buffer != kNoBuffer) {
    directory_.Touch(buffer);
    ++stats_.hits;
    return nodes_[buffer];
  }
  Node node{ParseBtreePage(ReadBytes(to), At(to), options_.key_type, options_.checksums), to};
  if (options_.key_type != KeyType::kOpaque) placer_.Observe(node, At(to));
  buffer = directory_.ChooseVictim();
  nodes_.resize(directory_.used());
  nodes_[buffer] = std::make_shared<const Node>(std::move(node));
  directory_.Assign(buffer, {file_.id(), to});
  return nodes_[buffer];
}

void BtreeReader::Visit(PageSet& visited, BlockNumber from, BlockNumber to) const {
  if (!visited.Insert({file_.id(), to})) {
    throw At(from).Damaged("its sibling link leads back to block ", to, ", which makes a cycle");
  }
}

// A parent may still point at a page that is being deleted, and may not yet point at the right half
// of a split. The second matters only to a backward scan: a forward one walks there anyway.
BtreeReader::NodePtr BtreeReader::MoveRight(NodePtr node, Direction direction) {
  const auto must_move = [&] {
    return node->deleted || node->half_dead ||
           (direction == Direction::kBackward && node->right != kNoPage &&
            placer_.Place(*node).end > node->items.size());
  };
  if (!must_move()) return node;
  PageSet visited;
  visited.Insert({file_.id(), node->block});
  do {
    Visit(visited, node->block, node->right);
    node = Follow(node->block, node->right);
  } while (must_move());
  return node;
}

// Where a pivot's side is unknown, this errs towards the scan's start, and so misses no match.
BtreeReader::NodePtr BtreeReader::Descend(Direction direction) {
  NodePtr node = MoveRight(Follow(0, root_), direction);
  while (!node->leaf) {
    const PagePart part = placer_.Place(*node);
    const size_t bound = direction == Direction::kForward ? part.begin : part.end;
    const size_t chosen = std::clamp<size_t>(bound, 1, node->items.size()) - 1;
    NodePtr child = MoveRight(Follow(node->block, node->items[chosen].child), direction);
    if (child->level != node->level - 1) {
      throw At(node->block)
          .Damaged("it is on level ", node->level, ", but its child, block ", child->block,
                   ", is on level ", child->level);
    }
    node = std::move(child);
  }
  return node;
}

// A left link is stale if that page has split since. The true sibling is then further right.
BtreeReader::NodePtr BtreeReader::LeftSibling(const LeafBatch& from) {
  PageSet visited;
  visited.Insert({file_.id(), from.left});
  NodePtr node = Follow(from.block, from.left);
  while (node->deleted || node->right != from.block) {
    if (node->right == kNoPage || node->right == from.block) {
      throw At(from.block)
          .Damaged("its left sibling link leads to block ", from.left,
                   ", from where no page links back");
    }
    Visit(visited, node->block, node->right);
    node = Follow(node->block, node->right);
  }
  return node;
}

std::optional<bool> BtreeReader::FindOrder() {
  if (root_ == kNoPage) return std::nullopt;
  Follow(0, root_);
  if (placer_.descending()) return placer_.descending();

  const std::optional<KeyRange> range = placer_.range();
  placer_.set_range(std::nullopt);
  NodePtr leaf = Descend(Direction::kForward);
  placer_.set_range(range);
  PageSet visited;
  Key last = placer_.Observe(*leaf, At(leaf->block));
  while (!placer_.descending() && leaf->right != kNoPage) {
    Visit(visited, leaf->block, leaf->right);
    leaf = Follow(leaf->block, leaf->right);
    last = placer_.Observe(*leaf, At(leaf->block), last);
  }
  const std::optional<bool> descending = placer_.descending();
  if (!descending) placer_.AssumeAscending();
  return descending;
}

bool BtreeReader::IsDead(const Node& leaf, const BtreeItem& item) const {
  if (options_.include_dead) return false;
  if (item.dead || dead_tids_.size() == 0) return item.dead;
  return std::ranges::all_of(std::span(leaf.tids).subspan(item.first_tid, item.tid_count),
                             [&](Tid tid) { return dead_tids_.Contains(AsPage(tid)); });
}

std::unique_ptr<LeafBatch> BtreeReader::MakeBatch(const Node& leaf) const {
  const PagePart part = placer_.Place(leaf);
  auto batch = std::make_unique<LeafBatch>();
  batch->block = leaf.block;
  batch->left = part.begin > 0 ? kNoPage : leaf.left;
  batch->right = part.end <= leaf.items.size() ? kNoPage : leaf.right;
  const size_t end = std::min(part.end, leaf.items.size());
  if (part.begin >= end) return batch;

  const bool keyed = options_.key_type != KeyType::kOpaque;
  const bool as_stored = direction_ == Direction::kForward || options_.reverses_posting_lists;
  const BtreeItem& last = leaf.items[end - 1];
  const size_t most = size_t{last.first_tid} + last.tid_count - leaf.items[part.begin].first_tid;
  batch->tids.reserve(most);
  if (keyed) batch->keys.reserve(most);
  for (size_t i = part.begin; i < end; ++i) {
    const BtreeItem& item = leaf.items[i];
    if (!placer_.Holds(item.key) || IsDead(leaf, item)) continue;
    for (size_t n = 0; n < item.tid_count; ++n) {
      batch->tids.push_back(leaf.tids[item.first_tid + (as_stored ? n : item.tid_count - 1 - n)]);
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
    return MakeBatch(*Descend(direction));
  }
  if ((forward ? from->right : from->left) == kNoPage) return nullptr;

  if (std::exchange(walk_end_, kNoPage) != from->block || direction != walk_direction_) {
    walked_ = PageSet();
    walked_.Insert({file_.id(), from->block});
    walk_direction_ = direction;
  }
  const NodePtr leaf = forward ? Follow(from->block, from->right) : LeftSibling(*from);
  if (!leaf->leaf) {
    throw At(from->block).Damaged("its sibling, block ", leaf->block, ", is not a leaf");
  }
  Visit(walked_, from->block, leaf->block);
  walk_end_ = leaf->block;
  return MakeBatch(*leaf);
}

}  // namespace walahead
