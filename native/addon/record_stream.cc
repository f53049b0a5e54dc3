// dump and readWal. For the latter JavaScript asks for one portion at a time, so a slow reader
// holds up decoding.
#include "inspect/record_stream.h"

#include "addon/runtime.h"
#include "addon/source_options.h"
#include "base/stream_output.h"
#include "inspect/dump.h"
#include "wal/rmgr.h"

namespace walahead::addon {
namespace {

// Large enough that the thread which each portion takes costs little.
constexpr size_t kBatchItems = 32768;

struct Columns {
  std::vector<uint64_t> lsn;
  std::vector<uint8_t> rmgr;
  std::vector<uint8_t> info;
  std::vector<uint32_t> length;
  std::vector<uint32_t> xid;
  std::vector<uint32_t> first_block;
  std::vector<uint32_t> tablespace;
  std::vector<uint32_t> database;
  std::vector<uint32_t> relation;
  std::vector<uint8_t> fork;
  std::vector<uint32_t> block;
  std::vector<uint8_t> image;
  std::vector<uint8_t> will_init;

  void Clear() {
    lsn.clear();
    for (auto* column : {&rmgr, &info, &fork, &image, &will_init}) column->clear();
    for (auto* column : {&length, &xid, &tablespace, &database, &relation, &block}) column->clear();
    first_block.assign(1, 0);
  }

  void Add(const Record& record, const RecordBatch& batch) {
    lsn.push_back(record.lsn);
    rmgr.push_back(record.rmgr);
    info.push_back(record.info);
    length.push_back(record.length);
    xid.push_back(record.xid);
    for (const BlockRef& ref : batch.RefsOf(record)) {
      tablespace.push_back(ref.relation.tablespace);
      database.push_back(ref.relation.database);
      relation.push_back(ref.relation.number);
      fork.push_back(static_cast<uint8_t>(ref.fork));
      block.push_back(ref.block);
      image.push_back(ref.has(BlockRef::kHasImage));
      will_init.push_back(ref.has(BlockRef::kWillInit));
    }
    first_block.push_back(static_cast<uint32_t>(block.size()));
  }
};

struct Reader {
  const std::shared_ptr<Task> task = std::make_shared<Task>();
  SourceOptions options;
  RecordFilter filter;
  std::optional<uint64_t> limit;

  std::optional<RecordStream> stream;
  Columns columns;

  bool NextColumns() {
    // Opening may take long, so the first job does it.
    if (!stream) stream.emplace(options, filter, limit, *task);
    columns.Clear();
    return stream->Read([this](const RecordBatch& batch, std::span<const Record> records) {
      for (const Record& record : records) {
        if (filter.Matches(record, batch)) columns.Add(record, batch);
      }
      return std::max(columns.lsn.size(), columns.block.size()) < kBatchItems;
    });
  }
};

RecordFilter ToFilter(const Fields& fields) {
  RecordFilter filter;
  fields.Read("tablespace", filter.tablespace);
  fields.Read("database", filter.database);
  fields.Read("relation", filter.relation);
  fields.Read("block", filter.block);
  fields.Read("xid", filter.xid);
  if (const auto fork = fields.Get<std::optional<uint8_t>>("fork")) {
    filter.fork = kForks[*fork % std::size(kForks)];
  }
  std::vector<uint8_t> rmgrs;
  fields.Read("rmgr", rmgrs);
  for (const uint8_t rmgr : rmgrs) filter.rmgrs.set(rmgr);
  return filter;
}

WALAHEAD_BINDING(openRecords) {
  const Fields fields(info[0]);
  const auto reader = std::make_shared<Reader>();
  reader->options = ToSourceOptions(fields);
  reader->filter = ToFilter(fields);
  fields.Read("limit", reader->limit);
  return MakeHandle(info.Env(), reader, kThreadBytes);
}

WALAHEAD_BINDING(dump) {
  const Fields fields(info[0]);
  DumpOptions options{ToSourceOptions(fields), ToFilter(fields)};
  fields.Read("limit", options.limit);
  const auto format = fields.Get<std::optional<std::string>>("format");
  if (format == "jsonl") options.format = DumpFormat::kJsonLines;
  if (format == "csv") options.format = DumpFormat::kCsv;
  if (format == "json") options.format = DumpFormat::kJson;
  const auto work = [options, fd = static_cast<int>(fields.Get<uint32_t>("fd"))](Task& task) {
    return Dump(options, [&](Bytes text) { return WriteToStream(fd, text, task); }, task);
  };
  return StartJob(info.Env(), work, [](Napi::Env env, const std::optional<DumpResult>& result) {
    return result ? Napi::Value(RangeToJs(env, result->version, result->start, result->end))
                  : env.Null();
  });
}

Napi::Value ColumnsToJs(Napi::Env env, const Reader& reader) {
  const auto array = [env](const auto& column) { return ToTypedArray(env, std::span(column)); };
  const Columns& columns = reader.columns;
  return JsObject(env)
      .Set("lsn", array(columns.lsn))
      .Set("rmgr", array(columns.rmgr))
      .Set("info", array(columns.info))
      .Set("length", array(columns.length))
      .Set("xid", array(columns.xid))
      .Set("firstBlock", array(columns.first_block))
      .Set("blocks", JsObject(env)
                         .Set("tablespace", array(columns.tablespace))
                         .Set("database", array(columns.database))
                         .Set("relation", array(columns.relation))
                         .Set("fork", array(columns.fork))
                         .Set("block", array(columns.block))
                         .Set("image", array(columns.image))
                         .Set("willInit", array(columns.will_init)));
}

// Resolves with an iterator result: a portion, or at the end the range that was read.
WALAHEAD_BINDING(nextBatch) {
  using Filled = std::pair<std::shared_ptr<Reader>, bool>;
  const auto reader = FromHandle<Reader>(info[0]);
  const auto work = [reader](Task&) { return Filled(reader, reader->NextColumns()); };
  const auto convert = [](Napi::Env env, Filled& filled) {
    // Taken out, so that the handle is free again by the time the promise resolves.
    const std::shared_ptr<Reader> reader = std::move(filled.first);
    const RecordStream& stream = *reader->stream;
    JsObject result = JsObject(env).Set("done", !filled.second);
    if (filled.second) return result.Set("value", ColumnsToJs(env, *reader));
    return result.Set("value", RangeToJs(env, stream.version(), stream.start(), stream.end()));
  };
  return StartJob(info.Env(), work, convert, reader->task);
}

// By id, with null for an id that is not in use.
WALAHEAD_BINDING(rmgrNames) {
  std::vector<std::optional<std::string>> names(256);
  for (size_t id = 0; id < names.size(); ++id) {
    if (id <= kRmgrLastBuiltin || id >= kRmgrFirstCustom) names[id] = RmgrName(id);
  }
  return ToJsArray(info.Env(), names);
}

}  // namespace
}  // namespace walahead::addon
