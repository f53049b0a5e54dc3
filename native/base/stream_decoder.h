// Expands a compressed file, piece by piece.
#pragma once

#include <memory>

#include "walahead/base/codecs.h"

namespace walahead {

// From a file's first eight bytes. Brotli has no magic number, and so is never the answer.
Codec CodecByMagic(std::string_view head);

class StreamDecoder {
 public:
  // Throws if the codec's library is missing.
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
