#include "inspect/dump_writer.h"

#include "wal/operations.h"
#include "wal/rmgr.h"
#include "walahead/base/text.h"

namespace walahead {
namespace {

// No format needs more room for a record, or for one of its references.
constexpr size_t kMaxPartBytes = 320;

}  // namespace

DumpWriter::DumpWriter(DumpFormat format, int version, const RecordFilter& filter)
    : format_(format), version_(version), filter_(filter), kinds_(256) {}

std::string_view DumpWriter::Opening() const {
  if (format_ == DumpFormat::kCsv) {
    return "lsn,rmgr,info,length,xid,tablespace,database,relation,fork,block,image,willInit\n";
  }
  return format_ == DumpFormat::kJson ? "[\n" : "";
}

std::string_view DumpWriter::Separator() const { return format_ == DumpFormat::kJson ? ",\n" : ""; }

std::string_view DumpWriter::Closing() const { return format_ == DumpFormat::kJson ? "\n]\n" : ""; }

// All that stands between the LSN and the length.
__attribute__((noinline)) Phrase DumpWriter::DescribeKind(const Record& record) const {
  const std::string rmgr = RmgrName(record.rmgr);
  if (format_ == DumpFormat::kCsv) return Phrase::Of(Concat(",", rmgr, ",", record.info, ","));
  if (format_ != DumpFormat::kText)
    return Phrase::Of(Concat(R"(","rmgr":")", rmgr, R"(","info":)", record.info, R"(,"length":)"));
  const std::string operation = OperationName(version_, record.rmgr, record.info);
  return Phrase::Of(Concat(" ", rmgr, operation.empty() ? "" : "/", operation, " info 0x",
                           Hex(record.info, 2), " length "));
}

// All of a reference that stands before its block number.
__attribute__((noinline)) Phrase DumpWriter::DescribeFile(const RelationFork& file) const {
  const auto& [tablespace, database, number] = file.relation;
  const std::string_view fork = ForkName(file.fork);
  if (format_ == DumpFormat::kText)
    return Phrase::Of(", ", tablespace, "/", database, "/", number, " ", fork, " ");
  if (format_ == DumpFormat::kCsv)
    return Phrase::Of(tablespace, ",", database, ",", number, ",", fork, ",");
  return Phrase::Of(R"({"tablespace":)", tablespace, R"(,"database":)", database, R"(,"relation":)",
                    number, R"(,"fork":")", fork, R"(","block":)");
}

const Phrase& DumpWriter::KindOf(const Record& record) {
  std::vector<Phrase>& kinds = kinds_[record.rmgr];
  if (kinds.empty()) kinds.resize(256);
  Phrase& kind = kinds[record.info];
  if (kind.size == 0) kind = DescribeKind(record);
  return kind;
}

const Phrase& DumpWriter::FileOf(const BlockRef& ref) {
  const RelationFork key{ref.relation, ref.fork};
  File& file = files_[Hash(key) >> (64 - kFileBits)];
  if (file.phrase.size == 0 || file.key != key) file = {key, DescribeFile(key)};
  return file.phrase;
}

void DumpWriter::PutText(const Record& record, std::span<const BlockRef> refs, Line& line) {
  line.PutLsn(record.lsn);
  line.Put(KindOf(record), record.length, " xid ", record.xid);
  for (const BlockRef& ref : refs) {
    line.Put(FileOf(ref), ref.block);
    if (ref.has(BlockRef::kHasImage)) line.Put(" image");
    if (ref.has(BlockRef::kWillInit)) line.Put(" init");
  }
  line.Put("\n");
}

void DumpWriter::PutJson(const Record& record, std::span<const BlockRef> refs, Line& line) {
  if (format_ == DumpFormat::kJson) line.Put(",\n");
  line.Put(R"({"lsn":")");
  line.PutLsn(record.lsn);
  line.Put(KindOf(record), record.length, R"(,"xid":)", record.xid, R"(,"blocks":[)");
  for (const BlockRef& ref : refs) {
    if (&ref != refs.data()) line.Put(",");
    line.Put(FileOf(ref), ref.block, R"(,"image":)", ref.has(BlockRef::kHasImage),
             R"(,"willInit":)", ref.has(BlockRef::kWillInit), "}");
  }
  line.Put("]}");
  if (format_ == DumpFormat::kJsonLines) line.Put("\n");
}

void DumpWriter::PutCsv(const Record& record, std::span<const BlockRef> refs, Line& line) {
  const auto put_record = [&] {
    line.PutLsn(record.lsn);
    line.Put(KindOf(record), record.length, ",", record.xid, ",");
  };
  if (refs.empty()) {
    put_record();
    line.Put(",,,,,,\n");
  }
  for (const BlockRef& ref : refs) {
    put_record();
    line.Put(FileOf(ref), ref.block, ",", ref.has(BlockRef::kHasImage), ",",
             ref.has(BlockRef::kWillInit), "\n");
  }
}

__attribute__((flatten)) void DumpWriter::Append(const RecordBatch& batch,
                                                 std::span<const Record> records, ByteBuffer& out) {
  for (const Record& record : records) {
    if (!filter_.Matches(record, batch)) continue;
    const std::span<const BlockRef> refs = batch.RefsOf(record);
    const size_t before = out.size();
    out.Resize(before + kMaxPartBytes * (refs.size() + 1));
    Line line(out.data() + before);
    if (format_ == DumpFormat::kText) {
      PutText(record, refs, line);
    } else if (format_ == DumpFormat::kCsv) {
      PutCsv(record, refs, line);
    } else {
      PutJson(record, refs, line);
    }
    out.Resize(line.end() - out.data());
  }
}

}  // namespace walahead
