// The rows on a heap page, and the one that an index's TID stands for.
//
// The snapshot is that of a query that starts now, with no older one still open: it sees the work
// of every transaction that has committed, and of no other.
#pragma once

#include <vector>

#include "walahead/index/page.h"
#include "walahead/index/transaction_log.h"

namespace walahead {

inline constexpr size_t kHeapTupleHeader = 23;

// As VerifyPage, and refuses a page of anything but a table.
void VerifyHeapPage(PageBytes page, const PageOrigin& origin, bool checksums);

struct RowVersion {
  uint16_t number;
  Bytes columns;
  TransactionFate insertion;
  // kAborted also if nobody has deleted or updated it.
  TransactionFate deletion;
  TransactionId inserter;
  TransactionId deleter;
};

// All that a verified page holds. With no `transactions`, only hint bits tell their fates.
std::vector<RowVersion> VersionsOn(PageBytes page, const PageOrigin& origin,
                                   TransactionLog* transactions);

struct ChainVerdict {
  // The line pointer of the version that is visible, or 0 if none is.
  uint16_t visible = 0;
  // No version can ever be seen again, so the server would mark the index's item dead.
  bool dead = false;
};

// Follows the HOT chain from line pointer `root` of a verified page. Whatever the bytes are, it
// returns or throws an Error, and reads nothing outside the page.
ChainVerdict JudgeChain(PageBytes page, const PageOrigin& origin, uint16_t root,
                        TransactionLog& transactions);

}  // namespace walahead
