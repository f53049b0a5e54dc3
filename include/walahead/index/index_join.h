// Joins of two index scans on equal keys. They are the executor's hard cases for a look-ahead: a
// merge join restores its inner scan, and a nested loop abandons it and starts it again.
//
// Each moves its scans exactly when the server's node does, and so makes the same heap fetches.
#pragma once

#include <memory>
#include <optional>

#include "walahead/index/index_scan.h"

namespace walahead {

enum class JoinMethod : uint8_t {
  kMerge,
  // Rescans the inner index for each outer row.
  kNestedLoop,
  // As kNestedLoop, giving the outer rows for which the inner index has none.
  kAnti,
};

struct JoinOptions {
  JoinMethod method = JoinMethod::kMerge;
  // For kMerge: no two inner rows have the same key, so neither mark nor restore is needed.
  bool inner_unique = false;
  // For kNestedLoop: the most rows that one rescan gives.
  std::optional<uint64_t> inner_limit;
};

// For one thread at a time. Nulls match nothing.
class IndexJoin {
 public:
  // Valid until the next call. `inner` is null in an anti-join, and both are at the end.
  struct Pair {
    const IndexScan::Row* outer = nullptr;
    const IndexScan::Row* inner = nullptr;
  };

  // Both scans need a key type, must not have begun, and must outlive the join. The rows come in
  // the outer scan's direction.
  static std::unique_ptr<IndexJoin> Make(IndexScan& outer, IndexScan& inner,
                                         const JoinOptions& options);

  IndexJoin() = default;
  IndexJoin(const IndexJoin&) = delete;
  IndexJoin& operator=(const IndexJoin&) = delete;
  virtual ~IndexJoin() = default;

  virtual Pair Next() = 0;
};

}  // namespace walahead
