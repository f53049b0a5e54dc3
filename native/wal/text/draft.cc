#include "wal/text/draft.h"

#include <algorithm>

#include "cluster/wal_layout.h"
#include "wal/effects.h"
#include "wal/rmgr.h"
#include "wal/text/lines.h"

namespace walahead::text {
namespace {

// Its redo visits the pages that a record names, and nothing else.
constexpr uint8_t kRmgrGeneric = 20;
constexpr uint8_t kXlogImage = 0xB0;
// What a block reference takes in a record's headers.
constexpr uint32_t kRefHeaderBytes = 20;

// Shares the record's image bytes among the images whose length is not known.
uint32_t SettleLengths(Draft& draft) {
  const auto headers =
      static_cast<uint32_t>(kRecordHeaderSize + kRefHeaderBytes * draft.refs.size());
  const auto unknown = [](const BlockRef& ref) {
    return ref.has(BlockRef::kHasImage) && ref.image_length == 0;
  };
  auto images = static_cast<uint32_t>(std::ranges::count_if(draft.refs, unknown));
  const uint32_t length = draft.length.value_or(headers + images * kBlockSize);
  uint32_t left = draft.image_bytes.value_or(length - std::min(length, headers));
  for (BlockRef& ref : draft.refs) {
    if (unknown(ref)) ref.image_length = std::min<uint32_t>(left / images--, kBlockSize);
    left -= std::min<uint32_t>(left, ref.image_length);
  }
  return length;
}

// Allows for the page headers on the way.
Lsn EndOf(Lsn lsn, uint32_t length) {
  constexpr uint32_t kPayload = kWalPageSize - kShortHeaderSize;
  const uint32_t on_first = kWalPageSize - lsn % kWalPageSize;
  const uint32_t pages = length <= on_first ? 0 : (length - on_first + kPayload - 1) / kPayload;
  return AlignUp(lsn + length + Lsn{pages} * kShortHeaderSize, 8);
}

}  // namespace

BlockRef& Draft::AddRef(std::optional<uint8_t> id) {
  const uint8_t next = refs.empty() ? 0 : refs.back().id + 1;
  if (id.value_or(next) > kMaxBlockId) {
    throw BadLine{Concat("a record can name at most ", kMaxBlockId + 1,
                         " blocks; give further ones an LSN of their own")};
  }
  if (id.value_or(next) < next) throw BadLine{"the block references are out of order"};
  BlockRef& ref = refs.emplace_back();
  ref.id = id.value_or(next);
  return ref;
}

Draft& Drafts::Begin(std::optional<Lsn> lsn) {
  if (lsn && open_ && *lsn <= *draft_.lsn) {
    throw BadLine{Concat("the LSN ", FormatLsn(*lsn), " does not come after ",
                         FormatLsn(*draft_.lsn), "; sort the records by LSN")};
  }
  if (lsn > kMaxLsn / 4) throw BadLine{Concat("the LSN ", FormatLsn(*lsn), " is too high")};
  Finish(lsn.value_or(kMaxLsn));
  std::vector<BlockRef> refs = std::move(draft_.refs);
  refs.clear();
  draft_ = {.lsn = lsn.value_or(next_lsn_), .refs = std::move(refs)};
  open_ = true;
  return draft_;
}

Draft& Drafts::BeginOrContinue(std::optional<Lsn> lsn) {
  return open_ && lsn == draft_.lsn ? draft_ : Begin(lsn);
}

void Drafts::Finish(Lsn next) {
  if (!std::exchange(open_, false)) return;
  Record record;
  record.lsn = *draft_.lsn;
  record.length = SettleLengths(draft_);
  record.end = next_lsn_ = std::min(EndOf(record.lsn, std::max(record.length, 1U)), next);
  record.xid = draft_.xid;
  record.rmgr = draft_.rmgr.value_or(kRmgrGeneric);
  record.info = draft_.info.value_or(record.rmgr == kRmgrXlog ? kXlogImage : 0);
  record.first_ref = static_cast<uint32_t>(batch_->refs.size());
  record.ref_count = static_cast<uint8_t>(draft_.refs.size());
  batch_->refs.insert(batch_->refs.end(), draft_.refs.begin(), draft_.refs.end());

  uint32_t accounted = kRecordHeaderSize;
  for (const BlockRef& ref : draft_.refs) accounted += kRefHeaderBytes + ref.image_length;
  record.decoded_size =
      DecodedSize(draft_.refs, record.length - std::min(record.length, accounted));
  AddEffects(draft_.version.value_or(version_), std::as_bytes(std::span(draft_.main_data)), record,
             *batch_);
  batch_->records.push_back(record);
}

}  // namespace walahead::text
