#include "walahead/replay/redo.h"

#include <algorithm>
#include <bit>

#include "wal/record_decoder.h"
#include "wal/rmgr.h"

namespace walahead {
namespace {

// The first word takes the LSN, as a real page's does, and the second a running hash of them all.
void Fold(std::byte* page, Lsn lsn) {
  Store(page + 8, std::rotl(Hash(Load<uint64_t>(page + 8) ^ Load<uint64_t>(page)), 29) + lsn);
  Store(page, lsn);
}

}  // namespace

void Redo::Imitate(int version) {
  pool_.set_has_freelist(ReleaseOf(version).has_freelist);
  counts_prefetcher_hits_ = ReleaseOf(version).counts_prefetcher_hits;
}

int64_t& Redo::SizeOf(FileId file) {
  if (file >= sizes_.size()) sizes_.resize(file + 1, kNotAsked);
  if (sizes_[file] == kNotAsked) {
    const std::optional<BlockNumber> size = storage_.Size(file);
    sizes_[file] = size ? int64_t{*size} : kNoFile;
  }
  return sizes_[file];
}

void Redo::Resize(FileId file, BlockNumber size) {
  const auto before = static_cast<BlockNumber>(std::max<int64_t>(SizeOf(file), 0));
  if (size < before) pool_.Discard({file, size, before - size});
  storage_.Resize(file, before, size);
  SizeOf(file) = size;
}

void Redo::CreateIfMissing(FileId file) {
  if (SizeOf(file) == kNoFile) Resize(file, 0);
}

void Redo::Drop(FileId file) {
  if (SizeOf(file) == kNoFile) return;
  pool_.Discard({file, 0, static_cast<uint32_t>(SizeOf(file))});
  storage_.Remove(file);
  SizeOf(file) = kNoFile;
}

FetchResult Redo::Prefetch(const BlockRef& ref) {
  const PageId page{storage_.files().Intern({ref.relation, ref.fork}), ref.block};
  if (pool_.Find(page) != kNoBuffer) return FetchResult::kInBuffers;
  const int64_t size = SizeOf(page.file);
  if (size == kNoFile) return FetchResult::kNoFile;
  if (page.block >= size) return FetchResult::kPastEnd;
  storage_.Prefetch({page.file, page.block, 1});
  return FetchResult::kStarted;
}

// Each page in the gap passes through a buffer too, though more than a pool's worth changes
// nothing.
BufferId Redo::Extend(PageId page) {
  const auto size = static_cast<BlockNumber>(SizeOf(page.file));
  Resize(page.file, page.block + 1);
  for (BlockNumber block = page.block - std::min(page.block - size, pool_.capacity());; ++block) {
    const BufferId buffer = pool_.Claim({page.file, block});
    if (std::byte* frame = pool_.frame(buffer)) std::memset(frame, 0, kBlockSize);
    if (block == page.block) return buffer;
  }
}

// Gives a buffer to a page that has none; kNoBuffer if redo leaves the page alone.
BufferId Redo::Fetch(PageId page, EffectKind kind) {
  // On a slow disk one batch can take many seconds.
  task_.ThrowIfCancelled();
  ++progress_.misses;
  CreateIfMissing(page.file);
  if (page.block >= SizeOf(page.file)) return kind == EffectKind::kRead ? kNoBuffer : Extend(page);
  if (kind == EffectKind::kRead || kind == EffectKind::kVisitMap) return pool_.Load(page);
  storage_.Replaced(page, kind == EffectKind::kRestore);
  return pool_.Claim(page);
}

void Redo::Restore(const RecordBatch& batch, const Record& record, const Effect& effect,
                   std::byte* frame) {
  const BlockRef* ref = effect.ref < record.ref_count ? &batch.RefsOf(record)[effect.ref] : nullptr;
  if (effect.kind == EffectKind::kInit || ref == nullptr || !ref->has(BlockRef::kImagePresent)) {
    std::memset(frame, 0, kBlockSize);
  } else if (!RestoreImage(batch, *ref, frame)) {
    throw Error(ErrorCode::kWalDamaged, "the record at ", FormatLsn(record.lsn), " has a ",
                CodecName(ref->image_codec),
                Spelled(" page image that does not decompress. Read up to it with --end "),
                FormatLsn(record.lsn), ".");
  }
}

void Redo::Apply(const RecordBatch& batch, const Record& record, uint64_t hits) {
  progress_.lsn = record.lsn;
  ++progress_.records;
  progress_.wal_bytes += record.length;
  if (record.rmgr == kRmgrTransaction && record.xid != 0) storage_.TransactionEnded(record.xid);
  if (record.reshapes) [[unlikely]]
    CountScan(batch.EffectsOf(record));
  FileTable& files = storage_.files();
  for (const Effect& effect : batch.EffectsOf(record)) {
    if (!effect.touches_page()) [[unlikely]] {
      Reshape(effect);
      continue;
    }
    const PageId page{files.Intern({effect.relation, effect.fork}), effect.block};
    BufferId buffer = pool_.Find(page);
    if (buffer == kNoBuffer) {
      buffer = Fetch(page, effect.kind);
      if (buffer == kNoBuffer) continue;
    } else if (counts_prefetcher_hits_ || effect.ref > kMaxBlockId ||
               ((hits >> effect.ref) & 1) == 0) {
      // The server pins a buffer that its prefetcher found by a shortcut, which may count no use.
      pool_.Touch(buffer);
    }
    pool_.MarkDirty(buffer);
    std::byte* frame = pool_.frame(buffer);
    if (frame == nullptr) continue;
    if (effect.kind == EffectKind::kRestore || effect.kind == EffectKind::kInit)
      Restore(batch, record, effect, frame);
    Fold(frame, record.lsn);
  }
}

// From version 14 the server looks the pages up one by one instead, if they are few and it has had
// reason to learn the relation's size. One scan serves all that a record removes.
void Redo::CountScan(std::span<const Effect> effects) {
  constexpr uint32_t kFewPagesInPool = 32;
  bool removes = false;
  bool sizes_known = true;
  int64_t pages = 0;
  for (const Effect& effect : effects) {
    const bool truncates = effect.kind == EffectKind::kTruncate && effect.fork == Fork::kMain;
    if (!truncates && effect.kind != EffectKind::kDrop) continue;
    removes = true;
    FileTable& files = storage_.files();
    const FileId file = files.Intern({effect.relation, Fork::kMain});
    sizes_known &= truncates || (file < sizes_.size() && sizes_[file] > 0);
    pages += std::max<int64_t>(SizeOf(file) - (truncates ? effect.block : 0), 0);
  }
  if (!removes) return;
  const bool avoidable = sizes_known && pages < pool_.capacity() / kFewPagesInPool;
  ++(avoidable ? progress_.avoidable_scans : progress_.buffer_scans);
}

void Redo::Reshape(const Effect& effect) {
  FileTable& files = storage_.files();
  switch (effect.kind) {
    case EffectKind::kCreate:
      return CreateIfMissing(files.Intern({effect.relation, effect.fork}));
    case EffectKind::kTruncate: {
      const FileId file = files.Intern({effect.relation, effect.fork});
      if (effect.fork == Fork::kMain) CreateIfMissing(file);
      if (SizeOf(file) > effect.block) Resize(file, effect.block);
      return;
    }
    case EffectKind::kDrop:
      for (const Fork fork : kForks) {
        if (const auto file = files.Find({effect.relation, fork})) Drop(*file);
      }
      return;
    case EffectKind::kDropDatabase:
      for (FileId file = 0; file < files.size(); ++file) {
        if (files[file].relation.database == effect.relation.database) Drop(file);
      }
      return;
    default:
      // A copied database's files are there from the start; see Survey.
      return;
  }
}

}  // namespace walahead
