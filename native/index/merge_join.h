// An equality merge join of two index scans: the executor's use of mark and restore.
#pragma once

#include <cstdint>

#include "index/index_scan.h"

namespace walahead {

// Calls match(outer row, inner row) for each pair with equal keys. Both scans need a key type, and
// indexes that ascend. Nulls match nothing.
template <typename Match>
void MergeJoin(IndexScan& outer, IndexScan& inner, Match match) {
  const auto advance = [](IndexScan& scan) {
    const IndexScan::Row* row = scan.Next(Direction::kForward);
    while (row != nullptr && !row->key) row = scan.Next(Direction::kForward);
    return row;
  };
  const IndexScan::Row* left = advance(outer);
  const IndexScan::Row* right = advance(inner);
  while (left != nullptr && right != nullptr) {
    const int64_t key = *left->key;
    if (key < *right->key) {
      left = advance(outer);
    } else if (key > *right->key) {
      right = advance(inner);
    } else {
      inner.Mark();
      for (;;) {
        for (; right != nullptr && right->key == key; right = advance(inner)) match(*left, *right);
        left = advance(outer);
        if (left == nullptr || left->key != key) break;
        right = inner.Restore();
      }
    }
  }
}

}  // namespace walahead
