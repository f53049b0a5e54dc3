#include "wal/chunk.h"

#include <algorithm>

#include "archive/segment_probe.h"
#include "wal/record_decoder.h"

namespace walahead {
namespace {

// A plain file that stops short may be all that was ever written. A compressed one shows that it
// was longer.
Fault ShortRead(const OpenSegment& segment, Lsn at) {
  const InputFile& file = *segment.file;
  Fault fault{EndReason::kShortFile,
              file.damaged() ? Concat("the file's ", CodecName(file.codec()), " data is damaged")
                             : Concat("the file is cut short before ", FormatLsn(at))};
  if (file.damaged() || (!segment.unfinished && file.cut_short()))
    fault.unreadable = DamagedFile(segment.name, fault.what);
  return fault;
}

// Only the end of a compressed file shows whether its checksum is right.
std::optional<Error> FlawAt(const OpenSegment& segment, uint64_t end, uint32_t size,
                            bool is_short) {
  if (!is_short && end != size) return std::nullopt;
  InputFile& file = *segment.file;
  const bool is_member = segment.length != UINT64_MAX;
  std::byte more{};
  const bool is_long =
      is_member ? segment.length > size : !is_short && file.ReadAt(size, std::span(&more, 1)) == 1;
  const bool is_damaged = file.damaged() || (!is_member && file.cut_short());
  if (!is_short && !is_long && !is_damaged) return std::nullopt;
  return segment.unreadable.value_or(DamagedFile(
      segment.name, is_damaged && !is_long
                        ? Concat("its ", CodecName(file.codec()), " data is damaged or cut short")
                        : Concat("it is ", is_long ? "longer" : "shorter", " than a segment of ",
                                 size >> 20, " MB")));
}

}  // namespace

Chunk::Chunk(const SegmentStore& store, OpenSegment& segment, Lsn start, Lsn end,
             std::shared_ptr<RecordBatch> batch)
    : format_(store.format()),
      start_(start),
      end_(end),
      file_(segment.name),
      unreadable_(segment.unreadable),
      batch_(std::move(batch)),
      read_end_(start),
      valid_end_(start) {
  batch_->version = format_.version;
  if (!segment.file) {
    fault_ = {EndReason::kNoSegment, segment.absence, segment.fetching};
    return;
  }
  read_end_ = start + Read(segment);
  if (const uint32_t size = format_.segment_size; store.as_restore())
    flaw_ = FlawAt(segment, (end - 1) % size + 1, size, read_end_ < end_);
  if (read_end_ < end_) fault_ = ShortRead(segment, read_end_);
  if (segment.valid_until < read_end_) {
    read_end_ = std::max(segment.valid_until, start);
    fault_ = {EndReason::kNoSegment,
              "the timeline ends here, and the next one's segment is missing"};
  }

  valid_end_ = read_end_;
  for (Lsn page = start; page < read_end_; page += kWalPageSize) {
    if (page + format_.HeaderSize(page) > read_end_) {
      valid_end_ = std::min(valid_end_, page);
    } else if (std::optional<Fault> fault = CheckPage(store, page); !fault) {
      valid_pages_ |= uint64_t{1} << ((page - start) / kWalPageSize);
    } else if (page < valid_end_) {
      valid_end_ = page;
      fault_ = std::move(*fault);
    }
  }
}

size_t Chunk::Read(OpenSegment& segment) {
  const size_t pages = (end_ - start_) / kWalPageSize;
  batch_->bytes.Resize(pages * kPayload);
  std::array<iovec, 2 * kChunkPages> parts;
  for (size_t page = 0; page < pages; ++page) {
    parts[2 * page] = {&headers_[page], kShortHeaderSize};
    parts[2 * page + 1] = {batch_->bytes.data() + page * kPayload, kPayload};
  }
  const uint64_t within = start_ % format_.segment_size;
  const size_t got =
      segment.file->ReadAt(segment.offset + within, std::span(parts).first(2 * pages));
  std::memcpy(reinterpret_cast<std::byte*>(headers_.data()) + kShortHeaderSize,
              batch_->bytes.data(), kLongHeaderSize - kShortHeaderSize);
  return std::min<uint64_t>(got, segment.length - std::min(segment.length, within));
}

std::optional<Fault> Chunk::CheckPage(const SegmentStore& store, Lsn address) const {
  const PageHeader& header = HeaderOf(address);
  const bool first = format_.HeaderSize(address) == kLongHeaderSize;
  const auto fault = [&](EndReason reason, const auto&... what) {
    return Fault{reason, Concat("the page at ", FormatLsn(address), " ", what...)};
  };
  if (header.magic == 0 && header.address == 0) {
    return first ? Fault{EndReason::kZeros, "the segment begins with zeros"}
                 : fault(EndReason::kZeros, "is zeros");
  }
  if (header.magic != format_.page_magic) {
    return fault(EndReason::kTorn, "has the magic 0x", Hex(header.magic, 4), " instead of 0x",
                 Hex(format_.page_magic, 4));
  }
  if (header.address != address) {
    return fault(EndReason::kRecycled, "is left from ", FormatLsn(header.address));
  }
  if (header.HasUnknownFlag(format_.release()) || header.has(PageHeader::kLong) != first ||
      (first &&
       (header.segment_size != format_.segment_size || header.page_size != kWalPageSize))) {
    return fault(EndReason::kTorn, "has an invalid header");
  }
  if (first && format_.system_id != 0 && header.system_id != format_.system_id) {
    throw MixedClusters(store.witness(), format_.system_id, file_, header.system_id);
  }
  if (!store.history().Allows(address, header.timeline)) {
    return fault(EndReason::kRecycled, "belongs to timeline ", header.timeline);
  }
  return std::nullopt;
}

size_t Chunk::OffsetOf(Lsn lsn) const {
  const size_t within = lsn % kWalPageSize;
  return (lsn - start_) / kWalPageSize * kPayload + std::max<size_t>(within, kShortHeaderSize) -
         kShortHeaderSize;
}

Lsn Chunk::LsnAt(size_t offset) const {
  return start_ + offset + (offset / kPayload + 1) * kShortHeaderSize;
}

std::optional<Lsn> Chunk::FirstRecord() const {
  for (Lsn page = start_; page < valid_end_; page += kWalPageSize) {
    const PageHeader& header = HeaderOf(page);
    const uint64_t rest = header.has(PageHeader::kContinues) ? AlignUp(header.remaining, 8) : 0;
    const uint64_t within = format_.HeaderSize(page) + rest;
    if (within < kWalPageSize) return page + within;
  }
  return std::nullopt;
}

// Whether the page headers agree that one record runs from `offset` to `end_offset`.
inline bool Chunk::PagesContinue(size_t offset, size_t end_offset) const {
  size_t page = offset / kPayload;
  if (offset == page * kPayload && headers_[page].has(PageHeader::kContinues)) return false;
  for (++page; page * kPayload < end_offset; ++page) {
    if (!headers_[page].Continues(format_.release(), end_offset - page * kPayload)) return false;
  }
  return true;
}

// Stops without a word at anything unusual: the reader then takes that record by itself.
__attribute__((flatten)) void Chunk::Decode(Lsn from, Lsn previous, Detail detail) {
  RecordBatch& batch = *batch_;
  batch.ClearRecords();
  const std::byte* const bytes = batch.bytes.data();
  const size_t limit = OffsetOf(valid_end_);
  // Most records lie within the page of the one before, which spares all arithmetic on pages.
  size_t page_end = 0;
  Lsn lsn_of_zero = 0;
  for (size_t offset = OffsetOf(from); offset + kRecordHeaderSize <= limit;) {
    const auto header = Load<RecordHeader>(bytes + offset);
    const size_t end = offset + header.length;
    Lsn lsn = lsn_of_zero + offset;
    Lsn end_lsn = lsn_of_zero + end;
    if (end > page_end || offset >= page_end) [[unlikely]] {
      if (header.length == 0 || end > limit || !PagesContinue(offset, end)) break;
      lsn = LsnAt(offset);
      end_lsn = LsnAt(end - 1) + 1;
      lsn_of_zero = end_lsn - end;
      page_end = std::min<size_t>(((end - 1) / kPayload + 1) * kPayload, limit);
    }
    if (CheckRecordHeader(header, lsn, previous) != nullptr ||
        DecodeRecord(format_, detail, {bytes + offset, header.length}, lsn, AlignUp(end_lsn, 8),
                     batch) != nullptr ||
        IsSwitch(batch.records.back())) {
      break;
    }
    previous = lsn;
    offset = AlignUp(end, 8);
  }
}

RecordBatch& Chunk::DecodeAhead(Detail detail) {
  if (const auto first = FirstRecord()) Decode(*first, 0, detail);
  return *batch_;
}

std::shared_ptr<RecordBatch> Chunk::TakeRecords(Lsn from, Lsn previous, Detail detail) {
  if (std::exchange(taken_, true)) return nullptr;
  const std::vector<Record>& records = batch_->records;
  const bool fits = !records.empty() && records.front().lsn == from &&
                    CheckRecordHeader(Load<RecordHeader>(BytesAt(from)), from, previous) == nullptr;
  if (!fits) Decode(from, previous, detail);
  return records.empty() ? nullptr : batch_;
}

std::optional<Lsn> Chunk::FindPage(Lsn after) const {
  for (uint64_t pages = valid_pages_; pages != 0; pages &= pages - 1) {
    const Lsn page = start_ + Lsn{kWalPageSize} * std::countr_zero(pages);
    if (page >= after) return page;
  }
  return std::nullopt;
}

std::optional<Lsn> Chunk::FindRecord(Lsn after, Lsn oldest_link) const {
  // Real data never holds this many false headers, and made-up data must not take quadratic time.
  int crc_checks = 256;
  const size_t limit = OffsetOf(read_end_);
  for (auto page = FindPage(AlignDown(after, kWalPageSize)); page; page = FindPage(*page + 1)) {
    const Lsn first = std::max<Lsn>(*page + format_.HeaderSize(*page), AlignDown(after, 8) + 8);
    for (Lsn lsn = first; lsn < *page + kWalPageSize; lsn += 8) {
      const size_t offset = OffsetOf(lsn);
      if (offset + kRecordHeaderSize > limit || crc_checks == 0) return std::nullopt;
      const auto header = Load<RecordHeader>(BytesAt(lsn));
      if (CheckRecordHeader(header, lsn, 0) != nullptr || header.previous < oldest_link ||
          offset + header.length > limit || !PagesContinue(offset, offset + header.length)) {
        continue;
      }
      if (HasValidCrc({BytesAt(lsn), header.length})) return lsn;
      --crc_checks;
    }
  }
  return std::nullopt;
}

}  // namespace walahead
