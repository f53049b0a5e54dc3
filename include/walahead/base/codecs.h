// The kinds of compression, and the expanding of page images.
#pragma once

#include <span>
#include <string_view>

#include "walahead/base/bytes.h"

namespace walahead {

// Traces store the first four, which are those of page images.
enum class Codec : uint8_t {
  kNone,
  kPglz,
  kLz4,
  kZstd,
  kGzip,
  kLegacyLz4,
  kBzip2,
  kXz,
  kLzma,
  kBrotli,
  kSnappy,
};

std::string_view CodecName(Codec codec);

// Expands one pglz, lz4 or zstd block. False unless it fills `out` exactly.
bool DecompressBlock(Codec codec, Bytes in, std::span<std::byte> out);

}  // namespace walahead
