// A right checksum shows only that a frame is as it was written, not who wrote it. So every value
// that a later stage uses as an index or a length is checked as well.
#include "wal/trace/reader.h"

#include <zlib.h>

#include <limits>
#include <map>

#include "cluster/wal_layout.h"
#include "wal/trace/format.h"

namespace walahead {
namespace {

using namespace trace;

constexpr uint64_t kMax32 = std::numeric_limits<uint32_t>::max();
// No record of an allowed frame has more, and this bounds the memory that a frame expands to.
constexpr size_t kMaxFrameEffects = size_t{4} << 20;

Error Damaged(const ByteInput& input, uint64_t offset, std::string_view what) {
  return Error(ErrorCode::kBadInput, "the trace ", input.name, " is damaged at byte ", offset, ": ",
               what, ". Copy it again, or capture it anew.");
}

void ReadExactly(const ByteInput& input, uint64_t offset, std::span<std::byte> out) {
  if (input.read(offset, out) < out.size()) throw Damaged(input, offset, "the file is cut short");
}

// One frame at a time, checked and expanded into its columns.
class Frame {
 public:
  explicit Frame(const ByteInput& input) : input_(input) {}

  // Reads the frame at `offset`, which must end by `limit`, and returns where the next one is.
  uint64_t Read(uint64_t offset, uint64_t limit) {
    offset_ = offset;
    ReadExactly(input_, offset, std::as_writable_bytes(std::span(&header_, 1)));
    const uint64_t next = offset + sizeof header_ + header_.stored_length;
    if (header_.crc != HeaderCrc(header_) || header_.offset != offset || next > limit ||
        header_.count > kMaxFrameCount || header_.expanded_length > kMaxFrameBytes ||
        header_.stored_length > 2 * kMaxFrameBytes) {
      throw Damaged(input_, offset, "a frame's header is invalid");
    }
    stored_.Resize(header_.stored_length);
    const std::span stored(stored_.data(), stored_.size());
    ReadExactly(input_, offset + sizeof header_, stored);
    if (Crc32c(stored) != header_.payload_crc) {
      throw Damaged(input_, offset, "a frame has a wrong checksum");
    }
    expanded_.Resize(header_.expanded_length);
    uLongf length = expanded_.size();
    Check(uncompress(reinterpret_cast<Bytef*>(expanded_.data()), &length,
                     reinterpret_cast<const Bytef*>(stored.data()), stored.size()) == Z_OK &&
          length == expanded_.size());
    Bytes rest(expanded_.data(), expanded_.size());
    for (Bytes& column : columns_) {
      const uint64_t size = TakeVarint(rest);
      Check(size <= rest.size());
      column = rest.first(size);
      rest = rest.subspan(size);
    }
    return next;
  }

  uint32_t count() const { return header_.count; }

  void Check(bool valid) const {
    if (!valid) [[unlikely]] {
      Reject();
    }
  }

  uint64_t Take(Column column, uint64_t max = std::numeric_limits<uint64_t>::max()) {
    const uint64_t value = TakeVarint(columns_[column]);
    Check(value <= max);
    return value;
  }

  // In two's complement, so that adding it wraps as subtracting did.
  uint64_t TakeSigned(Column column) {
    const uint64_t value = Take(column);
    return (value >> 1) ^ -(value & 1);
  }

  Relation TakeRelation() {
    const auto oid = [this] { return static_cast<Oid>(Take(kNewRelation, kMax32)); };
    return {oid(), oid(), oid()};
  }

 private:
  [[noreturn]] void Reject() const {
    throw Damaged(input_, offset_, "a frame holds invalid values");
  }

  uint64_t TakeVarint(Bytes& from) const {
    uint64_t value = 0;
    for (int shift = 0;; shift += 7) {
      Check(!from.empty() && shift < 64);
      const auto byte = static_cast<uint64_t>(from.front());
      from = from.subspan(1);
      value |= (byte & 0x7F) << shift;
      if (byte < 0x80) return value;
    }
  }

