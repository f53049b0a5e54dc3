// An index scan with prefetching: leaves -> batch ring -> read stream -> heap pages.
//
// By default it gives every TID that the index holds, with its heap page. It can also leave out the
// rows that are not visible, and the heap pages that the visibility map vouches for.
#pragma once

#include <exception>
#include <optional>
#include <string>

#include "walahead/index/batch_ring.h"
#include "walahead/index/btree_reader.h"
#include "walahead/index/read_stream.h"
#include "walahead/index/transaction_log.h"
#include "walahead/index/visibility_map.h"

namespace walahead {

struct IndexScanOptions {
  std::string index_path;
  std::string heap_path;
  // Its `checksums` and `direct` hold for the heap too.
  BtreeOptions btree;
  EngineKind engine = EngineKind::kFadvise;
  uint32_t pool_pages = 16384;
  // 0 turns prefetching off.
  uint32_t io_concurrency = ReadStreamOptions().io_concurrency;
  // The look-ahead stops after this many rows. The scan may go on, and is then prefetched again.
  std::optional<uint64_t> limit_hint;
  // The look-ahead hands control back rather than read a further leaf, once it is far enough ahead
  // for how far the scan has come. A scan that is abandoned has then read little in vain.
  bool yield = true;
  // The caller has put the index in the kernel's cache, so `direct` is for the heap alone.
  bool index_is_warm = false;
  // Reads and prefetches only the heap pages that are not all-visible.
  bool index_only = false;
  // Gives only the rows that are visible, as heap_page.h defines it.
  bool judge_visibility = false;
  // As for TransactionLog.
  std::optional<std::string> pgdata;
  // The inner side of a join comes back to its items. It keeps the index's pages and, like the
  // server, which items it has found dead. It reports no progress.
  bool revisits = false;
};

// docs/index-scan.md explains each figure.
struct IndexScanStats {
  uint64_t rows = 0;
  uint64_t heap_fetches = 0;
  uint64_t restores = 0;
  uint64_t rescans = 0;
  uint64_t map_pages_read = 0;
  // For the heap, the index and the map together.
  double wait_seconds = 0;
  BtreeStats index;
  ReadStreamStats heap;
};

// For one thread at a time. After an exception, only Rescan and the figures are of use.
class IndexScan {
 public:
  // Valid until the scan next moves.
  struct Row {
    // With judge_visibility and without index_only, that of the visible version in a HOT chain.
    Tid tid;
    Key key;
    // Null with index_only.
    const std::byte* page = nullptr;
  };

  IndexScan(const IndexScanOptions& options, Task& task);

  // Null at the end.
  const Row* Next(Direction direction);

  // As in BatchRing. Restore gives the marked row, and does not count it again.
  bool Mark() { return ring_.Mark(); }
  const Row* Restore();
  void Rescan();

  uint64_t rows() const { return counts_.rows; }
  const IndexScanOptions& options() const { return options_; }
  // Its range and direction may be changed before the first row, and after Rescan.
  BtreeReader& index() { return reader_; }
  IndexScanStats stats() const;

 private:
  using Ring = BatchRing<LeafBatch>;

  static bool NeedsHeap(Ring::Item item) {
    return item.batch->all_visible.empty() || item.batch->all_visible[item.index] == 0;
  }

  std::unique_ptr<LeafBatch> LoadLeaf(const LeafBatch* from, Direction direction);
  bool ShouldYield() const;
  BlockRequest NextHeapBlock();
  const Row* Visit(Ring::Item item);
  void ReadHeapPage(BlockNumber block);
  uint16_t VisibleOffset(Tid tid);
  void ForgetLookAhead();

  const IndexScanOptions options_;
  Task& task_;
  BtreeReader reader_;
  PageFile heap_;
  std::optional<VisibilityMap> map_;
  std::optional<TransactionLog> transactions_;
  BufferPool pool_;
  Ring ring_;
  ReadStream stream_;

  Row row_;
  // What the stream gave last.
  std::optional<ReadStream::Page> page_;
  IndexScanStats counts_;
  uint64_t skipped_ = 0;
  // Items that the scan has come to, visible or not.
  uint64_t items_ = 0;
  // Since the scan began or was rescanned.
  std::optional<uint64_t> last_hinted_item_;
  uint64_t leaves_entered_ = 0;
  uint64_t pages_taken_ = 0;
  BlockNumber leaf_ = kNoPage;
  // What the look-ahead met in the index. It is thrown only if the scan gets that far.
  std::exception_ptr failure_ahead_;
  bool warned_ = false;
};

}  // namespace walahead
