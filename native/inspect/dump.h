// The matching records of some WAL as text, a portion at a time.
#pragma once

#include <optional>

#include "inspect/dump_writer.h"
#include "inspect/record_stream.h"

namespace walahead {

class Dump {
 public:
  Dump(const SourceOptions& options, const RecordFilter& filter, std::optional<uint64_t> limit,
       DumpFormat format, Task& task);

  // Replaces `text` with whole lines, of at least `bytes` unless they come slowly. False at the end.
  bool Next(ByteBuffer& text, size_t bytes);

  const RecordStream& records() const { return records_; }

 private:
  RecordStream records_;
  DumpWriter writer_;
  bool opened_ = false;
  bool closed_ = false;
};

}  // namespace walahead
