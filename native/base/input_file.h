// A file that is read as if it were not compressed.
#pragma once

#include <array>
#include <memory>
#include <span>
#include <string>

#include "base/stream_decoder.h"
#include "walahead/base/file.h"

namespace walahead {

// For one thread. A compressed file should be read forwards, since going back starts it again.
class InputFile {
 public:
  // A read of up to this much is a peek: reading it again costs nothing.
  static constexpr size_t kPeekBytes = 512;

  // Finds the codec by its magic number, whatever the name says; Brotli, which has none, by ".br".
  // Both throw if the codec's library is missing.
  explicit InputFile(File file);
  InputFile(File file, Codec codec);

  const std::string& path() const { return file_.path(); }
  Codec codec() const { return codec_; }

  // As File::ReadAt, with offsets in the expanded data. A read is also short where a compressed
  // stream is cut off or damaged.
  size_t ReadAt(uint64_t offset, std::span<iovec> parts);
  size_t ReadAt(uint64_t offset, std::span<std::byte> out);

  // How much of a compressed file has been read.
  uint64_t compressed_offset() const { return file_offset_; }

  // Whether the decompressor has rejected the stream.
  bool damaged() const { return damaged_; }

  // After a short read: whether a compressed stream lacks its end.
  bool cut_short() const { return decoder_ && !decoder_->complete(); }

 private:
  void Rewind();
  size_t Expand(std::span<std::byte> out);
  size_t ReadExpanded(uint64_t offset, std::span<std::byte> out);

  File file_;
  Codec codec_;
  std::unique_ptr<StreamDecoder> decoder_;
  ByteBuffer compressed_;
  Bytes unconsumed_;
  uint64_t file_offset_ = 0;
  uint64_t expanded_offset_ = 0;
  // The last bytes before `expanded_offset_`.
  std::array<std::byte, kPeekBytes> recent_{};
  bool damaged_ = false;
};

}  // namespace walahead
