#include "wal/trace/writer.h"

#include <zlib.h>

namespace walahead {
namespace {

using namespace trace;

// A frame becomes one batch when it is read, so it should fit the processor's cache.
constexpr uint32_t kFrameCount = 8192;
// Above this, traces hardly shrink and capture slows down.
constexpr int kDeflateLevel = 4;
constexpr size_t kLargeColumn = size_t{256} << 10;

void AppendVarint(std::vector<uint8_t>& out, uint64_t value) {
  for (; value >= 0x80; value >>= 7) out.push_back(static_cast<uint8_t>(value | 0x80));
  out.push_back(static_cast<uint8_t>(value));
}

}  // namespace

TraceWriter::TraceWriter(const File& file, SourceInfo source)
    : file_(file), source_(std::move(source)) {
  header_.postgres_version = source_.version;
  header_.system_id = source_.system_id;
  header_.segment_size = source_.segment_size;
  header_.flags = source_.sizes ? FileHeader::kHasSizes : 0;
}

void TraceWriter::Put(Column column, uint64_t value) { AppendVarint(columns_[column], value); }

void TraceWriter::PutSigned(Column column, int64_t value) {
  Put(column, (static_cast<uint64_t>(value) << 1) ^ static_cast<uint64_t>(value >> 63));
}

void TraceWriter::PutRelation(const Relation& relation) {
  Put(kNewRelation, relation.tablespace);
  Put(kNewRelation, relation.database);
  Put(kNewRelation, relation.number);
}

void TraceWriter::PutPage(const Relation& relation, Fork fork, BlockNumber block) {
  // Counted from 1, so that 0 is a fork that this frame has not named yet.
  uint32_t& number = fork_numbers_[{relation, fork}];
  Put(kRelation, number);
  if (number == 0) {
    PutRelation(relation);
    last_blocks_.push_back(0);
    number = static_cast<uint32_t>(last_blocks_.size());
    if (source_.sizes && relation.number != 0) touched_.insert(relation);
  }
  PutSigned(kBlock, static_cast<int32_t>(block - std::exchange(last_blocks_[number - 1], block)));
}

void TraceWriter::PutRef(const BlockRef& ref) {
  uint32_t shape = static_cast<uint32_t>(ref.fork) | (uint32_t{ref.id} << kRefIdShift);
  if (ref.has(BlockRef::kHasImage)) shape |= kRefImage;
  if (ref.has(BlockRef::kApplyImage)) shape |= kRefApply;
  if (ref.has(BlockRef::kWillInit)) shape |= kRefInit;
  Put(kRefShape, shape);
  PutPage(ref.relation, ref.fork, ref.block);
  Put(kDataLength, ref.data_length);
  if (!ref.has(BlockRef::kHasImage)) return;
  Put(kImage, ref.image_length);
  Put(kImage, ref.hole_offset);
  Put(kImage, ref.hole_length);
  Put(kImage, static_cast<uint8_t>(ref.image_codec));
}

void TraceWriter::PutEffect(const Effect& effect, std::span<const BlockRef> refs) {
  uint32_t shape = static_cast<uint32_t>(effect.kind) |
                   (static_cast<uint32_t>(effect.fork) << kEffectForkShift) | kEffectOwnPage;
  if (effect.ref != Effect::kNoRef) {
    const BlockRef& ref = refs[effect.ref];
    shape |= (effect.ref + 1U) << kEffectRefShift;
    if (ref.relation == effect.relation && ref.block == effect.block) shape &= ~kEffectOwnPage;
  }
  Put(kEffectShape, shape);
  if ((shape & kEffectOwnPage) != 0) PutPage(effect.relation, effect.fork, effect.block);
}

void TraceWriter::PutRecord(const Record& record, const RecordBatch& batch) {
  Put(kGap, record.lsn - std::exchange(last_end_, record.end));
  Put(kLength, record.length);
  PutSigned(kSpan, static_cast<int64_t>(record.end - record.lsn - AlignUp(record.length, 8)));
  PutSigned(kXid, static_cast<int32_t>(record.xid - std::exchange(last_xid_, record.xid)));
  PutSigned(kDecodedSize, static_cast<int32_t>(record.decoded_size - record.length));
  Put(kType, record.rmgr);
  Put(kType, record.info);
  Put(kRefCount, record.ref_count);
  Put(kEffectCount, record.effect_count);
  const std::span<const BlockRef> refs = batch.RefsOf(record);
  for (const BlockRef& ref : refs) PutRef(ref);
  for (const Effect& effect : batch.EffectsOf(record)) PutEffect(effect, refs);
}

void TraceWriter::Add(const RecordBatch& batch) {
  for (const Record& record : batch.records) {
    if (header_.records++ == 0) header_.start = record.lsn;
    header_.end = record.end;
    PutRecord(record, batch);
    if (++count_ == kFrameCount || columns_[kRelation].size() > kLargeColumn) FlushFrame();
  }
}

void TraceWriter::FlushFrame() {
  if (count_ == 0) return;
  std::vector<uint8_t> expanded;
  for (std::vector<uint8_t>& column : columns_) {
    AppendVarint(expanded, column.size());
    expanded.insert(expanded.end(), column.begin(), column.end());
    column.clear();
  }
  if (expanded.size() > kMaxFrameBytes) {
    throw Error(ErrorCode::kUnsupported, "the record that ends at ", FormatLsn(last_end_),
                " changes more pages and files than a trace can hold. Capture the WAL before and "
                "after it.");
  }
  uLongf stored_length = compressBound(expanded.size());
  std::vector<std::byte> stored(stored_length);
  if (compress2(reinterpret_cast<Bytef*>(stored.data()), &stored_length, expanded.data(),
                expanded.size(), kDeflateLevel) != Z_OK) {
    throw std::bad_alloc();
  }
  stored.resize(stored_length);

  FrameHeader frame{offset_, count_, static_cast<uint32_t>(stored.size()),
                    static_cast<uint32_t>(expanded.size()), Crc32c(stored)};
  frame.crc = HeaderCrc(frame);
  file_.WriteAt(offset_, std::as_bytes(std::span(&frame, 1)));
  file_.WriteAt(offset_ + sizeof frame, stored);
  offset_ += sizeof frame + stored.size();

  count_ = 0;
  last_end_ = 0;
  last_xid_ = 0;
  fork_numbers_ = FlatMap<RelationFork, uint32_t>();
  last_blocks_.clear();
}

uint64_t TraceWriter::Finish(Task& task) {
  FlushFrame();
  header_.sizes_offset = offset_;
  for (const Relation& relation : touched_) {
    task.ThrowIfCancelled();
    PutRelation(relation);
    for (const Fork fork : kForks) {
      const std::optional<BlockNumber> size = source_.sizes({relation, fork});
      Put(kForkSize, size ? uint64_t{*size} + 1 : 0);
    }
    if (++count_ == kFrameCount) FlushFrame();
  }
  FlushFrame();
  header_.file_length = offset_;
  header_.crc = HeaderCrc(header_);
  file_.WriteAt(0, std::as_bytes(std::span(&header_, 1)));
  return offset_;
}

}  // namespace walahead
