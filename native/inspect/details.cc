#include "inspect/details.h"

namespace walahead {
namespace {

void AppendJsonTime(std::optional<int64_t> time, std::string& out) {
  time ? Append(out, R"("time":")", FormatMoment(*time), "\"") : Append(out, R"("time":null)");
}

// Leaves the object open.
void AppendJsonFile(const RelationFork& file, int version, Catalog* names, std::string& out) {
  const auto& [tablespace, database, number] = file.relation;
  Append(out, R"({"tablespace":)", tablespace, R"(,"database":)", database, R"(,"relation":)",
         number, R"(,"path":")", RelationPath(file, version), "\"");
  if (names != nullptr) Append(out, R"(,"name":)", JsonString(names->NameOf(file.relation)));
}

std::string Numbers(const Relation& file) {
  return Concat(file.tablespace, "/", file.database, "/", file.number);
}

}  // namespace

std::string JsonString(const std::optional<std::string>& text) {
  if (!text) return "null";
  std::string json = "\"";
  for (const unsigned char c : *text) {
    if (c < ' ' || c == 0x7F) {
      Append(json, "\\u", Hex(c, 4));
    } else {
      json.append(c == '"' || c == '\\' ? "\\" : "").push_back(static_cast<char>(c));
    }
  }
  return json + '"';
}

void AppendDetailsAsJson(const RecordBatch& batch, const Record& record, Catalog* names,
                         std::string& out) {
  if (const auto end = TransactionEndOf(batch, record)) {
    out += R"(,"transaction":{"xid":)";
    out += end->xid == 0 && end->prepared ? "null" : std::to_string(end->xid);
    AppendJsonTime(end->time, out += ",");
    const bool knows_subxids = end->time || !end->subxids.empty();
    out += knows_subxids ? R"(,"subxids":[)" : R"(,"subxids":null)";
    for (const uint32_t& xid : end->subxids)
      Append(out, &xid == end->subxids.data() ? "" : ",", xid);
    Append(out, knows_subxids ? "]" : "", R"(,"dropped":[)");
    for (const Relation& file : end->dropped) {
      AppendJsonFile({file}, batch.version, names, out += &file == end->dropped.data() ? "" : ",");
      out += "}";
    }
    out += "]}";
  } else if (const auto change = FileChangeOf(batch, record)) {
    out += change->blocks ? R"(,"truncated":)" : R"(,"created":)";
    AppendJsonFile(change->file, batch.version, names, out);
    change->blocks ? Append(out, R"(,"blocks":)", *change->blocks, "}")
                   : Append(out, R"(,"fork":")", ForkName(change->file.fork), "\"}");
  } else if (const auto point = RestorePointOf(batch, record)) {
    Append(out, R"(,"restorePoint":{"name":)", JsonString(point->name), ",");
    AppendJsonTime(point->time, out);
    out += "}";
  }
}

void AppendDetailsAsText(const RecordBatch& batch, const Record& record, std::string& out) {
  if (const auto end = TransactionEndOf(batch, record)) {
    if (end->time) Append(out, "; time ", FormatMoment(*end->time));
    if (end->prepared && end->xid != 0) Append(out, "; prepared ", end->xid);
    if (!end->subxids.empty()) out += "; subxids";
    for (const uint32_t xid : end->subxids) Append(out, " ", xid);
    if (!end->dropped.empty()) out += "; dropped";
    for (const Relation& file : end->dropped) Append(out, " ", Numbers(file));
  } else if (const auto change = FileChangeOf(batch, record)) {
    const auto& [file, fork] = change->file;
    change->blocks ? Append(out, "; truncated ", Numbers(file), " ", *change->blocks)
                   : Append(out, "; created ", Numbers(file), " ", ForkName(fork));
  } else if (const auto point = RestorePointOf(batch, record)) {
    if (point->time) Append(out, "; time ", FormatMoment(*point->time));
    Append(out, "; name ", JsonString(point->name));
  }
}

}  // namespace walahead
