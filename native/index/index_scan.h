// An index scan with prefetching: leaves -> batch ring -> read stream -> heap pages.
//
// It gives every TID that the index holds, with its heap page. Whether that row is visible, or has
// moved along a HOT chain, is the caller's business.
#pragma once

#include <exception>
#include <optional>
#include <string>

#include "index/batch_ring.h"
#include "index/btree_reader.h"
#include "index/read_stream.h"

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
  // The look-ahead hands control back rather than get further ahead, in leaves, than the scan has
  // come. A scan that is abandoned early has then read at most about twice the leaves that it used.
  bool yield = true;
};

// For one thread at a time. After an exception, only Rescan and the figures are of use.
class IndexScan {
 public:
  // Valid until the scan next moves.
  struct Row {
    Tid tid;
    Key key;
    const std::byte* page = nullptr;
  };

  IndexScan(const IndexScanOptions& options, const Task& task);

  // Null at the end.
  const Row* Next(Direction direction);

  // As in BatchRing. Restore gives the marked row.
  bool Mark() { return ring_.Mark(); }
  const Row* Restore();
  void Rescan();

  uint64_t rows() const { return rows_; }
  const BtreeReader& index() const { return reader_; }
  ReadStreamStats stats() const;

 private:
  using Ring = BatchRing<LeafBatch>;

  std::unique_ptr<LeafBatch> LoadLeaf(const LeafBatch* from, Direction direction);
  BlockRequest NextHeapBlock();
  const Row* Visit(Ring::Item item);
  void ReadHeapPage(BlockNumber block);
  void ForgetLookAhead();

  const IndexScanOptions options_;
  BtreeReader reader_;
  PageFile heap_;
  BufferPool pool_;
  Ring ring_;
  ReadStream stream_;

  Row row_;
  uint64_t rows_ = 0;
  uint64_t skipped_ = 0;
  // Since the scan began or was rescanned.
  std::optional<uint64_t> last_hinted_row_;
  uint64_t leaves_entered_ = 0;
  BlockNumber leaf_ = kNoPage;
  // What the look-ahead met in the index. It is thrown only if the scan gets that far.
  std::exception_ptr failure_ahead_;
};

}  // namespace walahead
