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

uint32_t DiskModel::cache_blocks() const { return ToBlocks(cache_bytes, kMinCacheBlocks); }
uint32_t DiskModel::request_blocks() const { return ToBlocks(request_bytes, 1); }

ModelledDisk::ModelledDisk(const DiskModel& model, FileTable files,
                           std::vector<std::optional<BlockNumber>> sizes, Hooks hooks)
    : Storage(std::move(files)),
      model_(model),
      hooks_(std::move(hooks)),
      sizes_(std::move(sizes)),
      cache_(
          model.cache_blocks(), ledger_,
          !hooks_.really_cached
              ? CacheModel::Inheritance()
              : [this](
                    PageId
                        page) { return hooks_.really_cached(this->files()[page.file], page.block); }),
      queue_(model.device),
      request_blocks_(model.request_blocks()),
      // So that a window cannot push out the page that it is read for.
      readahead_rules_{ToBlocks(model.readahead_bytes, 1, cache_.capacity() / 4),
                       model.large_folios},
      write_back_(queue_, cache_.capacity(), request_blocks_) {}

std::optional<BlockNumber> ModelledDisk::Size(FileId file) {
  while (file >= sizes_.size()) {
    const auto next = static_cast<FileId>(sizes_.size());
    sizes_.push_back(hooks_.real_size ? hooks_.real_size(files()[next]) : std::nullopt);
  }
  return sizes_[file];
}

void ModelledDisk::Resize(FileId file, BlockNumber from, BlockNumber to) {
  Size(file);
  sizes_[file] = to;
  if (to < from) {
    write_back_.Forget({file, to, from - to});
    return AwaitRead(cache_.Discard({file, to, from - to}));
  }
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
  if (!cache_.Holds(page)) ReadWindow(page, readahead.OnMiss(page, cache_, readahead_rules_));
  readahead.Note(page.block);
  CacheModel::Page* cached = cache_.Use(page);
  // It is inherited, or lies past the end of the file.
  if (cached == nullptr) return;

  const auto [ready, read, mark_blocks] = std::exchange(*cached, {.ready = cached->ready});
  if (read != ReadLedger::kNoEntry) ledger_.Used(read);
  if (mark_blocks > 0) FollowMark(page, mark_blocks, readahead);
  AwaitRead(ready);
}

void ModelledDisk::FollowMark(PageId page, uint32_t mark_blocks, ReadaheadModel& readahead) {
  const PageId folio{page.file, page.block - page.block % mark_blocks};
  for (uint32_t i = 0; i < mark_blocks; ++i) {
    if (auto* part = cache_.Find({folio.file, folio.block + i})) part->mark_blocks = 0;
  }
  if (const auto next = readahead.OnMark(folio, cache_, readahead_rules_)) ReadWindow(page, *next);
}

// A whole page is written without being read, but one that is being read is locked until then.
void ModelledDisk::Write(PageId page, const std::byte* /*frame*/) {
  system_seconds_ += model_.costs.page;
  WaitUntil(write_back_.Dirty(page, Now()), waits_.writes);
  if (model_.warm) return;
  CacheModel::Page* cached = cache_.Use(page);
  if (cached == nullptr) return cache_.Insert(page, {});
  if (cached->read != ReadLedger::kNoEntry)
    ledger_.Abandoned(std::exchange(cached->read, ReadLedger::kNoEntry));
  AwaitRead(cached->ready);
}

void ModelledDisk::StartWriting(Extent extent) {
  const double accepted = write_back_.Start(extent, Now());
  WaitUntil(accepted, waits_.writes);
}

void ModelledDisk::Sync() { WaitUntil(write_back_.Sync(Now()), waits_.writes); }

// It comes all at once, which no burst covers.
double ModelledDisk::WriteSegment(uint32_t bytes) {
  const double now = Now();
  return std::max(write_back_.WriteOther(bytes / kBlockSize, now),
                  now + bytes / model_.device.bytes_per_second);
}