  const ByteInput& input_;
  uint64_t offset_ = 0;
  FrameHeader header_;
  ByteBuffer stored_;
  ByteBuffer expanded_;
  std::array<Bytes, kColumnCount> columns_;
};

class TraceParser final : public RecordParser {
 public:
  TraceParser(ByteInput input, const FileHeader& header)
      : input_(std::move(input)), header_(header), frame_(input_) {}

  bool Fill(RecordBatch& batch) override {
    if (offset_ == header_.sizes_offset) {
      if (records_ != header_.records) throw Damaged(input_, offset_, "records are missing");
      return false;
    }
    offset_ = frame_.Read(offset_, header_.sizes_offset);
    pages_.clear();
    Record record;
    for (uint32_t i = 0; i < frame_.count(); ++i) {
      record = TakeRecord(record, batch);
      batch.records.push_back(record);
    }
    records_ += frame_.count();
    return true;
  }

 private:
  struct Page {
    Relation relation;
    BlockNumber block;
  };

  const Page& TakePage() {
    uint64_t number = frame_.Take(kRelation, pages_.size());
    if (number == 0) {
      pages_.push_back({frame_.TakeRelation(), 0});
      number = pages_.size();
    }
    Page& page = pages_[number - 1];
    page.block += static_cast<BlockNumber>(frame_.TakeSigned(kBlock));
    return page;
  }

  void TakeRef(BlockRef& ref) {
    const uint64_t shape = frame_.Take(kRefShape, ((kMaxBlockId + 1U) << kRefIdShift) - 1);
    ref.fork = kForks[shape & 3];
    ref.id = static_cast<uint8_t>(shape >> kRefIdShift);
    const Page& page = TakePage();
    frame_.Check(page.block != kInvalidBlock);
    ref.relation = page.relation;
    ref.block = page.block;
    ref.data_length = static_cast<uint16_t>(frame_.Take(kDataLength, UINT16_MAX));
    if ((shape & kRefInit) != 0) ref.flags |= BlockRef::kWillInit;
    if ((shape & kRefImage) == 0) return;
    ref.flags |= BlockRef::kHasImage;
    if ((shape & kRefApply) != 0) ref.flags |= BlockRef::kApplyImage;
    ref.image_length = static_cast<uint16_t>(frame_.Take(kImage, kBlockSize));
    ref.hole_offset = static_cast<uint16_t>(frame_.Take(kImage, kBlockSize));
    ref.hole_length = static_cast<uint16_t>(frame_.Take(kImage, kBlockSize - ref.hole_offset));
    ref.image_codec = static_cast<Codec>(frame_.Take(kImage, static_cast<uint8_t>(Codec::kZstd)));
  }

  void TakeEffect(std::span<const BlockRef> refs, Effect& effect) {
    const uint64_t shape = frame_.Take(kEffectShape);
    const uint64_t ref = shape >> kEffectRefShift;
    const bool own_page = (shape & kEffectOwnPage) != 0;
    effect.kind = static_cast<EffectKind>(shape & 0xF);
    effect.fork = kForks[(shape >> kEffectForkShift) & 3];
    frame_.Check(effect.kind <= EffectKind::kHold && ref <= refs.size() &&
                 (ref > 0 || (own_page && effect.kind != EffectKind::kRestore)));
    if (ref > 0) effect.ref = static_cast<uint8_t>(ref - 1);
    const Page page = own_page ? TakePage() : Page{refs[ref - 1].relation, refs[ref - 1].block};
    frame_.Check(page.block != kInvalidBlock || !effect.touches_page());
    effect.relation = page.relation;
    effect.block = page.block;
  }

