#include "model/modelled_disk.h"

#include <algorithm>
#include <utility>

namespace walahead {
namespace {

constexpr uint32_t kXidsPerPage = 32768;
constexpr uint32_t kMinCacheBlocks = 16;

uint32_t ToBlocks(uint64_t bytes, uint32_t least, uint32_t most = 1U << 31) {
  return static_cast<uint32_t>(std::clamp<uint64_t>(bytes / kBlockSize, least, most));
}

}  // namespace

ModelledDisk::ModelledDisk(const DiskModel& model, FileTable files,
                           std::vector<std::optional<BlockNumber>> sizes, Hooks hooks)
    : Storage(std::move(files)),
      model_(model),
      hooks_(std::move(hooks)),
      sizes_(std::move(sizes)),
      cache_(ToBlocks(model.cache_bytes, kMinCacheBlocks), ledger_),
      queue_(model.device),
      request_blocks_(ToBlocks(model.request_bytes, 1)),
      // So that a window cannot push out the page that it is read for.
      readahead_blocks_(ToBlocks(model.readahead_bytes, 1, cache_.capacity() / 4)) {}

std::optional<BlockNumber> ModelledDisk::Size(FileId file) {
  return file < sizes_.size() ? sizes_[file] : std::nullopt;
}

void ModelledDisk::Resize(FileId file, BlockNumber from, BlockNumber to) {
  if (file >= sizes_.size()) sizes_.resize(file + 1);
  sizes_[file] = to;
  if (to < from) return WaitUntil(cache_.Discard({file, to, from - to}));
  for (BlockNumber block = to - std::min(to - from, cache_.capacity()); block < to; ++block)
    Write({file, block}, nullptr);
}

void ModelledDisk::Remove(FileId file) {
  Resize(file, Size(file).value_or(0), 0);
  sizes_[file].reset();
}

void ModelledDisk::Read(PageId page, std::byte* /*frame*/) {
  system_seconds_ += model_.costs.page;
  if (model_.warm) return;
  ReadaheadModel& readahead = readahead_[{page.file, page.block / kBlocksPerFile}];
  if (cache_.Find(page) == nullptr)
    ReadWindow(page, readahead.OnMiss(page, cache_, readahead_blocks_));
  readahead.Note(page.block);
  CacheModel::Page* cached = cache_.Use(page);
  // It lies past the end of the file.
  if (cached == nullptr) return;

  const auto [ready, read, marked] = std::exchange(*cached, {.ready = cached->ready});
  if (read != ReadLedger::kNoEntry) ledger_.Used(read);
  if (marked) {
    if (const auto next = readahead.OnMark(page, cache_, readahead_blocks_))
      ReadWindow(page, *next);
  }
  WaitUntil(ready);
}

// A whole page is written without being read, but one that is being read is locked until then.
void ModelledDisk::Write(PageId page, const std::byte* /*frame*/) {
  system_seconds_ += model_.costs.page;
  if (model_.warm) return;
  CacheModel::Page* cached = cache_.Use(page);
  if (cached == nullptr) return cache_.Insert(page, {});
  if (cached->read != ReadLedger::kNoEntry)
    ledger_.Abandoned(std::exchange(cached->read, ReadLedger::kNoEntry));
  WaitUntil(cached->ready);
}

void ModelledDisk::Replaced(PageId page, bool by_image) {
  CacheModel::Page* cached = cache_.Find(page);
  if (cached == nullptr || cached->read == ReadLedger::kNoEntry) return;
  ledger_.Wasted(std::exchange(cached->read, ReadLedger::kNoEntry),
                 by_image ? WasteCause::kImage : WasteCause::kInit);
}

// It is only one read, but it waits behind every prefetch that is queued. Pages after the first
// one in use are made by the WAL itself.
void ModelledDisk::TransactionEnded(uint32_t xid) {
  const uint32_t page = xid / kXidsPerPage;
  if (model_.warm || (!xact_pages_.empty() && page >= *xact_pages_.rbegin())) return;
  if (xact_pages_.insert(page).second) WaitUntil(Submit(1, Origin::kDemand));
}

void ModelledDisk::Prefetch(Extent extent) {
  if (!model_.outside_prefetcher) system_seconds_ += model_.costs.advice;
  if (!model_.warm) ReadMissing(extent, Origin::kPrefetch);
}

bool ModelledDisk::Resident(Extent extent, std::span<uint8_t> flags) {
  for (uint32_t i = 0; i < extent.count; ++i)
    flags[i] = model_.warm || cache_.Find({extent.file, extent.first + i}) != nullptr ? 1 : 0;
  return true;
}

const std::vector<ReadAccount>& ModelledDisk::CloseAccounts() {
  cache_.AbandonUnused();
  return ledger_.accounts();
}

void ModelledDisk::WaitUntil(double moment) {
  const double now = Now();
  if (moment <= now) return;
  // Rounding must not leave the clock just short of the moment.
  constexpr double kTick = 1e-9;
  wait_seconds_ += moment - now + kTick;
}

double ModelledDisk::ReadyAt(Extent extent) const {
  double ready = 0;
  for (BlockNumber block = extent.first; block < extent.end(); ++block) {
    if (const auto* page = cache_.Find({extent.file, block})) ready = std::max(ready, page->ready);
  }
  return ready;
}

// Returns when the request completes.
double ModelledDisk::Submit(uint32_t blocks, Origin origin) {
  const bool by_reader = origin == Origin::kDemand || !model_.outside_prefetcher;
  if (by_reader) system_seconds_ += model_.costs.request;
  const DiskQueue::Ticket ticket = queue_.Submit(Now(), blocks * kBlockSize);
  if (by_reader) WaitUntil(ticket.accepted);
  hooks_.on_request();
  return ticket.completed;
}

// A request ends at a cached page, at the request size, and at the end of a 1 GB file.
void ModelledDisk::ReadMissing(Extent extent, Origin origin, BlockNumber mark) {
  const auto end = static_cast<BlockNumber>(
      std::min<uint64_t>(uint64_t{extent.first} + extent.count, Size(extent.file).value_or(0)));
  for (BlockNumber block = extent.first; block < end;) {
    Extent run{extent.file, block, 0};
    const uint32_t most =
        std::min({end - block, request_blocks_, kBlocksPerFile - block % kBlocksPerFile});
    while (run.count < most && cache_.Find({run.file, run.end()}) == nullptr) ++run.count;
    if (run.count == 0) {
      ++block;
      continue;
    }
    const double ready = Submit(run.count, origin);
    const ReadLedger::Entry read = ledger_.Open(
        run, origin == Origin::kDemand ? WasteCause::kReadahead : WasteCause::kUnneeded);
    for (; block < run.end(); ++block)
      cache_.Insert({run.file, block}, {ready, read, block == mark});
  }
}

void ModelledDisk::ReadWindow(PageId page, const ReadaheadModel::Window& window) {
  const uint64_t file_end = (uint64_t{page.block} / kBlocksPerFile + 1) * kBlocksPerFile;
  if (window.first >= file_end) return;
  const auto count =
      static_cast<uint32_t>(std::min<uint64_t>(window.count, file_end - window.first));
  ReadMissing({page.file, window.first, count}, Origin::kDemand, window.mark);
}

}  // namespace walahead
