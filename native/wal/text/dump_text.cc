// What `dump --format text` writes:
//
//   0/1000080 Heap/INSERT info 0x00 length 8241 xid 813, 1663/5/16396 main 66 image
#include "wal/text/formats.h"
#include "wal/text/lines.h"
#include "wal/text/values.h"

namespace walahead::text {
namespace {

class DumpText final : public Format {
 public:
  void Parse(std::string_view line, Drafts& drafts) override {
    line = Trim(line);
    if (IsBlankOrComment(line)) return;
    std::string_view head = TakeUntil(line, ",");
    Row record;
    record.values[kLsn] = TakeWord(head);
    std::string_view kind = TakeWord(head);
    record.values[kRmgr] = TakeUntil(kind, "/");
    for (const auto& [label, field] :
         {std::pair("info", kInfo), {"length", kLength}, {"xid", kXid}}) {
      if (TakeWord(head) == label) record.values[field] = TakeWord(head);
      if (record.values[field].empty()) throw BadLine{Concat("\"", label, "\" is missing")};
    }
    if (!head.empty()) throw BadLine{Concat("expected a comma before ", Quoted(head))};
    Draft& draft = record.ToRecord(drafts);
    while (!line.empty()) ParseBlock(TakeUntil(line, ","), draft);
  }

  bool has_clues() const override { return true; }

  void FindClues(std::string_view line, Versions& versions) const override {
    TakeWord(line);
    const std::string_view rmgr = TakeWord(line, "/ ");
    versions.NarrowByOperation(rmgr, TakeWord(line));
  }

 private:
  static void ParseBlock(std::string_view words, Draft& draft) {
    Row block;
    for (const Field field : {kRelation, kFork, kBlock}) block.values[field] = TakeWord(words);
    while (!words.empty()) {
      const std::string_view flag = TakeWord(words);
      if (flag != "image" && flag != "init") {
        throw BadLine{Concat("expected \"image\" or \"init\", not ", Quoted(flag))};
      }
      block.values[flag == "image" ? kImage : kWillInit] = "true";
    }
    block.AddBlockTo(draft);
  }
};

}  // namespace

std::unique_ptr<Format> RecognizeDumpText(std::string_view line) {
  if (!ParseLsn(TakeWord(line))) return nullptr;
  TakeWord(line);
  return TakeWord(line) == "info" ? std::make_unique<DumpText>() : nullptr;
}

}  // namespace walahead::text
