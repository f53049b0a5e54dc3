// Records as lines of text. lib/wal/text reads all of these back.
#pragma once

#include <array>
#include <string_view>
#include <vector>

#include "inspect/filter.h"
#include "inspect/line.h"
#include "walahead/wal/record.h"

namespace walahead {

// kJson is one array, with a record on each line.
enum class DumpFormat { kText, kJsonLines, kCsv, kJson };

class DumpWriter {
 public:
  DumpWriter(DumpFormat format, int version, const RecordFilter& filter);

  // What comes before the first record, between two, and after the last.
  std::string_view Opening() const;
  std::string_view Separator() const;
  std::string_view Closing() const;

  // Those of `records` that match, each after a separator.
  void Append(const RecordBatch& batch, std::span<const Record> records, ByteBuffer& out);

 private:
  static constexpr int kFileBits = 5;

  struct File {
    RelationFork key;
    Phrase phrase;
  };

  const Phrase& KindOf(const Record& record);
  const Phrase& FileOf(const BlockRef& ref);
  Phrase DescribeKind(const Record& record) const;
  Phrase DescribeFile(const RelationFork& file) const;

  void PutText(const Record& record, std::span<const BlockRef> refs, Line& line);
  void PutJson(const Record& record, std::span<const BlockRef> refs, Line& line);
  void PutCsv(const Record& record, std::span<const BlockRef> refs, Line& line);

  DumpFormat format_;
  int version_;
  RecordFilter filter_;
  // Most of a line is the same as in others: what it says of each resource manager and info byte,
  // and of the files named lately. These are made on first use.
  std::vector<std::vector<Phrase>> kinds_;
  std::array<File, size_t{1} << kFileBits> files_{};
};

}  // namespace walahead
