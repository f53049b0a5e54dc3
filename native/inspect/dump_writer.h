// Records as lines of text. lib/wal/text reads all of these back.
#pragma once

#include <array>
#include <string_view>
#include <vector>

#include "inspect/line.h"
#include "inspect/record_stream.h"

namespace walahead {

// kJson is one array, with a record on each line.
enum class DumpFormat { kText, kJsonLines, kCsv, kJson };

class DumpWriter {
 public:
  DumpWriter(DumpFormat format, const Selection& selection);

  // What comes before the first record, between two, and after the last.
  std::string_view Opening() const;
  std::string_view Separator() const;
  std::string_view Closing() const;

  // Those of `records` that match, each after a separator. `names` may be null.
  void Append(const RecordBatch& batch, std::span<const Record> records, Catalog* names,
              ByteBuffer& out);

 private:
  static constexpr int kFileBits = 5;

  struct Kind {
    // What stands between the LSN and the length; in JSON and CSV, also the operation.
    Phrase head;
    Phrase operation;
  };

  struct File {
    RelationFork key;
    Phrase phrase;
  };

  const Kind& KindOf(const RecordBatch& batch, const Record& record);
  const Phrase& FileOf(const BlockRef& ref);
  Kind DescribeKind(int version, const Record& record) const;
  Phrase DescribeFile(const RelationFork& file) const;
  void DescribeRest(const RecordBatch& batch, const Record& record, Catalog* names);

  void PutText(const RecordBatch& batch, const Record& record, Line& line);
  void PutJson(const RecordBatch& batch, const Record& record, Catalog* names, Line& line);
  void PutCsv(const RecordBatch& batch, const Record& record, Catalog* names, Line& line);

  DumpFormat format_;
  RecordFilter filter_;
  bool main_data_;
  // Most of a line is the same as in others: what it says of each resource manager and info byte,
  // and of the files named lately. These are made on first use.
  std::vector<std::vector<Kind>> kinds_;
  std::array<File, size_t{1} << kFileBits> files_{};
  // What ends the present line, and can have any length.
  std::string rest_;
};

}  // namespace walahead
