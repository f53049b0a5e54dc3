// What pg_waldump 13 to 18 prints, with or without --bkp-details.
//
// A record's description gives back the few parts of its main data that effects depend on. They are
// laid out again as the server has them, so that AddEffects stays the only interpreter of records.
#include <algorithm>

#include "cluster/wal_layout.h"
#include "wal/operations.h"
#include "wal/rmgr.h"
#include "wal/text/formats.h"
#include "wal/text/lines.h"
#include "wal/text/values.h"

namespace walahead::text {
namespace {

constexpr std::string_view kRecordPrefix = "rmgr: ";
constexpr std::string_view kRefPrefix = "blkref #";
// No resource manager gives this a meaning that effects depend on.
constexpr uint8_t kUnknownInfo = 0xF0;

template <typename... Values>
void Append(std::string& data, const Values&... values) {
  (data.append(reinterpret_cast<const char*>(&values), sizeof values), ...);
}

std::string_view WordAfter(std::string_view& text, std::string_view label,
                           std::string_view stops = " ,;") {
  if (!SkipPast(text, label)) throw BadLine{Concat("\"", Trim(label), "\" is missing")};
  return TakeWord(text, stops);
}

// 0 if the label is not there.
uint32_t NumberAfter(std::string_view text, std::string_view label) {
  if (!SkipPast(text, label)) return 0;
  Skip(text, ":");
  return ToNumber(TakeWord(text, " ,;"), label);
}

// "base/5/16384_vm", "global/1262" or "pg_tblspc/16395/PG_18_202506291/5/16411"
RelationFork ToFile(std::string_view path) {
  RelationFork file{{1663, 0, 0}};
  const std::string_view top = TakeUntil(path, "/");
  if (top == "pg_tblspc") {
    file.relation.tablespace = ToNumber(TakeUntil(path, "/"), "a tablespace");
    TakeUntil(path, "/");
  }
  if (top == "global") {
    file.relation.tablespace = 1664;
  } else {
    file.relation.database = ToNumber(TakeUntil(path, "/"), "a database");
  }
  file.relation.number = ToNumber(TakeUntil(path, "_"), "a relation");
  if (!path.empty()) file.fork = ToFork(path);
  return file;
}

void DescribeStorage(std::string_view name, std::string_view text, Draft& draft) {
  const RelationFork file = ToFile(TakeWord(text));
  if (name == "CREATE") {
    Append(draft.main_data, file.relation, static_cast<uint32_t>(file.fork));
  } else {
    Append(draft.main_data, NumberAfter(text, "to"), file.relation, NumberAfter(text, "flags"));
  }
}

void DescribeTransaction(std::string_view text, Draft& draft) {
  constexpr uint8_t kHasParts = 0x80;
  constexpr uint32_t kHasDrops = 0x4;
  if (!SkipPast(text, "; rels:")) return;
  std::string_view paths = Trim(TakeUntil(text, ";"));
  std::string drops;
  while (!paths.empty()) Append(drops, ToFile(TakeWord(paths)).relation);
  *draft.info |= kHasParts;
  Append(draft.main_data, uint64_t{0}, kHasDrops,
         static_cast<uint32_t>(drops.size() / sizeof(Relation)));
  draft.main_data += drops;
}

// The database that is made or dropped is named last: "copy dir 1663/4 to 1663/16462".
void DescribeDatabase(std::string_view text, Draft& draft) {
  const size_t slash = text.rfind('/');
  if (slash != text.npos) Append(draft.main_data, ToNumber(text.substr(slash + 1), "a database"));
}

void DescribeHeap(std::string_view name, std::string_view text, Draft& draft) {
  uint32_t flags = 0;
  if (name.starts_with("PRUNE_")) {
    flags = (NumberAfter(text, "nredirected") > 0 ? 0x20 : 0) |
            (NumberAfter(text, "ndead") > 0 ? 0x40 : 0) |
            (NumberAfter(text, "nunused") > 0 ? 0x80 : 0);
  } else if (!name.starts_with("TRUNCATE")) {
    flags = NumberAfter(text, "flags");
  }
  // Each kind of record keeps its flags in one of the first eight bytes.
  draft.main_data.assign(8, static_cast<char>(flags));
}

// " (FPW); hole: offset: 104, length: 608, compression saved: 7150, method: pglz"
void ParseImageDetails(std::string_view text, BlockRef& ref) {
  if (!SkipPast(text, "hole:")) return;
  const uint32_t offset = NumberAfter(text, "offset");
  const uint32_t hole = NumberAfter(text, "length");
  const uint32_t saved = NumberAfter(text, "saved");
  if (uint64_t{hole} + std::max(offset, saved) > kBlockSize) {
    throw BadLine{"the page image has an impossible size"};
  }
  ref.hole_offset = static_cast<uint16_t>(offset);
  ref.hole_length = static_cast<uint16_t>(hole);
  ref.image_length = static_cast<uint16_t>(kBlockSize - hole - saved);
  if (saved > 0) ref.image_codec = Codec::kPglz;
  if (text.ends_with("lz4")) ref.image_codec = Codec::kLz4;
  if (text.ends_with("zstd")) ref.image_codec = Codec::kZstd;
}

// A description can hold what a user wrote, such as a restore point's name.
bool MayHoldAnyText(uint8_t rmgr, std::string_view name) {
  constexpr uint8_t kRmgrLogicalMessage = 21;
  return rmgr == kRmgrLogicalMessage || name == "RESTORE_POINT" || name == "PREPARE";
}

class Waldump final : public Format {
 public:
  void Parse(std::string_view line, Drafts& drafts) override {
    line = Trim(line);
    if (Skip(line, kRecordPrefix)) return ParseRecord(line, drafts);
    if (IsBlankOrComment(line) || free_text_) return;
    if (line.starts_with(kRefPrefix) && drafts.open()) return ParseRefs(line, *drafts.open());
    // Its remarks end up in the file with 2>&1, and the first of them even without.
    if (line.starts_with("pg_waldump:") || line.starts_with("first record is after")) return;
    throw BadLine{Concat("expected a line of pg_waldump's, not ", Quoted(line))};
  }

