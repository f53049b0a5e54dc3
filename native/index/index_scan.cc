#include "index/index_scan.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

namespace walahead {
namespace {

// Up to this many rows, the kernel's readahead would read more in vain than it could save.
constexpr uint64_t kFewRows = 4096;

FileStorageOptions HeapStorageOptions(const IndexScanOptions& options) {
  FileStorageOptions storage =
      StreamStorageOptions(options.engine, options.btree.direct, options.io_concurrency);
  storage.random_access =
      options.io_concurrency > 0 && options.limit_hint && *options.limit_hint <= kFewRows;
  return storage;
}

void VerifyHeapPage(PageBytes page, const PageOrigin& origin, bool checksums) {
  VerifyPage(page, origin, checksums);
  const DataPageHeader header(page);
  if (header.upper != 0 && header.special != kBlockSize) {
    throw Error(ErrorCode::kBadInput, origin.path, ", block ", origin.block,
                ": not a heap page. Give the file of the index's table.");
  }
}

}  // namespace

IndexScan::IndexScan(const IndexScanOptions& options, const Task& task)
    : options_(options),
      reader_(options.index_path, options.btree, task),
      heap_(options.heap_path, HeapStorageOptions(options)),
      pool_(heap_.storage(), std::max(options.pool_pages, 1U)),
      ring_([this](const LeafBatch* from, Direction way) { return LoadLeaf(from, way); }),
      stream_(pool_, heap_.id(), [this] { return NextHeapBlock(); },
              {.io_concurrency = options.io_concurrency,
               .name = options.heap_path,
               .verify =
                   [this](PageBytes page, BlockNumber block) {
                     VerifyHeapPage(page, {heap_.path(), block}, options_.btree.checksums);
                   }}),
      last_hinted_row_(options.limit_hint) {}

std::unique_ptr<LeafBatch> IndexScan::LoadLeaf(const LeafBatch* from, Direction direction) {
  if (failure_ahead_) std::rethrow_exception(failure_ahead_);
  return reader_.Next(from, direction);
}

BlockRequest IndexScan::NextHeapBlock() {
  using Kind = BlockRequest::Kind;
  if (last_hinted_row_ && ring_.lead() >= 0 && rows_ + ring_.lead() >= *last_hinted_row_) {
    return {Kind::kEnd};
  }
  if (options_.yield && ring_.size() > leaves_entered_ && ring_.PrefetchWouldLoad()) {
    return {Kind::kYield};
  }
  try {
    const Ring::Item item = ring_.Prefetch();
    if (item) return {Kind::kBlock, item.batch->tids[item.index].block};
    return {ring_.PrefetchEnded() ? Kind::kEnd : Kind::kPause};
  } catch (const Error&) {
    failure_ahead_ = std::current_exception();
    return {Kind::kEnd};
  }
}

const IndexScan::Row* IndexScan::Next(Direction direction) {
  if (direction != ring_.direction()) [[unlikely]] {
    if (row_.page != nullptr) stream_.Reset();
    ForgetLookAhead();
  }
  const Ring::Item item = ring_.Next(direction);
  if (!item) return nullptr;
  ++rows_;
  if (last_hinted_row_ && rows_ > *last_hinted_row_) [[unlikely]] {
    last_hinted_row_.reset();
    stream_.Rewind();
    ForgetLookAhead();
  }
  return Visit(item);
}

const IndexScan::Row* IndexScan::Restore() {
  const Ring::Item item = ring_.Restore();
  if (!item) return nullptr;
  stream_.Rewind();
  ForgetLookAhead();
  return Visit(item);
}

void IndexScan::Rescan() {
  ring_.Reset();
  stream_.Reset();
  ForgetLookAhead();
  leaves_entered_ = 0;
  leaf_ = kNoPage;
  if (options_.limit_hint) last_hinted_row_ = rows_ + *options_.limit_hint;
}

void IndexScan::ForgetLookAhead() {
  ring_.RestartPrefetch();
  row_.page = nullptr;
  failure_ahead_ = nullptr;
}

const IndexScan::Row* IndexScan::Visit(Ring::Item item) {
  const LeafBatch& leaf = *item.batch;
  if (std::exchange(leaf_, leaf.block) != leaf.block) {
    ++leaves_entered_;
    // Leaving a batch has made room in the ring.
    stream_.Resume();
  }
  const Tid tid = leaf.tids[item.index];
  if (row_.page != nullptr && tid.block == row_.tid.block) {
    ++skipped_;
  } else {
    ReadHeapPage(tid.block);
  }
  row_.tid = tid;
  if (!leaf.keys.empty()) row_.key = leaf.keys[item.index];
  return &row_;
}

void IndexScan::ReadHeapPage(BlockNumber block) {
  if (block >= heap_.blocks()) [[unlikely]] {
    throw Error(ErrorCode::kBadInput, options_.index_path, ", block ", leaf_,
                ": a TID points at heap block ", block, ", past the end of ", heap_.path(),
                ", which has ", heap_.blocks(),
                " blocks. Check that this is the index's table, and checkpoint a running server.");
  }
  std::optional<ReadStream::Page> page = stream_.Bypass(block);
  if (!page) page = stream_.Next();
  if (!page || page->block != block) {
    throw std::logic_error(Concat("the read stream is out of step at heap block ", block));
  }
  row_.page = page->bytes.data();
}

ReadStreamStats IndexScan::stats() const {
  // The stream does not see the repeats that go by while it is not looking ahead.
  ReadStreamStats stats = stream_.stats();
  stats.skipped = skipped_;
  return stats;
}

}  // namespace walahead
