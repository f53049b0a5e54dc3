// What traces and text have in common: one file, parsed from its beginning to its end.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>

#include "walahead/wal/source.h"

namespace walahead {

// The bytes that a parser reads, from a file or from memory.
struct ByteInput {
  // For messages.
  std::string name;
  // Returns fewer bytes than asked for only at the end.
  std::function<size_t(uint64_t offset, std::span<std::byte> out)> read;
};

// Expands the file if it is compressed, and throws on reading a damaged part of it.
ByteInput FileInput(const std::string& path);

// `bytes` must outlive whatever reads them.
ByteInput MemoryInput(std::string name, Bytes bytes);

class RecordParser {
 public:
  RecordParser() = default;
  RecordParser(const RecordParser&) = delete;
  RecordParser& operator=(const RecordParser&) = delete;
  virtual ~RecordParser() = default;

  // Adds some whole records, in order, to an empty batch. False once there will be no more.
  virtual bool Fill(RecordBatch& batch) = 0;
};

// Applies the range in `options`, and parses on a thread of its own if they allow one.
std::unique_ptr<RecordSource> MakeParsedSource(std::unique_ptr<RecordParser> parser,
                                               std::string name, SourceInfo info,
                                               const SourceOptions& options, Task& task);

}  // namespace walahead
