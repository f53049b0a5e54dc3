#include "wal/text_source.h"

#include <algorithm>

#include <filesystem>

#include "archive/segment_file.h"
#include "archive/tar_reader.h"
#include "wal/effects.h"
#include "wal/operations.h"
#include "wal/trace/reader.h"

namespace walahead {
namespace {

constexpr size_t kReadBytes = size_t{64} << 10;
constexpr size_t kRecordsPerBatch = 8192;
constexpr uint64_t kBytesPerBatch = uint64_t{1} << 20;
// More than the longest line can describe.
constexpr uint32_t kMaxMainDataBytes = uint32_t{64} << 20;
// What a block reference takes in a record's headers.
constexpr uint32_t kRefHeaderBytes = 20;

// lib/wal/text/spool.ts writes each record as this, its references, and its main data.
struct [[gnu::packed]] SpooledRecord {
  Lsn lsn;
  Lsn end;
  uint32_t length;
  uint32_t xid;
  uint32_t main_data_bytes;
  uint8_t ref_count;
  uint8_t rmgr;
  uint8_t info;
  // The versions in which `info` means what the text said.
  uint8_t since;
  uint8_t until;
};

struct [[gnu::packed]] SpooledRef {
  Oid tablespace;
  Oid database;
  Oid relation;
  BlockNumber block;
  uint16_t image_length;
  uint16_t hole_offset;
  uint16_t hole_length;
  uint8_t fork;
  uint8_t id;
  uint8_t flags;
  uint8_t codec;
};

constexpr Codec kImageCodecs[] = {Codec::kNone, Codec::kPglz, Codec::kLz4, Codec::kZstd};
constexpr uint8_t kTextFlags = BlockRef::kHasImage | BlockRef::kApplyImage | BlockRef::kWillInit;

class SpoolParser final : public RecordParser {
 public:
  explicit SpoolParser(ParsedText text) : text_(std::move(text)), file_(File::Open(text_.spool)) {}

  bool Fill(RecordBatch& batch) override {
    const uint64_t limit = offset_ + kBytesPerBatch;
    while (batch.records.size() < kRecordsPerBatch && offset_ < limit) {
      if (unread_.empty() && !Refill(1)) {
        if (!text_.failure.empty()) throw Error(ErrorCode::kBadInput, text_.failure);
        return false;
      }
      AddRecord(batch);
    }
    return true;
  }

 private:
  void Check(bool holds) const {
    if (holds) return;
    throw Error(ErrorCode::kIo, "the temporary file ", text_.spool,
                " was changed while in use. Run the command again.");
  }

  bool Refill(size_t needed) {
    buffer_.Resize(std::max(needed, kReadBytes));
    const std::span room(buffer_.data(), buffer_.size());
    unread_ = room.first(file_.ReadAt(offset_, room));
    return unread_.size() >= needed;
  }

  // Valid until the next call.
  Bytes Take(size_t count) {
    Check(unread_.size() >= count || Refill(count));
    offset_ += count;
    return std::exchange(unread_, unread_.subspan(count)).first(count);
  }

  void AddRef(RecordBatch& batch) {
    const auto spooled = Load<SpooledRef>(Take(sizeof(SpooledRef)).data());
    Check(spooled.fork < std::size(kForks) && spooled.codec < std::size(kImageCodecs) &&
          spooled.id <= kMaxBlockId && spooled.block != kInvalidBlock);
    BlockRef& ref = batch.refs.emplace_back();
    ref.relation = {spooled.tablespace, spooled.database, spooled.relation};
    ref.block = spooled.block;
    ref.fork = kForks[spooled.fork];
    ref.id = spooled.id;
    ref.flags = spooled.flags & kTextFlags;
    ref.image_codec = kImageCodecs[spooled.codec];
    ref.image_length = spooled.image_length;
    ref.hole_offset = spooled.hole_offset;
    ref.hole_length = spooled.hole_length;
  }

  // A name was looked up before the text's version was known, and a few have changed their number.
  // Returns the version by which the record is to be interpreted.
  int SettleMeaning(const SpooledRecord& spooled, Record& record) const {
    const int version = text_.version;
    if (spooled.since <= version && version <= spooled.until) return version;
    const std::string name = OperationName(spooled.since, record.rmgr, record.info);
    const std::optional<Operation> operation = FindOperation(version, record.rmgr, name);
    if (!operation) return version;
    record.info = operation->info;
    return std::clamp(version, operation->since, operation->until);
  }

  void AddRecord(RecordBatch& batch) {
    const auto spooled = Load<SpooledRecord>(Take(sizeof(SpooledRecord)).data());
    Check(spooled.lsn >= previous_end_ && spooled.end > spooled.lsn &&
          spooled.ref_count <= kMaxBlockId + 1 && spooled.main_data_bytes <= kMaxMainDataBytes);
    Record record;
    record.lsn = spooled.lsn;
    record.end = previous_end_ = spooled.end;
    record.length = spooled.length;
    record.xid = spooled.xid;
    record.rmgr = spooled.rmgr;
    record.info = spooled.info;
    record.first_ref = static_cast<uint32_t>(batch.refs.size());
    record.ref_count = spooled.ref_count;

    uint32_t accounted = kRecordHeaderSize;
    for (int i = 0; i < record.ref_count; ++i) {
      AddRef(batch);
      accounted += kRefHeaderBytes + batch.refs.back().image_length;
    }
    record.decoded_size =
        DecodedSize(batch.RefsOf(record), record.length - std::min(record.length, accounted));
    record.main_offset = static_cast<uint32_t>(batch.bytes.size());
    record.main_length = spooled.main_data_bytes;
    batch.bytes.Append(Take(spooled.main_data_bytes));
    batch.version = SettleMeaning(spooled, record);
    AddEffects(record, batch);
    batch.version = text_.version;
    batch.records.push_back(record);
  }

  const ParsedText text_;
  const File file_;
  ByteBuffer buffer_;
  Bytes unread_;
  // Of the first unread byte.
  uint64_t offset_ = 0;
  Lsn previous_end_ = 0;
};

}  // namespace

std::optional<TextFile> TextFile::Open(const std::string& path) try {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored)) return std::nullopt;
  const std::shared_ptr<InputFile> file = OpenWalFile(path);
  if (!file || BeginsAsSegment(*file) || IsTar(*file) || IsTrace(FileInput(path)))
    return std::nullopt;
  return TextFile(FileInput(path), file->codec() == Codec::kNone ? File::Open(path).Size() : 0);
} catch (const Error&) {
  // OpenSource says what is wrong with it.
  return std::nullopt;
}

Bytes TextFile::Next() {
  bytes_.Resize(kReadBytes);
  const std::span room(bytes_.data(), bytes_.size());
  const size_t got = input_.read(offset_, room);
  offset_ += got;
  return room.first(got);
}

std::unique_ptr<RecordSource> OpenText(const std::string& name, const SourceOptions& options,
                                       Task& task) {
  return MakeParsedSource(std::make_unique<SpoolParser>(*options.text), name,
                          {.version = options.text->version}, options, task);
}

}  // namespace walahead