void ModelledDisk::Cool(uint64_t dirty_bytes) {
  model_.warm = false;
  write_back_.KeepAtMost(dirty_bytes / kBlockSize);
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
  if (xact_pages_.insert(page).second) AwaitRead(Submit({kNoRelation, page, 1}, Origin::kDemand));
}

void ModelledDisk::Prefetch(Extent extent) {
  if (!model_.outside_prefetcher) system_seconds_ += model_.costs.advice;
  if (!model_.warm) ReadMissing(extent, Origin::kPrefetch);
}

bool ModelledDisk::Resident(Extent extent, std::span<uint8_t> flags) {
  for (uint32_t i = 0; i < extent.count; ++i)
    flags[i] = model_.warm || cache_.Holds({extent.file, extent.first + i}) ? 1 : 0;
  return true;
}

const std::vector<ReadAccount>& ModelledDisk::CloseAccounts() {
  cache_.AbandonUnused();
  return ledger_.accounts();
}

void ModelledDisk::WaitUntil(double moment, double& account) {
  const double now = Now();
  if (moment <= now) return;
  // Rounding must not leave the clock just short of the moment.
  constexpr double kTick = 1e-9;
  account += moment - now + kTick;
}

double ModelledDisk::ReadyAt(Extent extent) const {
  double ready = 0;
  for (BlockNumber block = extent.first; block < extent.end(); ++block) {
    if (const auto* page = cache_.Find({extent.file, block})) ready = std::max(ready, page->ready);
  }
  return ready;
}

// Returns when the request completes.
double ModelledDisk::Submit(Extent extent, Origin origin) {
  const bool by_reader = origin == Origin::kDemand || !model_.outside_prefetcher;
  if (by_reader) system_seconds_ += model_.costs.request;
  const double now = Now();
  write_back_.RunUntil(now);
  const DiskQueue::Ticket ticket = queue_.Submit(now, extent);
  if (by_reader) AwaitRead(ticket.accepted);
  read_so_far_ += {1, extent.count};
  hooks_.on_read(extent);
  return ticket.completed;
}

// A request ends at a cached page, at the request size, and at the end of a 1 GB file.
void ModelledDisk::ReadMissing(Extent extent, Origin origin) {
  const auto end = static_cast<BlockNumber>(
      std::min<uint64_t>(uint64_t{extent.first} + extent.count, Size(extent.file).value_or(0)));
  for (BlockNumber block = extent.first; block < end;) {
    Extent run{extent.file, block, 0};
    const uint32_t most =
        std::min({end - block, request_blocks_, kBlocksPerFile - block % kBlocksPerFile});
    while (run.count < most && !cache_.Holds({run.file, run.end()})) ++run.count;
    if (run.count == 0) {
      ++block;
      continue;
    }
    const double ready = Submit(run, origin);
    const ReadLedger::Entry read = ledger_.Open(
        run, origin == Origin::kDemand ? WasteCause::kReadahead : WasteCause::kUnneeded);
    for (; block < run.end(); ++block) cache_.Insert({run.file, block}, {ready, read});
  }
}

void ModelledDisk::ReadWindow(PageId page, const ReadaheadModel::Window& window) {
  const uint64_t file_end = (uint64_t{page.block} / kBlocksPerFile + 1) * kBlocksPerFile;
  if (window.first >= file_end) return;
  const auto count =
      static_cast<uint32_t>(std::min<uint64_t>(window.count, file_end - window.first));
  // Only a folio that this window brings can be marked.
  uint32_t fresh = 0;
  while (window.mark != kInvalidBlock && fresh < window.mark_blocks &&
         !cache_.Holds({page.file, window.mark + fresh})) {
    ++fresh;
  }
  ReadMissing({page.file, window.first, count}, Origin::kDemand);
  const uint32_t mark_blocks = fresh == window.mark_blocks ? fresh : std::min(fresh, 1U);
  for (uint32_t i = 0; i < mark_blocks; ++i) {
    if (auto* part = cache_.Find({page.file, window.mark + i})) part->mark_blocks = mark_blocks;
  }
}

}  // namespace walahead