  bool has_clues() const override { return true; }

  void FindClues(std::string_view line, Versions& versions) const override {
    if (!SkipPast(line, kRecordPrefix)) return;
    const std::string_view rmgr = TakeWord(line);
    if (!SkipPast(line, "desc: ")) return;
    versions.NarrowByOperation(rmgr, TakeWord(line));
    if (rmgr != "Heap" && rmgr != "Btree") return;
    if (line.starts_with("off: ")) versions.Narrow(16, kNewestVersion);
    if (line.starts_with("off ")) versions.Narrow(kOldestVersion, 15);
  }

  std::string Caveat(int version) const override {
    return Concat(
        "pg_waldump's text does not carry page images, relation sizes, WILL_INIT (inferred from "
        "each record's type) or the version (taken as ",
        version, "; see --assume-version), so counters are close but not exact.");
  }

 private:
  void ParseRecord(std::string_view line, Drafts& drafts) {
    const uint8_t rmgr = ToRmgr(TakeWord(line));
    const uint32_t without_images = ToNumber(WordAfter(line, "(rec/tot):", "/"), "length");
    const uint32_t length = ToNumber(TakeWord(line, ","), "length", kMaxRecordLength);
    const uint32_t xid = ToNumber(WordAfter(line, "tx:"), "tx");
    const Lsn lsn = ToLsn(WordAfter(line, "lsn:"));
    const std::string_view name = WordAfter(line, "desc:");
    const std::optional<Operation> operation = FindOperation(drafts.version(), rmgr, name);

    Draft& draft = drafts.Begin(lsn);
    draft.rmgr = rmgr;
    draft.length = length;
    draft.image_bytes = length - std::min(length, without_images);
    draft.xid = xid;
    draft.info = operation ? operation->info : kUnknownInfo;
    // A kind that pg_waldump has no name for: "UNKNOWN (10)".
    if (std::string_view code = line; name == "UNKNOWN" && Skip(code, "(")) {
      draft.info = ParseInteger<uint8_t>(TakeUntil(code, ")"), 16).value_or(kUnknownInfo);
    }
    initialised_blocks_ = operation ? operation->initialised_blocks : 0;
    free_text_ = MayHoldAnyText(rmgr, name);
    if (free_text_) return;

    const size_t refs_at = std::min(line.find(kRefPrefix), line.size());
    if (operation) {
      draft.version = std::clamp(drafts.version(), operation->since, operation->until);
      const std::string_view text = Trim(line.substr(0, refs_at));
      if (rmgr == kRmgrStorage) DescribeStorage(name, text, draft);
      if (rmgr == kRmgrTransaction) DescribeTransaction(text, draft);
      if (rmgr == kRmgrDatabase) DescribeDatabase(text, draft);
      if (rmgr == kRmgrHeap || rmgr == kRmgrHeap2) DescribeHeap(name, text, draft);
    }
    ParseRefs(line.substr(refs_at), draft);
  }

  // "blkref #1: rel 1663/5/16396 fork vm blk 0 FPW", any number of times.
  void ParseRefs(std::string_view rest, Draft& draft) const {
    while (Skip(rest, kRefPrefix)) {
      std::string_view text = rest.substr(0, rest.find(kRefPrefix));
      rest.remove_prefix(text.size());
      BlockRef& ref = draft.AddRef(ToNumber(TakeUntil(text, ":"), "a block id", kMaxBlockId));
      ref.relation = ToRelation(WordAfter(text, "rel "));
      if (Skip(text, "fork ")) ref.fork = ToFork(TakeWord(text));
      ref.block = ToBlock(WordAfter(text, "blk "));
      if (((uint64_t{initialised_blocks_} >> ref.id) & 1) != 0) ref.flags |= BlockRef::kWillInit;
      if (!SkipPast(text, "FPW")) continue;
      ref.flags |= BlockRef::kHasImage;
      if (!text.starts_with(" for WAL verification")) ref.flags |= BlockRef::kApplyImage;
      ParseImageDetails(text, ref);
    }
  }

  // Of the open record.
  uint32_t initialised_blocks_ = 0;
  bool free_text_ = false;
};

}  // namespace

std::unique_ptr<Format> RecognizeWaldump(std::string_view line) {
  return line.starts_with(kRecordPrefix) ? std::make_unique<Waldump>() : nullptr;
}

}  // namespace walahead::text
