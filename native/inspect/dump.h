// Records as lines of text. lib/wal/text reads all of these back.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "wal/record.h"

namespace walahead {

// kJson is one array, with a record on each line.
enum class DumpFormat { kText, kJsonLines, kCsv, kJson };

class DumpWriter {
 public:
  DumpWriter(DumpFormat format, int version);

  // What comes before the first record, and after the last.
  std::string_view Opening() const;
  std::string_view Closing() const;

  void Append(const Record& record, const RecordBatch& batch, ByteBuffer& out);

 private:
  const std::string& KindOf(const Record& record);

  const DumpFormat format_;
  const int version_;
  bool first_ = true;
  // What a line says of each resource manager and info byte, made on first use.
  std::vector<std::vector<std::string>> kinds_;
};

}  // namespace walahead
