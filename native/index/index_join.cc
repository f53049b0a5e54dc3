#include "walahead/index/index_join.h"

namespace walahead {
namespace {

using Row = IndexScan::Row;

// One side of a merge join: the rows of a scan that have a key.
class MergeInput {
 public:
  MergeInput(IndexScan& scan, Direction direction) : scan_(scan), direction_(direction) {
    scan.index().set_direction(direction);
  }

  // Null before the first row, and after the last.
  const Row* row() const { return row_; }
  int64_t key() const { return key_; }
  bool IsAt(int64_t key) const { return row_ != nullptr && key_ == key; }
  IndexScan& scan() { return scan_; }

  // Nulls before the first key are passed over, and one after it is the end.
  bool Advance() {
    do {
      row_ = scan_.Next(direction_);
    } while (row_ != nullptr && !row_->key && !past_nulls_);
    past_nulls_ = true;
    return TakeKey();
  }

  void Restore() {
    row_ = scan_.Restore();
    if (TakeKey()) return;
    throw Error(ErrorCode::kBadInput, scan_.options().heap_path,
                " has changed during the join. Keep writers away, or stop the server.");
  }

 private:
  bool TakeKey() {
    if (row_ != nullptr && row_->key) {
      key_ = *row_->key;
    } else {
      row_ = nullptr;
    }
    return row_ != nullptr;
  }

  IndexScan& scan_;
  const Direction direction_;
  const Row* row_ = nullptr;
  int64_t key_ = 0;
  bool past_nulls_ = false;
};

struct MergeOrder {
  Direction outer;
  Direction inner;
  bool descending;
};

// Turns the inner scan round if its index is sorted the other way.
MergeOrder ChooseOrder(IndexScan& outer, IndexScan& inner) {
  const Direction direction = outer.options().btree.direction;
  const bool backward = direction == Direction::kBackward;
  // An index whose keys are all alike does not show its order, and most ascend.
  const bool outer_descends = outer.index().FindOrder().value_or(false);
  const bool inner_descends = inner.index().FindOrder().value_or(outer_descends);
  const bool descending = outer_descends != backward;
  return {direction, inner_descends == descending ? Direction::kForward : Direction::kBackward,
          descending};
}

class MergeJoin final : public IndexJoin {
 public:
  MergeJoin(IndexScan& outer, IndexScan& inner, MergeOrder order, bool inner_unique)
      : outer_(outer, order.outer),
        inner_(inner, order.inner),
        descending_(order.descending),
        inner_unique_(inner_unique) {}

  Pair Next() override {
    if (ended_) return {};
    const bool begun = outer_.row() != nullptr;
    ended_ = !(begun ? LeaveMatch() : outer_.Advance() && inner_.Advance() && FindMatch());
    return ended_ ? Pair{} : Pair{outer_.row(), inner_.row()};
  }

 private:
  // Each of these is false at the end of the join.

  bool FindMatch() {
    while (outer_.key() != inner_.key()) {
      MergeInput& behind = (outer_.key() < inner_.key()) != descending_ ? outer_ : inner_;
      if (!behind.Advance()) return false;
    }
    if (!inner_unique_) inner_.scan().Mark();
    return true;
  }

  bool LeaveMatch() {
    const int64_t key = outer_.key();
    if (!inner_unique_ && inner_.Advance() && inner_.IsAt(key)) return true;
    if (!outer_.Advance()) return false;
    if (outer_.IsAt(key)) {
      if (!inner_unique_) inner_.Restore();
      return true;
    }
    if (inner_unique_ && inner_.Advance() && inner_.IsAt(key)) {
      throw Error(ErrorCode::kBadInput, inner_.scan().options().index_path, " has the key ", key,
                  Spelled(" more than once. Leave out --inner-unique."));
    }
    return inner_.row() != nullptr && FindMatch();
  }

  MergeInput outer_;
  MergeInput inner_;
  const bool descending_;
  const bool inner_unique_;
  bool ended_ = false;
};

class NestedLoop final : public IndexJoin {
 public:
  NestedLoop(IndexScan& outer, IndexScan& inner, const JoinOptions& options)
      : outer_(outer),
        inner_(inner),
        anti_(options.method == JoinMethod::kAnti),
        inner_limit_(anti_ ? 1 : options.inner_limit.value_or(UINT64_MAX)) {
    // Without the order, each rescan would have to start at the first leaf.
    inner.index().FindOrder();
    inner.index().set_direction(Direction::kForward);
  }

  Pair Next() override {
    for (;;) {
      if (const Row* inner = NextInner()) return {row_, inner};
      row_ = outer_.Next(outer_.options().btree.direction);
      if (row_ == nullptr) return {};
      Rescan(row_->key);
      if (anti_ && NextInner() == nullptr) return {row_, nullptr};
    }
  }

 private:
  void Rescan(const Key& key) {
    inner_.Rescan();
    wanted_ = key ? inner_limit_ : 0;
    if (key) inner_.index().set_range(KeyRange{*key, *key});
  }

  const Row* NextInner() {
    const Row* row = wanted_ > 0 ? inner_.Next(Direction::kForward) : nullptr;
    wanted_ = row != nullptr ? wanted_ - 1 : 0;
    return row;
  }

  IndexScan& outer_;
  IndexScan& inner_;
  const bool anti_;
  const uint64_t inner_limit_;
  const Row* row_ = nullptr;
  // What the current rescan may still give.
  uint64_t wanted_ = 0;
};

}  // namespace

std::unique_ptr<IndexJoin> IndexJoin::Make(IndexScan& outer, IndexScan& inner,
                                           const JoinOptions& options) {
  if (outer.options().btree.key_type == KeyType::kOpaque ||
      inner.options().btree.key_type == KeyType::kOpaque) {
    throw Error(ErrorCode::kRefused, "a join needs the key type of both indexes");
  }
  if (options.method == JoinMethod::kMerge) {
    return std::make_unique<MergeJoin>(outer, inner, ChooseOrder(outer, inner),
                                       options.inner_unique);
  }
  if (inner.options().btree.range) {
    throw Error(ErrorCode::kRefused, "a nested loop sets the range of its inner scan");
  }
  return std::make_unique<NestedLoop>(outer, inner, options);
}

}  // namespace walahead
