// The core's two ends of text input: bytes go out to lib/wal/text, and its records come back.
#pragma once

#include <exception>
#include <memory>
#include <optional>
#include <string>

#include "wal/parsed_source.h"

namespace walahead {

// Whether the input begins as text does, rather than as a binary file.
bool IsText(const ByteInput& input);

// A text file's bytes, expanded if it is compressed.
class TextFile {
 public:
  // Nothing unless `path` is a regular file that holds text. OpenSource says what else is wrong.
  static std::optional<TextFile> Open(const std::string& path);

  // 0 if it is compressed.
  uint64_t size() const { return size_; }

  // Empty at the end, and valid until the next call. Damage is thrown after the bytes before it.
  Bytes Next();

 private:
  TextFile(ByteInput input, uint64_t size) : input_(std::move(input)), size_(size) {}

  ByteInput input_;
  uint64_t size_;
  uint64_t offset_ = 0;
  ByteBuffer bytes_;
  std::exception_ptr failure_;
};

// The records of `options.text`, with their effects. `name` is the text's, for messages.
std::unique_ptr<RecordSource> OpenText(const std::string& name, const SourceOptions& options,
                                       Task& task);

}  // namespace walahead
