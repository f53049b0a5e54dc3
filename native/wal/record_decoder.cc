// After its header a record has all its fragment headers, and then all their payloads: each block's
// image and data, and the main data last. Nothing is aligned.
#include "wal/record_decoder.h"

#include "base/crc32c.h"
#include "base/cursor.h"
#include "wal/effects.h"

namespace walahead {
namespace {

enum FragmentId : uint8_t {
  kTopLevelXid = 252,
  kReplicationOrigin = 253,
  kLongMainData = 254,
  kShortMainData = 255,
};

enum ForkFlag : uint8_t {
  kForkMask = 0x0F,
  kHasImage = 0x10,
  kHasData = 0x20,
  kWillInit = 0x40,
  kSameRelation = 0x80,
};

// Images can shrink a hundredfold, so a batch expands only this much ahead of redo.
constexpr size_t kMaxExpandedBytes = size_t{3} << 20;

void ReadImageFlags(int version, uint8_t flags, BlockRef& ref) {
  const ImageFlags& bits = ReleaseOf(version).image_flags;
  ref.flags |= BlockRef::kHasImage | BlockRef::kImagePresent;
  if ((flags & bits.apply) != 0) ref.flags |= BlockRef::kApplyImage;
  if ((flags & bits.pglz) != 0) ref.image_codec = Codec::kPglz;
  if ((flags & bits.lz4) != 0) ref.image_codec = Codec::kLz4;
  if ((flags & bits.zstd) != 0) ref.image_codec = Codec::kZstd;
}

bool ReadImageHeader(int version, Cursor& cursor, BlockRef& ref) {
  constexpr uint8_t kHasHole = 0x01;
  ref.image_length = cursor.Take<uint16_t>();
  ref.hole_offset = cursor.Take<uint16_t>();
  const auto flags = cursor.Take<uint8_t>();
  ReadImageFlags(version, flags, ref);
  const bool holed = (flags & kHasHole) != 0;
  const bool compressed = ref.image_codec != Codec::kNone;
  if (ref.image_length > kBlockSize || (holed || compressed) == (ref.image_length == kBlockSize)) {
    return false;
  }
  if (!holed) return ref.hole_offset == 0;
  ref.hole_length = compressed ? cursor.Take<uint16_t>() : kBlockSize - ref.image_length;
  return ref.hole_offset > 0 && ref.hole_length > 0 &&
         size_t{ref.hole_offset} + ref.hole_length <= kBlockSize;
}

const char* ReadBlockHeader(int version, Cursor& cursor, const BlockRef* before, BlockRef& ref) {
  if (ref.id > kMaxBlockId || (before != nullptr && ref.id <= before->id)) {
    return "has an invalid block id";
  }
  const auto flags = cursor.Take<uint8_t>();
  if ((flags & kForkMask) >= std::size(kForks)) return "has an unknown fork";
  ref.fork = static_cast<Fork>(flags & kForkMask);
  ref.flags = (flags & kWillInit) != 0 ? BlockRef::kWillInit : 0;
  ref.data_length = cursor.Take<uint16_t>();
  if (((flags & kHasData) != 0) != (ref.data_length > 0)) return "has an invalid block data length";
  if ((flags & kHasImage) != 0 && !ReadImageHeader(version, cursor, ref)) {
    return "has an invalid page image";
  }
  if ((flags & kSameRelation) == 0) {
    ref.relation = cursor.Take<Relation>();
  } else if (before != nullptr) {
    ref.relation = before->relation;
  } else {
    return "has a block with no relation";
  }
  ref.block = cursor.Take<BlockNumber>();
  return ref.block == kInvalidBlock ? "has an invalid block number" : nullptr;
}

// Appends the references to the batch, and finds the main data.
const char* ReadFragments(int version, Bytes body, RecordBatch& batch, Bytes& main_data) {
  std::vector<BlockRef>& refs = batch.refs;
  const size_t first_ref = refs.size();
  Cursor cursor(body);
  uint64_t block_payloads = 0;
  uint32_t main_length = 0;
  while (cursor.left() > block_payloads) {
    const auto id = cursor.Take<uint8_t>();
    if (id >= kLongMainData) {
      main_length = id == kShortMainData ? cursor.Take<uint8_t>() : cursor.Take<uint32_t>();
      break;
    }
    if (id == kReplicationOrigin) {
      cursor.Take<uint16_t>();
    } else if (id == kTopLevelXid) {
      cursor.Take<uint32_t>();
    } else {
      BlockRef& ref = refs.emplace_back();
      ref.id = id;
      const BlockRef* before = refs.size() > first_ref + 1 ? &ref - 1 : nullptr;
      if (const char* problem = ReadBlockHeader(version, cursor, before, ref)) return problem;
      ref.image_offset = static_cast<uint32_t>(block_payloads);
      block_payloads += ref.image_length + ref.data_length;
    }
  }
  if (cursor.overran() || cursor.left() != block_payloads + main_length) {
    return "has parts that do not add up to its length";
  }
  const auto payloads_at = static_cast<uint32_t>(cursor.at() - batch.bytes.data());
  for (size_t i = first_ref; i < refs.size(); ++i) refs[i].image_offset += payloads_at;
  main_data = body.last(main_length);
  return nullptr;
}

Bytes StoredImage(const RecordBatch& batch, const BlockRef& ref) {
  return {batch.bytes.data() + ref.image_offset, ref.image_length};
}

}  // namespace

bool HasValidCrc(Bytes record) {
  constexpr size_t kCrcAt = offsetof(RecordHeader, crc);
  return Crc32c(record.subspan(kRecordHeaderSize), record.first(kCrcAt)) ==
         Load<uint32_t>(&record[kCrcAt]);
}

__attribute__((flatten)) const char* DecodeRecord(const WalFormat& format, Detail detail,
                                                  Bytes bytes, Lsn lsn, Lsn end,
                                                  RecordBatch& batch) {
  if (!HasValidCrc(bytes)) return "has a wrong CRC";
  const size_t first_ref = batch.refs.size();
  Bytes main_data;
  if (const char* problem =
          ReadFragments(format.version, bytes.subspan(kRecordHeaderSize), batch, main_data)) {
    batch.refs.resize(first_ref);
    return problem;
  }

  const auto header = Load<RecordHeader>(bytes.data());
  Record& record = batch.records.emplace_back();
  record.lsn = lsn;
  record.length = header.length;
  record.xid = header.xid;
  record.rmgr = header.rmgr;
  record.info = header.info;
  record.end = IsSwitch(record) ? AlignUp(end, format.segment_size) : end;
  record.first_ref = static_cast<uint32_t>(first_ref);
  record.ref_count = static_cast<uint8_t>(batch.refs.size() - first_ref);
  record.main_offset = static_cast<uint32_t>(main_data.data() - batch.bytes.data());
  record.main_length = static_cast<uint32_t>(main_data.size());
  if (detail >= Detail::kEffects)
    record.decoded_size = DecodedSize(batch.RefsOf(record), record.main_length);
  if (detail >= Detail::kEffects || record.ref_count == 0) AddEffects(record, batch);
  return nullptr;
}

void ExpandImages(RecordBatch& batch) {
  ByteBuffer& images = batch.expanded_images;
  for (BlockRef& ref : batch.refs) {
    if (ref.image_codec == Codec::kNone || !ref.has(BlockRef::kApplyImage)) continue;
    const size_t at = images.size();
    if (at >= kMaxExpandedBytes) return;
    const size_t length = kBlockSize - ref.hole_length;
    images.Resize(at + length);
    // An image that fails stays as it is, so that redo meets the failure in its turn.
    if (!DecompressBlock(ref.image_codec, StoredImage(batch, ref), {images.data() + at, length}))
      return;
    ref.flags |= BlockRef::kImageExpanded;
    ref.image_offset = static_cast<uint32_t>(at);
  }
}

bool RestoreImage(const RecordBatch& batch, const BlockRef& ref, std::byte* page) {
  const size_t length = kBlockSize - ref.hole_length;
  const std::byte* image = page;
  if (ref.has(BlockRef::kImageExpanded)) {
    image = batch.expanded_images.data() + ref.image_offset;
  } else if (ref.image_codec == Codec::kNone) {
    image = StoredImage(batch, ref).data();
  } else if (!DecompressBlock(ref.image_codec, StoredImage(batch, ref), {page, length})) {
    return false;
  }
  if (image != page) std::memcpy(page, image, ref.hole_offset);
  std::byte* hole = page + ref.hole_offset;
  std::memmove(hole + ref.hole_length, image + ref.hole_offset, length - ref.hole_offset);
  std::memset(hole, 0, ref.hole_length);
  return true;
}

}  // namespace walahead
