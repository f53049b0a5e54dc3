#include "inspect/dump_writer.h"

#include "inspect/details.h"

namespace walahead {
namespace {

// No format needs more room for a record, or for one of its references, or for a name in JSON.
constexpr size_t kMaxPartBytes = 400;
constexpr size_t kMaxNameBytes = 1024;

std::string CsvCell(const std::string& text) {
  return text.find_first_of("\",;\r\n") == text.npos
             ? text
             : Concat("\"", Replaced(text, "\"", "\"\""), "\"");
}

void AppendHex(Bytes bytes, std::string& out) {
  constexpr char kDigits[] = "0123456789abcdef";
  for (const std::byte each : bytes) {
    const auto value = std::to_integer<unsigned>(each);
    out.append({kDigits[value >> 4], kDigits[value & 15]});
  }
}

// One for each relation on the line, in its order, if any is known.
void AppendNames(const RecordBatch& batch, const Record& record, Catalog& names, std::string& out) {
  std::vector<Relation> files;
  for (const BlockRef& ref : batch.RefsOf(record)) files.push_back(ref.relation);
  for (const Effect& effect :
       record.ref_count == 0 ? batch.EffectsOf(record) : std::span<Effect>()) {
    if (effect.relation.number != 0) files.push_back(effect.relation);
  }
  files.erase(std::unique(files.begin(), files.end()), files.end());
  if (std::ranges::none_of(files, [&](auto& file) { return names.NameOf(file).has_value(); }))
    return;
  const size_t first = out.size();
  for (const Relation& file : files)
    Append(out, out.size() == first ? " # " : ", ", names.NameOf(file).value_or("?"));
  std::ranges::replace_if(
      std::span(out).subspan(first), [](unsigned char c) { return c < ' '; }, '?');
}

}  // namespace

DumpWriter::DumpWriter(DumpFormat format, const Selection& selection)
    : format_(format), filter_(selection.filter), main_data_(selection.main_data), kinds_(256) {}

std::string_view DumpWriter::Opening() const {
  if (format_ == DumpFormat::kCsv) {
    return "lsn,rmgr,info,length,xid,tablespace,database,relation,fork,block,image,willInit,"
           "operation,endLsn,name,details\n";
  }
  return format_ == DumpFormat::kJson ? "[\n" : "";
}

std::string_view DumpWriter::Separator() const { return format_ == DumpFormat::kJson ? ",\n" : ""; }

std::string_view DumpWriter::Closing() const { return format_ == DumpFormat::kJson ? "\n]\n" : ""; }

__attribute__((noinline)) DumpWriter::Kind DumpWriter::DescribeKind(int version,
                                                                    const Record& record) const {
  const std::string rmgr = RmgrName(record.rmgr);
  const std::string operation = OperationName(version, record.rmgr, record.info);
  if (format_ == DumpFormat::kCsv) {
    return {Phrase::Of(Concat(",", rmgr, ",", record.info, ",")),
            Phrase::Of(Concat(",", operation, ","))};
  }
  if (format_ == DumpFormat::kText) {
    return {Phrase::Of(Concat(" ", rmgr, operation.empty() ? "" : "/", operation, " info 0x",
                              Hex(record.info, 2), " length "))};
  }
  return {Phrase::Of(Concat(R"(","rmgr":")", rmgr, R"(","info":)", record.info, R"(,"length":)")),
          Phrase::Of(Concat(R"(],"operation":)", operation.empty() ? "null" : JsonString(operation),
                            R"(,"endLsn":")"))};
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

__attribute__((noinline)) void DumpWriter::DescribeRest(const RecordBatch& batch,
                                                        const Record& record, Catalog* names) {
  const bool is_json = format_ == DumpFormat::kJson || format_ == DumpFormat::kJsonLines;
  if (MayHaveDetails(record)) {
    is_json ? AppendDetailsAsJson(batch, record, names, rest_)
            : AppendDetailsAsText(batch, record, rest_);
  }
  if (main_data_) {
    AppendHex(batch.MainDataOf(record), rest_ += is_json ? R"(,"mainData":")" : "; data ");
    if (is_json) rest_ += '"';
  }
  if (names != nullptr &&
      (format_ == DumpFormat::kText || (!is_json && !rest_.empty() && record.ref_count == 0)))
    AppendNames(batch, record, *names, rest_);
  if (format_ == DumpFormat::kCsv && !rest_.empty()) rest_ = CsvCell(rest_.substr(2));
}

const DumpWriter::Kind& DumpWriter::KindOf(const RecordBatch& batch, const Record& record) {
  std::vector<Kind>& kinds = kinds_[record.rmgr];
  if (kinds.empty()) kinds.resize(256);
  Kind& kind = kinds[record.info];
  if (kind.head.size == 0) kind = DescribeKind(batch.version, record);
  return kind;
}

const Phrase& DumpWriter::FileOf(const BlockRef& ref) {
  const RelationFork key{ref.relation, ref.fork};
  File& file = files_[Hash(key) >> (64 - kFileBits)];
  if (file.phrase.size == 0 || file.key != key) file = {key, DescribeFile(key)};
  return file.phrase;
}

void DumpWriter::PutText(const RecordBatch& batch, const Record& record, Line& line) {
  line.PutLsn(record.lsn);
  line.Put(KindOf(batch, record).head, record.length, " xid ", record.xid);
  for (const BlockRef& ref : batch.RefsOf(record)) {
    line.Put(FileOf(ref), ref.block);
    if (ref.has(BlockRef::kHasImage)) line.Put(" image");
    if (ref.has(BlockRef::kWillInit)) line.Put(" init");
  }
  line.Put(rest_, "\n");
}

void DumpWriter::PutJson(const RecordBatch& batch, const Record& record, Catalog* names,
                         Line& line) {
  const Kind& kind = KindOf(batch, record);
  const std::span<const BlockRef> refs = batch.RefsOf(record);
  if (format_ == DumpFormat::kJson) line.Put(",\n");
  line.Put(R"({"lsn":")");
  line.PutLsn(record.lsn);
  line.Put(kind.head, record.length, R"(,"xid":)", record.xid, R"(,"blocks":[)");
  for (const BlockRef& ref : refs) {
    if (&ref != refs.data()) line.Put(",");
    line.Put(FileOf(ref), ref.block, R"(,"image":)", ref.has(BlockRef::kHasImage),
             R"(,"willInit":)", ref.has(BlockRef::kWillInit));
    if (names != nullptr) line.Put(R"(,"name":)", JsonString(names->NameOf(ref.relation)));
    line.Put("}");
  }
  line.Put(kind.operation);
  line.PutLsn(record.end);
  line.Put("\"", rest_, "}");
  if (format_ == DumpFormat::kJsonLines) line.Put("\n");
}

// The details are in a record's first row.
void DumpWriter::PutCsv(const RecordBatch& batch, const Record& record, Catalog* names,
                        Line& line) {
  const Kind& kind = KindOf(batch, record);
  const std::span<const BlockRef> refs = batch.RefsOf(record);
  for (size_t row = 0; row == 0 || row < refs.size(); ++row) {
    line.PutLsn(record.lsn);
    line.Put(kind.head, record.length, ",", record.xid, ",");
    if (refs.empty()) {
      line.Put(",,,,,,");
    } else {
      line.Put(FileOf(refs[row]), refs[row].block, ",", refs[row].has(BlockRef::kHasImage), ",",
               refs[row].has(BlockRef::kWillInit));
    }
    line.Put(kind.operation);
    line.PutLsn(record.end);
    line.Put(",");
    if (names != nullptr && !refs.empty())
      line.Put(CsvCell(names->NameOf(refs[row].relation).value_or("")));
    line.Put(",", row == 0 ? std::string_view(rest_) : "", "\n");
  }
}

__attribute__((flatten)) void DumpWriter::Append(const RecordBatch& batch,
                                                 std::span<const Record> records, Catalog* names,
                                                 ByteBuffer& out) {
  const size_t part_bytes = kMaxPartBytes + (names != nullptr ? kMaxNameBytes : 0);
  for (const Record& record : records) {
    if (!filter_.Matches(record, batch)) continue;
    rest_.clear();
    if (MayHaveDetails(record) || main_data_ || names != nullptr)
      DescribeRest(batch, record, names);
    const size_t before = out.size();
    out.Resize(before + part_bytes * (record.ref_count + 1) + rest_.size());
    Line line(out.data() + before);
    if (format_ == DumpFormat::kText) {
      PutText(batch, record, line);
    } else if (format_ == DumpFormat::kCsv) {
      PutCsv(batch, record, names, line);
    } else {
      PutJson(batch, record, names, line);
    }
    out.Resize(line.end() - out.data());
  }
}

}  // namespace walahead
