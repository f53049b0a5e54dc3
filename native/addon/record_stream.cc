// dump and readWal. For the latter JavaScript asks for one portion at a time, so a slow reader
// holds up decoding.
#include "inspect/record_stream.h"

#include "addon/runtime.h"
#include "addon/source_options.h"
#include "base/stream_output.h"
#include "inspect/details.h"
#include "inspect/dump.h"

namespace walahead::addon {
namespace {

// Large enough that the thread which each portion takes costs little.
constexpr size_t kBatchItems = 32768;
constexpr size_t kBatchBytes = size_t{8} << 20;

struct Columns {
  std::vector<uint64_t> lsn;
  std::vector<uint64_t> end_lsn;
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
    for (auto* column : {&lsn, &end_lsn}) column->clear();
    for (auto* column : {&rmgr, &info, &fork, &image, &will_init}) column->clear();
    for (auto* column : {&length, &xid, &tablespace, &database, &relation, &block}) column->clear();
    first_block.assign(1, 0);
  }

  void Add(const Record& record, const RecordBatch& batch) {
    lsn.push_back(record.lsn);
    end_lsn.push_back(record.end);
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

// What only readWal gives; see Meanings in lib/core/bindings/wal.ts.
struct Meanings {
  std::string details;
  std::vector<std::optional<std::string>> names;
  std::vector<uint32_t> name_of_block;
  std::map<std::optional<std::string>, uint32_t> places;
  std::vector<uint8_t> main_data;
  std::vector<uint32_t> main_data_end;

  void Add(size_t index, const Record& record, const RecordBatch& batch, Catalog* catalog,
           bool wants_data) {
    std::string fields;
    if (MayHaveDetails(record)) AppendDetailsAsJson(batch, record, catalog, fields);
    if (!fields.empty())
      Append(details, details.empty() ? "[" : ",[", index, ",{", std::string_view(fields).substr(1),
             "}]");
    for (const BlockRef& ref : catalog != nullptr ? batch.RefsOf(record) : std::span<BlockRef>()) {
      const auto [place, is_new] = places.try_emplace(catalog->NameOf(ref.relation), names.size());
      if (is_new) names.push_back(place->first);
      name_of_block.push_back(place->second);
    }
    if (!wants_data) return;
    for (const std::byte each : batch.MainDataOf(record))
      main_data.push_back(std::to_integer<uint8_t>(each));
    main_data_end.push_back(static_cast<uint32_t>(main_data.size()));
  }
};

struct Reader {
  const std::shared_ptr<Task> task = std::make_shared<Task>();
  Selection selection;

  std::optional<RecordStream> stream;
  Columns columns;
  std::optional<Meanings> meanings;

  bool NextColumns() {
    // Opening may take long, so the first job does it.
    if (!stream) stream.emplace(selection, *task);
    columns.Clear();
    if (meanings) meanings.emplace();
    return stream->Read([this](const RecordBatch& batch, std::span<const Record> records) {
      for (const Record& record : records) {
        if (!selection.filter.Matches(record, batch)) continue;
        if (meanings)
          meanings->Add(columns.lsn.size(), record, batch, stream->names(), selection.main_data);
        columns.Add(record, batch);
      }
      return std::max(columns.lsn.size(), columns.block.size()) < kBatchItems &&
             (!meanings || meanings->main_data.size() < kBatchBytes);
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

Selection ToSelection(const Fields& fields) {
  Selection selection{ToSourceOptions(fields), ToFilter(fields)};
  fields.Read("follow", selection.wal.follows);
  fields.Read("limit", selection.limit);
  fields.Read("names", selection.names);
  fields.Read("mainData", selection.main_data);
  return selection;
}

WALAHEAD_BINDING(openRecords) {
  const auto reader = std::make_shared<Reader>();
  reader->selection = ToSelection(Fields(info[0]));
  if (FromJs<bool>(info[1], "withMeanings")) reader->meanings.emplace();
  return MakeHandle(info.Env(), reader, kThreadBytes);
}

WALAHEAD_BINDING(dump) {
  const Fields fields(info[0]);
  const auto name = fields.Get<std::optional<std::string>>("format");
  const DumpFormat format = name == "jsonl"  ? DumpFormat::kJsonLines
                            : name == "csv"  ? DumpFormat::kCsv
                            : name == "json" ? DumpFormat::kJson
                                             : DumpFormat::kText;
  const auto work = [selection = ToSelection(fields), format,
                     fd = static_cast<int>(fields.Get<uint32_t>("fd"))](Task& task) {
    return Dump(selection, format, [&](Bytes text) { return WriteToStream(fd, text, task); }, task);
  };
  return StartJob(info.Env(), work, [](Napi::Env env, const std::optional<DumpResult>& result) {
    return result ? Napi::Value(RangeToJs(env, result->version, result->start, result->end))
                  : env.Null();
  });
}

Napi::Value ColumnsToJs(Napi::Env env, const Reader& reader) {
  const auto array = [env](const auto& column) { return ToTypedArray(env, std::span(column)); };
  const Columns& columns = reader.columns;
  std::optional<JsObject> meanings;
  if (const auto& all = reader.meanings) {
    meanings = JsObject(env)
                   .Set("details", Concat("[", all->details, "]"))
                   .Set("names", ToJsArray(env, all->names))
                   .Set("nameOfBlock", array(all->name_of_block))
                   .Set("mainData", array(all->main_data))
                   .Set("mainDataEnd", array(all->main_data_end));
  }
  return JsObject(env)
      .SetIfAny("meanings", meanings)
      .Set("version", reader.stream->version())
      .Set("lsn", array(columns.lsn))
      .Set("endLsn", array(columns.end_lsn))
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

WALAHEAD_BINDING(operationName) {
  return ToJs(info.Env(),
              OperationName(FromJs<uint8_t>(info[0], "version"), FromJs<uint8_t>(info[1], "rmgr"),
                            FromJs<uint8_t>(info[2], "info")));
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
