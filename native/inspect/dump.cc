#include "inspect/dump.h"

#include <charconv>
#include <utility>

#include "base/text.h"
#include "wal/operations.h"
#include "wal/rmgr.h"

namespace walahead {
namespace {

// No format writes more for a record, or for one of its references.
constexpr size_t kMaxPartBytes = 256;

// Writes into room that has been made beforehand.
class Line {
 public:
  explicit Line(std::byte* at) : at_(reinterpret_cast<char*>(at)) {}

  const std::byte* end() const { return reinterpret_cast<const std::byte*>(at_); }

  template <typename... Parts>
  void Put(const Parts&... parts) {
    (PutOne(parts), ...);
  }

  void PutLsn(Lsn lsn) {
    PutHex(static_cast<uint32_t>(lsn >> 32));
    *at_++ = '/';
    PutHex(static_cast<uint32_t>(lsn));
  }

 private:
  template <size_t kSize>
  void PutOne(const char (&literal)[kSize]) {
    std::memcpy(at_, literal, kSize - 1);
    at_ += kSize - 1;
  }

  void PutOne(std::string_view text) { at_ = std::ranges::copy(text, at_).out; }
  void PutOne(uint32_t number) { at_ = std::to_chars(at_, at_ + 10, number).ptr; }

  void PutHex(uint32_t number) {
    for (int shift = (std::bit_width(number | 1) - 1) & ~3; shift >= 0; shift -= 4) {
      *at_++ = "0123456789ABCDEF"[(number >> shift) & 0xF];
    }
  }

  char* at_;
};

std::string_view Truth(const BlockRef& ref, BlockRef::Flag flag) {
  return ref.has(flag) ? "true" : "false";
}

void PutText(const Record& record, std::span<const BlockRef> refs, std::string_view kind,
             Line& line) {
  line.PutLsn(record.lsn);
  line.Put(kind, record.length, " xid ", record.xid);
  for (const BlockRef& ref : refs) {
    const auto& [tablespace, database, number] = ref.relation;
    line.Put(", ", tablespace, "/", database, "/", number, " ", ForkName(ref.fork), " ", ref.block);
    if (ref.has(BlockRef::kHasImage)) line.Put(" image");
    if (ref.has(BlockRef::kWillInit)) line.Put(" init");
  }
  line.Put("\n");
}

void PutJson(const Record& record, std::span<const BlockRef> refs, std::string_view kind,
             Line& line) {
  line.Put(R"({"lsn":")");
  line.PutLsn(record.lsn);
  line.Put(kind, record.length, R"(,"xid":)", record.xid, R"(,"blocks":[)");
  for (const BlockRef& ref : refs) {
    if (&ref != refs.data()) line.Put(",");
    line.Put(R"({"tablespace":)", ref.relation.tablespace, R"(,"database":)", ref.relation.database,
             R"(,"relation":)", ref.relation.number, R"(,"fork":")", ForkName(ref.fork),
             R"(","block":)", ref.block, R"(,"image":)", Truth(ref, BlockRef::kHasImage),
             R"(,"willInit":)", Truth(ref, BlockRef::kWillInit), "}");
  }
  line.Put("]}");
}

void PutCsv(const Record& record, std::span<const BlockRef> refs, std::string_view kind,
            Line& line) {
  const auto put_record = [&] {
    line.PutLsn(record.lsn);
    line.Put(kind, record.length, ",", record.xid, ",");
  };
  if (refs.empty()) {
    put_record();
    line.Put(",,,,,,\n");
  }
  for (const BlockRef& ref : refs) {
    put_record();
    line.Put(ref.relation.tablespace, ",", ref.relation.database, ",", ref.relation.number, ",",
             ForkName(ref.fork), ",", ref.block, ",", Truth(ref, BlockRef::kHasImage), ",",
             Truth(ref, BlockRef::kWillInit), "\n");
  }
}

}  // namespace

DumpWriter::DumpWriter(DumpFormat format, int version)
    : format_(format), version_(version), kinds_(256) {}

std::string_view DumpWriter::Opening() const {
  if (format_ == DumpFormat::kCsv) {
    return "lsn,rmgr,info,length,xid,tablespace,database,relation,fork,block,image,willInit\n";
  }
  return format_ == DumpFormat::kJson ? "[\n" : "";
}

std::string_view DumpWriter::Closing() const { return format_ == DumpFormat::kJson ? "\n]\n" : ""; }

// All that stands between the LSN and the length.
const std::string& DumpWriter::KindOf(const Record& record) {
  std::vector<std::string>& kinds = kinds_[record.rmgr];
  if (kinds.empty()) kinds.resize(256);
  std::string& kind = kinds[record.info];
  if (!kind.empty()) return kind;
  const std::string rmgr = RmgrName(record.rmgr);
  if (format_ == DumpFormat::kText) {
    const std::string operation = OperationName(version_, record.rmgr, record.info);
    kind = Concat(" ", rmgr, operation.empty() ? "" : "/", operation, " info 0x",
                  Hex(record.info, 2), " length ");
  } else if (format_ == DumpFormat::kCsv) {
    kind = Concat(",", rmgr, ",", record.info, ",");
  } else {
    kind = Concat(R"(","rmgr":")", rmgr, R"(","info":)", record.info, R"(,"length":)");
  }
  return kind;
}

void DumpWriter::Append(const Record& record, const RecordBatch& batch, ByteBuffer& out) {
  const std::span<const BlockRef> refs = batch.RefsOf(record);
  const std::string_view kind = KindOf(record);
  const size_t before = out.size();
  out.Resize(before + kMaxPartBytes * (refs.size() + 1));
  Line line(out.data() + before);
  switch (format_) {
    case DumpFormat::kText:
      PutText(record, refs, kind, line);
      break;
    case DumpFormat::kCsv:
      PutCsv(record, refs, kind, line);
      break;
    case DumpFormat::kJsonLines:
      PutJson(record, refs, kind, line);
      line.Put("\n");
      break;
    case DumpFormat::kJson:
      if (!std::exchange(first_, false)) line.Put(",\n");
      PutJson(record, refs, kind, line);
      break;
  }
  out.Resize(line.end() - out.data());
}

}  // namespace walahead
