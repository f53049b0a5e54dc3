#include "catalog/catalog_file.h"

#include "base/cursor.h"
#include "cluster/data_directory.h"
#include "wal/record_decoder.h"
#include "walahead/base/file.h"

namespace walahead {
namespace {

Lsn PageLsn(PageBytes page) { return std::rotl(Load<Lsn>(page.data()), 32); }

Columns Copied(Bytes bytes) { return {bytes.begin(), bytes.end()}; }

// A logged tuple has five bytes of its header, the last of which is the whole header's length.
Bytes LoggedColumns(Cursor data) {
  const size_t header = data.Skip(4).Take<uint8_t>();
  return data.Skip(std::max(header, kHeapTupleHeader) - kHeapTupleHeader).rest();
}

// An update within a page leaves out what the two versions have in common at either end.
Columns UpdatedColumns(Cursor data, uint8_t flags, Columns old) {
  constexpr uint8_t kSharesPrefix = 0x20;
  constexpr uint8_t kSharesSuffix = 0x40;
  const uint16_t prefix = (flags & kSharesPrefix) != 0 ? data.Take<uint16_t>() : 0;
  const uint16_t suffix = (flags & kSharesSuffix) != 0 ? data.Take<uint16_t>() : 0;
  if (old.size() < std::max(prefix, suffix)) old.assign(std::max(prefix, suffix), {});
  Columns columns = Copied(std::span(old).first(prefix));
  std::ranges::copy(LoggedColumns(data), back_inserter(columns));
  std::ranges::copy(std::span(old).last(suffix), back_inserter(columns));
  return columns;
}

}  // namespace

std::optional<CatalogFile::Page> CatalogFile::ReadPage(BlockNumber block) const try {
  if (path_.empty()) return std::nullopt;
  Page page;
  const File file = File::Open(ForkFilePath(path_, block));
  if (file.ReadAt(block % kBlocksPerFile * kBlockSize, std::span(page)) != kBlockSize)
    return std::nullopt;
  VerifyHeapPage(page, {path_, block}, checksums_);
  return page;
} catch (const Error&) {
  return std::nullopt;
}

// An image shows the page after the record, but that still holds the version which it replaced.
CatalogFile::Rows& CatalogFile::RowsBefore(const RecordBatch& batch, const Record& record,
                                           const BlockRef& ref, Outcome& outcome) {
  const bool has_image = ref.has(BlockRef::kApplyImage);
  const auto [place, is_new] = pages_.try_emplace(ref.block);
  Rows& rows = place->second;
  if (!is_new && !has_image && !ref.has(BlockRef::kWillInit)) return rows;
  rows.clear();
  std::optional<Page> page = has_image ? Page() : ReadPage(ref.block);
  // In a later state of the page, other rows may have taken the same places.
  if (!page || (has_image ? !RestoreImage(batch, ref, page->data()) : PageLsn(*page) > record.lsn))
    return rows;
  try {
    VerifyHeapPage(*page, {}, /*checksums=*/false);
    for (const RowVersion& version : VersionsOn(*page, {}, nullptr)) {
      rows[version.number] = Copied(version.columns);
      if (has_image && version.insertion == TransactionFate::kCommitted &&
          version.deletion == TransactionFate::kAborted)
        outcome.live_rows.push_back(rows[version.number]);
    }
  } catch (const Error&) {
    rows.clear();
  }
  return rows;
}

CatalogFile::Outcome CatalogFile::Apply(const RecordBatch& batch, const Record& record) {
  Outcome outcome;
  const std::span<const BlockRef> refs = batch.RefsOf(record);
  if (record.rmgr == kRmgrXlog) {
    for (const BlockRef& ref : refs) {
      if (ref.has(BlockRef::kApplyImage)) RowsBefore(batch, record, ref, outcome);
    }
    return outcome;
  }

  const BlockRef& ref = refs[0];
  Rows& rows = RowsBefore(batch, record, ref, outcome);
  if (record.rmgr != kRmgrHeap) return outcome;
  const Cursor data({batch.bytes.data() + ref.image_offset + ref.image_length, ref.data_length});
  const auto number_at = [&](size_t offset) {
    return Cursor(batch.MainDataOf(record)).Skip(offset).Take<uint16_t>();
  };
  const auto put = [&](uint16_t number, const Columns& columns) {
    return ref.has(BlockRef::kApplyImage) ? rows[number] : rows[number] = columns;
  };
  switch (record.info & kOperationMask) {
    case kHeapInsert:
      outcome.change = {.after = put(number_at(0), Copied(LoggedColumns(data)))};
      break;
    case kHeapDelete:
      outcome.change = {.before = rows[number_at(4)]};
      break;
    case kHeapInPlace:
      outcome.change = {.after = put(number_at(0), Copied(data.rest())), .is_in_place = true};
      break;
    case kHeapUpdate:
    case kHeapHotUpdate: {
      const bool moved = refs.size() > 1 && refs[1].fork == Fork::kMain;
      const Columns old =
          (moved ? RowsBefore(batch, record, refs[1], outcome) : rows)[number_at(4)];
      const auto flags = Cursor(batch.MainDataOf(record)).Skip(kTupleFlagsAt).Take<uint8_t>();
      outcome.change = {old, put(number_at(12), UpdatedColumns(data, flags, old))};
      break;
    }
    default:
      break;
  }
  return outcome;
}

}  // namespace walahead