  Record TakeRecord(const Record& before, RecordBatch& batch) {
    Record record;
    record.lsn = before.end + frame_.Take(kGap);
    record.length = static_cast<uint32_t>(frame_.Take(kLength, kMaxRecordLength));
    record.end = record.lsn + AlignUp(record.length, 8) + frame_.TakeSigned(kSpan);
    frame_.Check(record.lsn >= last_end_ && record.end > record.lsn && record.end <= header_.end);
    last_end_ = record.end;
    record.xid = before.xid + static_cast<uint32_t>(frame_.TakeSigned(kXid));
    record.decoded_size = record.length + static_cast<uint32_t>(frame_.TakeSigned(kDecodedSize));
    record.rmgr = static_cast<uint8_t>(frame_.Take(kType, UINT8_MAX));
    record.info = static_cast<uint8_t>(frame_.Take(kType, UINT8_MAX));
    record.ref_count = static_cast<uint8_t>(frame_.Take(kRefCount, kMaxBlockId + 1));
    record.effect_count =
        static_cast<uint32_t>(frame_.Take(kEffectCount, kMaxFrameEffects - batch.effects.size()));
    record.first_ref = static_cast<uint32_t>(batch.refs.size());
    record.first_effect = static_cast<uint32_t>(batch.effects.size());
    for (int i = 0; i < record.ref_count; ++i) TakeRef(batch.refs.emplace_back());
    for (uint32_t i = 0; i < record.effect_count; ++i) {
      TakeEffect(batch.RefsOf(record), batch.effects.emplace_back());
      record.reshapes |= !batch.effects.back().touches_page();
    }
    return record;
  }

  const ByteInput input_;
  const FileHeader header_;
  Frame frame_;
  uint64_t offset_ = sizeof(FileHeader);
  uint64_t records_ = 0;
  Lsn last_end_ = 0;
  // The forks that this frame has named, each with its latest block.
  std::vector<Page> pages_;
};

FileHeader ReadFileHeader(const ByteInput& input) {
  FileHeader header;
  ReadExactly(input, 0, std::as_writable_bytes(std::span(&header, 1)));
  if (header.format_version > kFormatVersion) {
    throw Error(ErrorCode::kUnsupported, input.name, " is a trace of format version ",
                header.format_version, ", and this walahead reads up to version ", kFormatVersion,
                ". Upgrade walahead.");
  }
  if (header.crc != HeaderCrc(header) || header.magic != kMagic ||
      header.postgres_version < kOldestVersion || header.postgres_version > kNewestVersion ||
      (header.segment_size != 0 && !IsSegmentSize(header.segment_size)) ||
      header.sizes_offset < sizeof header || header.sizes_offset > header.file_length ||
      header.file_length > kMaxLsn / 2 || header.end > kMaxLsn / 2) {
    throw Damaged(input, 0, "its header is invalid");
  }
  return header;
}

SizeLookup ReadSizes(const ByteInput& input, const FileHeader& header, Task& task) {
  const auto sizes = std::make_shared<std::map<RelationFork, BlockNumber>>();
  Frame frame(input);
  for (uint64_t offset = header.sizes_offset; offset < header.file_length;) {
    task.ThrowIfCancelled();
    offset = frame.Read(offset, header.file_length);
    for (uint32_t i = 0; i < frame.count(); ++i) {
      const Relation relation = frame.TakeRelation();
      for (const Fork fork : kForks) {
        const uint64_t size = frame.Take(kForkSize, kMax32 + 1);
        if (size > 0) (*sizes)[{relation, fork}] = static_cast<BlockNumber>(size - 1);
      }
    }
  }
  return [sizes](const RelationFork& fork) {
    const auto found = sizes->find(fork);
    return found == sizes->end() ? std::nullopt : std::optional(found->second);
  };
}

}  // namespace

bool IsTrace(const ByteInput& input) {
  std::array<char, kMagic.size()> magic{};
  input.read(0, std::as_writable_bytes(std::span(magic)));
  return magic == kMagic;
}

std::unique_ptr<RecordSource> OpenTrace(const ByteInput& input, const SourceOptions& options,
                                        Task& task) {
  const FileHeader header = ReadFileHeader(input);
  SourceInfo info{static_cast<int>(header.postgres_version), header.segment_size, header.system_id,
                  header.start, header.end};
  if ((header.flags & FileHeader::kHasSizes) != 0) info.sizes = ReadSizes(input, header, task);
  return MakeParsedSource(std::make_unique<TraceParser>(input, header), input.name, std::move(info),
                          options, task);
}

}  // namespace walahead
