#include "wal/text/values.h"

#include <algorithm>
#include <cctype>

#include "cluster/wal_layout.h"
#include "wal/rmgr.h"
#include "wal/text/lines.h"

namespace walahead::text {
namespace {

// Where a file gives only block numbers: a new cluster's first table.
constexpr Relation kDefaultRelation = {1663, 5, 16384};

[[noreturn]] void Reject(std::string_view name, std::string_view wanted, std::string_view value) {
  throw BadLine{Concat(name, " must be ", wanted, ", not ", Quoted(value))};
}

// Only the letters and digits, in lower case.
std::string Simplified(std::string_view text) {
  std::string simple;
  for (const unsigned char c : text) {
    if (std::isalnum(c) != 0) simple += static_cast<char>(std::tolower(c));
  }
  return simple;
}

// As spreadsheets write a whole number: "16384.0", "16,384". "1.000" could be either, and is not
// taken.
std::optional<uint32_t> ParseFormatted(std::string_view text) {
  constexpr std::string_view kMarks = ".,' _";
  const size_t last = text.find_last_of(".,");
  if (last != text.npos && text.size() - last != 4 && text.size() - last > 1 &&
      text.find_first_not_of('0', last + 1) == text.npos) {
    text = text.substr(0, last);
  } else if (last != text.npos && last == text.find_first_of(kMarks) && text.ends_with("000")) {
    return std::nullopt;
  }
  std::string digits(TakeUntil(text, kMarks));
  if (!text.empty() && (digits.empty() || digits.size() > 3 || digits[0] == '0')) {
    return std::nullopt;
  }
  while (!text.empty()) {
    const std::string_view group = TakeUntil(text, kMarks);
    if (group.size() != 3) return std::nullopt;
    digits += group;
  }
  return ParseInteger<uint32_t>(digits);
}

bool ToFlag(std::string_view value, std::string_view name) {
  if (value.empty() || value == "false") return false;
  for (const std::string_view word : {"true", "t", "yes", "y", "on", "x", "1"}) {
    if (EqualIgnoringCase(value, word)) return true;
  }
  for (const std::string_view word : {"false", "f", "no", "n", "off", "0"}) {
    if (EqualIgnoringCase(value, word)) return false;
  }
  Reject(name, "true or false", value);
}

}  // namespace

uint32_t ToNumber(std::string_view value, std::string_view name, uint32_t max) {
  std::optional<uint32_t> number = ParseInteger<uint32_t>(value);
  if (!number) {
    std::string_view rest = value;
    Skip(rest, "+");
    number = Skip(rest, "0x") || Skip(rest, "0X") ? ParseInteger<uint32_t>(rest, 16)
                                                  : ParseFormatted(rest);
  }
  if (!number || *number > max) Reject(name, Concat("plain digits, from 0 to ", max), value);
  return *number;
}

BlockNumber ToBlock(std::string_view value) { return ToNumber(value, "block", kInvalidBlock - 1); }

Lsn ToLsn(std::string_view value) {
  std::optional<Lsn> lsn = ParseLsn(value);
  if (!lsn) lsn = ParseInteger<Lsn>(value);
  if (!lsn) Reject("lsn", "a position such as 0/14A9C830", value);
  return *lsn;
}

uint8_t ToRmgr(std::string_view value) {
  std::optional<uint8_t> rmgr = FindRmgr(value);
  if (!rmgr) rmgr = ParseInteger<uint8_t>(value);
  if (!rmgr || (*rmgr > kRmgrLastBuiltin && *rmgr < kRmgrFirstCustom)) {
    Reject("rmgr", "a resource manager such as Heap, Btree or custom128", value);
  }
  return *rmgr;
}

Fork ToFork(std::string_view value) {
  for (const Fork fork : kForks) {
    if (EqualIgnoringCase(value, ForkName(fork))) return fork;
  }
  const auto number = ParseInteger<uint8_t>(value);
  if (!number || *number >= std::size(kForks)) Reject("fork", "main, fsm, vm or init", value);
  return kForks[*number];
}

Relation ToRelation(std::string_view value) {
  std::string_view rest = value;
  const auto tablespace = ParseInteger<Oid>(TakeUntil(rest, "/"));
  const auto database = ParseInteger<Oid>(TakeUntil(rest, "/"));
  const auto number = ParseInteger<Oid>(rest);
  if (!tablespace || !database || !number) {
    Reject("a relation", "three numbers such as 1663/5/16384", value);
  }
  return {*tablespace, *database, *number};
}

std::optional<Field> FindField(std::string_view name) {
  static constexpr std::pair<std::string_view, Field> kNames[] = {
      {"lsn", kLsn},
      {"rmgr", kRmgr},
      {"info", kInfo},
      {"length", kLength},
      {"xid", kXid},
      {"tablespace", kTablespace},
      {"database", kDatabase},
      {"relation", kRelation},
      {"fork", kFork},
      {"block", kBlock},
      {"image", kImage},
      {"willinit", kWillInit},
      {"startlsn", kLsn},
      {"resourcemanager", kRmgr},
      {"recordlength", kLength},
      {"len", kLength},
      {"reltablespace", kTablespace},
      {"reldatabase", kDatabase},
      {"db", kDatabase},
      {"relfilenode", kRelation},
      {"relfilenumber", kRelation},
      {"rel", kRelation},
      {"relforknumber", kFork},
      {"relblocknumber", kBlock},
      {"blocknumber", kBlock},
      {"blkno", kBlock},
      {"blk", kBlock},
      {"fpw", kImage},
      {"fpi", kImage},
      {"init", kWillInit},
  };
  const std::string simple = Simplified(name);
  for (const auto& [known, field] : kNames) {
    if (known == simple) return field;
  }
  return std::nullopt;
}

Draft& Row::ToRecord(Drafts& drafts) const {
  const auto given = [&](Field field) { return !values[field].empty(); };
  Draft& draft =
      drafts.BeginOrContinue(given(kLsn) ? std::optional(ToLsn(values[kLsn])) : std::nullopt);
  if (given(kRmgr)) draft.rmgr = ToRmgr(values[kRmgr]);
  if (given(kInfo)) draft.info = ToNumber(values[kInfo], "info", UINT8_MAX);
  if (given(kLength)) draft.length = ToNumber(values[kLength], "length", kMaxRecordLength);
  if (given(kXid)) draft.xid = ToNumber(values[kXid], "xid");
  return draft;
}

void Row::AddBlockTo(Draft& draft) const {
  const auto given = [&](Field field) { return !values[field].empty(); };
  if (!given(kBlock)) {
    if (given(kRelation)) throw BadLine{"there is a relation, but no block"};
    return;
  }
  BlockRef& ref = draft.AddRef();
  ref.relation = kDefaultRelation;
  if (given(kTablespace)) ref.relation.tablespace = ToNumber(values[kTablespace], "tablespace");
  if (given(kDatabase)) ref.relation.database = ToNumber(values[kDatabase], "database");
  if (values[kRelation].find('/') != std::string_view::npos) {
    ref.relation = ToRelation(values[kRelation]);
  } else if (given(kRelation)) {
    ref.relation.number = ToNumber(values[kRelation], "relation");
  }
  if (given(kFork)) ref.fork = ToFork(values[kFork]);
  ref.block = ToBlock(values[kBlock]);
  if (ToFlag(values[kImage], "image")) ref.flags |= BlockRef::kHasImage | BlockRef::kApplyImage;
  if (ToFlag(values[kWillInit], "willInit")) ref.flags |= BlockRef::kWillInit;
}

}  // namespace walahead::text
