// The core's two ends of text input: bytes go out to lib/wal/text, and its records come back.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "wal/parsed_source.h"

namespace walahead {

// A text file's bytes, expanded if it is compressed.
class TextFile {
 public:
  // Nothing unless `path` is a regular file, and none of the binary kinds that OpenSource reads.
  static std::optional<TextFile> Open(const std::string& path);

  // 0 if it is compressed.
  uint64_t size() const { return size_; }

  // Empty at the end, and valid until the next call.
  Bytes Next();

 private:
  TextFile(ByteInput input, uint64_t size) : input_(std::move(input)), size_(size) {}

  ByteInput input_;
  uint64_t size_;
  uint64_t offset_ = 0;
  ByteBuffer bytes_;
};

// The records of `options.text`, with their effects. `name` is the text's, for messages.
std::unique_ptr<RecordSource> OpenText(const std::string& name, const SourceOptions& options,
                                       Task& task);

}  // namespace walahead
