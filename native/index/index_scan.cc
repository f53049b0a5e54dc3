#include "walahead/index/index_scan.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "cluster/data_directory.h"
#include "cluster/releases.h"
#include "index/heap_page.h"

namespace walahead {
namespace {

// Up to this many rows, the kernel's readahead would read more in vain than it could save.
constexpr uint64_t kFewRows = 4096;

// The look-ahead reads no further leaf while it has queued this share of the pages that were taken.
constexpr uint64_t kYieldDivisor = 8;

FileStorageOptions HeapStorageOptions(const IndexScanOptions& options) {
  FileStorageOptions storage =
      StreamStorageOptions(options.engine, options.btree.direct, options.io_concurrency);
  storage.random_access =
      options.io_concurrency > 0 && options.limit_hint && *options.limit_hint <= kFewRows;
  return storage;
}

// Only the order of equal keys is at stake, so files whose cluster cannot be read are scanned too.
bool ReversesPostingLists(const IndexScanOptions& options) try {
  const auto pgdata = options.pgdata ? options.pgdata : DataDirectory::Above(options.heap_path);
  return pgdata && ReleaseOf(ReadControlFile(*pgdata).version).reverses_posting_lists;
} catch (const Error&) {
  return false;
}

BtreeOptions ReaderOptions(const IndexScanOptions& options) {
  BtreeOptions btree = options.btree;
  btree.reverses_posting_lists |= ReversesPostingLists(options);
  btree.direct &= !options.index_is_warm;
  // A parsed page takes about twice the room of a buffer.
  if (options.revisits) btree.cached_pages = std::max(btree.cached_pages, options.pool_pages / 2);
  return btree;
}

}  // namespace

IndexScan::IndexScan(const IndexScanOptions& options, Task& task)
    : options_(options),
      task_(task),
      reader_(options.index_path, ReaderOptions(options), task),
      heap_(options.heap_path, HeapStorageOptions(options)),
      pool_(heap_.storage(), std::max(options.pool_pages, 1U), StreamFrames(options.btree.direct)),
      ring_([this](const LeafBatch* from, Direction way) { return LoadLeaf(from, way); }),
      stream_(pool_, heap_.id(), [this] { return NextHeapBlock(); },
              {.io_concurrency = options.io_concurrency,
               .name = options.heap_path,
               .verify =
                   [this](Bytes page, BlockNumber block) {
                     VerifyHeapPage(PageBytes(page), {heap_.path(), block},
                                    options_.btree.checksums);
                   }}),
      last_hinted_item_(options.limit_hint) {
  task.Note("opened the index ", options.index_path, ", of ", reader_.blocks(),
            " pages, and the table ", options.heap_path, "; up to ", options.io_concurrency,
            " reads will be started ahead");
  if (options.index_only) map_.emplace(options.heap_path, options.btree.checksums, task);
  if (options.judge_visibility) transactions_.emplace(options.pgdata, options.heap_path, task);
  if (!options.revisits) task.Begin("scanning", reader_.blocks());
}

// The map is asked once for each item, here, so that the scan and its look-ahead cannot disagree.
std::unique_ptr<LeafBatch> IndexScan::LoadLeaf(const LeafBatch* from, Direction direction) {
  if (failure_ahead_) std::rethrow_exception(failure_ahead_);
  std::unique_ptr<LeafBatch> leaf = reader_.Next(from, direction);
  if (!options_.revisits) task_.Advance(reader_.stats().pages_read);
  if (leaf && map_) {
    leaf->all_visible.resize(leaf->size());
    std::ranges::transform(leaf->tids, leaf->all_visible.begin(), [&](Tid tid) {
      return tid.block < heap_.blocks() && map_->AllVisible(tid.block);
    });
  }
  return leaf;
}

// The limit on leaves is for an index-only scan, which may queue no page from many of them.
bool IndexScan::ShouldYield() const {
  return options_.yield && ring_.PrefetchWouldLoad() &&
         (stream_.queued() > pages_taken_ / kYieldDivisor || ring_.size() > leaves_entered_);
}

BlockRequest IndexScan::NextHeapBlock() {
  using Kind = BlockRequest::Kind;
  try {
    for (;;) {
      if (last_hinted_item_ && ring_.lead() >= 0 && items_ + ring_.lead() >= *last_hinted_item_) {
        return {Kind::kEnd};
      }
      if (ShouldYield()) return {Kind::kYield};
      const Ring::Item item = ring_.Prefetch();
      if (!item) return {ring_.PrefetchEnded() ? Kind::kEnd : Kind::kPause};
      if (NeedsHeap(item)) return {Kind::kBlock, item.batch->tids[item.index].block};
    }
  } catch (const Error&) {
    failure_ahead_ = std::current_exception();
    return {Kind::kEnd};
  }
}

const IndexScan::Row* IndexScan::Next(Direction direction) {
  if (direction != ring_.direction()) [[unlikely]] {
    if (page_) stream_.Reset();
    ForgetLookAhead();
  }
  while (const Ring::Item item = ring_.Next(direction)) {
    ++items_;
    if (last_hinted_item_ && items_ > *last_hinted_item_) [[unlikely]] {
      last_hinted_item_.reset();
      stream_.Rewind();
      ForgetLookAhead();
    }
    counts_.heap_fetches += NeedsHeap(item) ? 1 : 0;
    if (const Row* row = Visit(item)) {
      ++counts_.rows;
      return row;
    }
    if (last_hinted_item_) {
      // The hint is for rows, and this item gave none.
      ++*last_hinted_item_;
      stream_.Reopen();
    }
  }
  return nullptr;
}

const IndexScan::Row* IndexScan::Restore() {
  const Ring::Item item = ring_.Restore();
  if (!item) return nullptr;
  ++counts_.restores;
  stream_.Rewind();
  ForgetLookAhead();
  return Visit(item);
}

void IndexScan::Rescan() {
  ++counts_.rescans;
  ring_.Reset();
  stream_.Reset();
  ForgetLookAhead();
  leaves_entered_ = pages_taken_ = 0;
  leaf_ = kNoPage;
  if (options_.limit_hint) last_hinted_item_ = items_ + *options_.limit_hint;
}

void IndexScan::ForgetLookAhead() {
  ring_.RestartPrefetch();
  page_.reset();
  failure_ahead_ = nullptr;
}

// Null if the item has no visible row.
const IndexScan::Row* IndexScan::Visit(Ring::Item item) {
  const LeafBatch& leaf = *item.batch;
  if (std::exchange(leaf_, leaf.block) != leaf.block) {
    ++leaves_entered_;
    // Leaving a batch has made room in the ring.
    stream_.Resume();
  }
  row_.tid = leaf.tids[item.index];
  if (!leaf.keys.empty()) row_.key = leaf.keys[item.index];
  if (!NeedsHeap(item)) return &row_;

  if (page_ && page_->block == row_.tid.block) {
    ++skipped_;
  } else {
    ReadHeapPage(row_.tid.block);
  }
  const uint16_t offset = VisibleOffset(row_.tid);
  if (offset == 0) return nullptr;
  if (!options_.index_only) {
    row_.tid.offset = offset;
    row_.page = page_->bytes.data();
  }
  return &row_;
}

void IndexScan::ReadHeapPage(BlockNumber block) {
  if (block >= heap_.blocks()) [[unlikely]] {
    throw Error(ErrorCode::kBadInput, options_.index_path, ", block ", leaf_,
                ": a TID points at heap block ", block, ", past the end of ", heap_.path(),
                ", which has ", heap_.blocks(),
                " blocks. Check that this is the index's table, and checkpoint a running server.");
  }
  ++pages_taken_;
  page_ = stream_.Bypass(block);
  if (!page_) page_ = stream_.Next();
  if (!page_ || page_->block != block) {
    throw std::logic_error(Concat("the read stream is out of step at heap block ", block));
  }
}

// On page_. 0 if no version of the row is visible.
uint16_t IndexScan::VisibleOffset(Tid tid) {
  const unsigned present = DataPageHeader(PageBytes(page_->bytes)).line_pointers();
  // No error, since it is the normal state of a running server's files.
  if (tid.offset > present && !std::exchange(warned_, true)) [[unlikely]] {
    task_.Warn(Concat(heap_.path(), ", block ", tid.block, ": the index points at item ",
                      tid.offset, ", but the page has ", present,
                      ". Check that this is the index's table, and checkpoint a running server."));
  }
  if (!transactions_) return tid.offset;
  const ChainVerdict verdict =
      JudgeChain(PageBytes(page_->bytes), {heap_.path(), tid.block}, tid.offset, *transactions_);
  if (verdict.dead && options_.revisits) reader_.NoteDead(tid);
  return verdict.visible;
}

IndexScanStats IndexScan::stats() const {
  IndexScanStats stats = counts_;
  stats.index = reader_.stats();
  stats.heap = stream_.stats();
  // The stream does not see the repeats that go by while it is not looking ahead.
  stats.heap.skipped = skipped_;
  stats.wait_seconds = stats.heap.wait_seconds + stats.index.wait_seconds;
  if (map_) {
    stats.map_pages_read = map_->pages_read();
    stats.wait_seconds += map_->wait_seconds();
  }
  return stats;
}

}  // namespace walahead
