// gzip, zstd and lz4 decompression. The last two libraries are opened on first use, so that
// installing needs only a compiler, and a missing one fails only the input that needs it.
#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "base/bytes.h"

namespace walahead {

enum class Codec : uint8_t { kNone, kPglz, kLz4, kZstd, kGzip };

std::string_view CodecName(Codec codec);

// Expands one pglz, lz4 or zstd block. False unless it fills `out` exactly.
bool DecompressBlock(Codec codec, Bytes in, std::span<std::byte> out);

// Expands a gzip, lz4 or zstd file, piece by piece.
class StreamDecoder {
 public:
  static std::unique_ptr<StreamDecoder> Make(Codec codec);

  StreamDecoder() = default;
  StreamDecoder(const StreamDecoder&) = delete;
  StreamDecoder& operator=(const StreamDecoder&) = delete;
  virtual ~StreamDecoder() = default;

  // Drops from the front of `in` what it consumed, and from `out` what it filled. False if the
  // stream is damaged.
  virtual bool Decode(Bytes& in, std::span<std::byte>& out) = 0;

  // Whether the input so far ends where a stream may end.
  bool complete() const { return complete_; }

 protected:
  bool complete_ = false;
};

}  // namespace walahead
