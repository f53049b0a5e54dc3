#include "base/stream_decoder.h"

#include <zlib.h>

#include <algorithm>
#include <optional>

#include "base/codec_libraries.h"
#include "base/crc32c.h"

namespace walahead {
namespace {

using namespace libraries;
using namespace std::string_view_literals;

class ZstdDecoder final : public StreamDecoder {
 public:
  ZstdDecoder() {
    // As zstd --long=31 writes. Only as much of the window as the file fills is ever touched.
    constexpr int kLargestWindowParameter = 100;
    zstd_.set(context_.get(), kLargestWindowParameter, 31);
  }

  bool Decode(Bytes& in, std::span<std::byte>& out) override {
    Zstd::Buffer source{in.data(), in.size(), 0};
    Zstd::Buffer target{out.data(), out.size(), 0};
    const size_t result = zstd_.stream(context_.get(), &target, &source);
    if (zstd_.is_error(result) != 0) return false;
    if (source.position + target.position > 0) complete_ = result == 0;
    in = in.subspan(source.position);
    out = out.subspan(target.position);
    return true;
  }

 private:
  const Zstd& zstd_ = Loaded<Zstd>();
  Context context_ = zstd_.NewContext();
};

class Lz4Decoder final : public StreamDecoder {
 public:
  bool Decode(Bytes& in, std::span<std::byte>& out) override {
    size_t consumed = in.size();
    size_t filled = out.size();
    const size_t result =
        lz4_.stream(context_.get(), out.data(), &filled, in.data(), &consumed, nullptr);
    if (lz4_.is_error(result) != 0) return false;
    if (consumed + filled > 0) complete_ = result == 0;
    in = in.subspan(consumed);
    out = out.subspan(filled);
    return true;
  }

 private:
  const Lz4& lz4_ = Loaded<Lz4>();
  Context context_ = lz4_.NewContext();
};

class GzipDecoder final : public StreamDecoder {
 public:
  GzipDecoder() {
    constexpr int kExpectGzipHeader = 16;
    if (inflateInit2(&stream_, MAX_WBITS + kExpectGzipHeader) != Z_OK) throw std::bad_alloc();
  }
  ~GzipDecoder() override { inflateEnd(&stream_); }

  bool Decode(Bytes& in, std::span<std::byte>& out) override {
    stream_.next_in = reinterpret_cast<Bytef*>(const_cast<std::byte*>(in.data()));
    stream_.avail_in = static_cast<uInt>(in.size());
    stream_.next_out = reinterpret_cast<Bytef*>(out.data());
    stream_.avail_out = static_cast<uInt>(out.size());
    const int result = inflate(&stream_, Z_NO_FLUSH);
    in = in.last(stream_.avail_in);
    out = out.last(stream_.avail_out);
    if (result != Z_BUF_ERROR) complete_ = result == Z_STREAM_END;
    // A gzip file may be several members, one after the other.
    if (result == Z_STREAM_END) return inflateReset(&stream_) == Z_OK;
    return result == Z_OK || result == Z_BUF_ERROR;
  }

 private:
  z_stream stream_{};
};

class Bzip2Decoder final : public StreamDecoder {
 public:
  Bzip2Decoder() { Begin(); }
  ~Bzip2Decoder() override { bzip2_.end(&stream_); }

  bool Decode(Bytes& in, std::span<std::byte>& out) override {
    if (complete_ && in.empty()) return true;
    // pbzip2 writes several streams, one after the other.
    if (complete_) {
      bzip2_.end(&stream_);
      Begin();
    }
    stream_.in = in.data();
    stream_.in_left = static_cast<unsigned>(in.size());
    stream_.out = out.data();
    stream_.out_left = static_cast<unsigned>(out.size());
    const int result = bzip2_.decode(&stream_);
    in = in.last(stream_.in_left);
    out = out.last(stream_.out_left);
    complete_ = result == Bzip2::kEnd;
    return result >= 0;
  }

 private:
  void Begin() {
    stream_ = {};
    if (bzip2_.begin(&stream_, 0, 0) != 0) throw std::bad_alloc();
  }

  const Bzip2& bzip2_ = Loaded<Bzip2>();
  Bzip2::Stream stream_{};
};

// Both xz and the older lzma.
class LzmaDecoder final : public StreamDecoder {
 public:
  LzmaDecoder() { Begin(); }
  ~LzmaDecoder() override { lzma_.end(&stream_); }

  bool Decode(Bytes& in, std::span<std::byte>& out) override {
    if (complete_) {
      // Another stream may follow, after zeros.
      while (!in.empty() && in.front() == std::byte{0}) in = in.subspan(1);
      if (in.empty()) return true;
      Begin();
    }
    stream_.in = in.data();
    stream_.in_left = in.size();
    stream_.out = out.data();
    stream_.out_left = out.size();
    const int result = lzma_.decode(&stream_, 0);
    if (result == Lzma::kNoMemory) throw std::bad_alloc();
    in = in.last(stream_.in_left);
    out = out.last(stream_.out_left);
    complete_ = result == Lzma::kEnd;
    return complete_ || result == Lzma::kOk || result == Lzma::kNoProgress;
  }

 private:
  void Begin() {
    if (lzma_.begin(&stream_, UINT64_MAX, 0) != Lzma::kOk) throw std::bad_alloc();
  }

  const Lzma& lzma_ = Loaded<Lzma>();
  Lzma::Stream stream_{};
};

class BrotliDecoder final : public StreamDecoder {
 public:
  BrotliDecoder() {
    if (!context_) throw std::bad_alloc();
  }

  bool Decode(Bytes& in, std::span<std::byte>& out) override {
    const std::byte* source = in.data();
    std::byte* target = out.data();
    size_t in_left = in.size();
    size_t out_left = out.size();
    const int result =
        brotli_.stream(context_.get(), &in_left, &source, &out_left, &target, nullptr);
    in = in.last(in_left);
    out = out.last(out_left);
    complete_ = result == Brotli::kEnd;
    return result != Brotli::kDamaged;
  }

 private:
  const Brotli& brotli_ = Loaded<Brotli>();
  std::unique_ptr<void, void (*)(void*)> context_{brotli_.create(nullptr, nullptr, nullptr),
                                                  brotli_.destroy};
};

// For libraries that expand only whole blocks. In the file, each follows a header of four bytes.
class BlockDecoder : public StreamDecoder {
 public:
  bool Decode(Bytes& in, std::span<std::byte>& out) final {
    if (pending_.empty()) {
      Gather(in, sizeof(uint32_t));
      if (frame_.size() >= sizeof(uint32_t)) {
        const auto header = Load<uint32_t>(frame_.data());
        const std::optional<size_t> length = LengthOf(header);
        if (!length) return false;
        if (Gather(in, sizeof header + *length)) {
          const std::optional<Bytes> block =
              Expand(header, {frame_.data() + sizeof header, *length});
          if (!block) return false;
          pending_ = *block;
          frame_.Resize(0);
        }
      }
    }
    const size_t count = std::min(pending_.size(), out.size());
    std::copy_n(pending_.begin(), count, out.begin());
    pending_ = pending_.subspan(count);
    out = out.subspan(count);
    complete_ = frame_.size() == 0;
    return true;
  }

 protected:
  // Both give nothing if the file is damaged.
  virtual std::optional<size_t> LengthOf(uint32_t header) const = 0;
  virtual std::optional<Bytes> Expand(uint32_t header, Bytes block) = 0;

  ByteBuffer expanded_;

 private:
  bool Gather(Bytes& in, size_t wanted) {
    const size_t count = std::min(wanted - std::min(wanted, frame_.size()), in.size());
    frame_.Append(in.first(count));
    in = in.subspan(count);
    return frame_.size() >= wanted;
  }

  ByteBuffer frame_;
  Bytes pending_;
};

// What lz4 -l writes. A header is a block's length, or the magic number again.
class LegacyLz4Decoder final : public BlockDecoder {
  static constexpr uint32_t kMagic = 0x184C2102;
  static constexpr int kBlockBytes = 8 << 20;

  std::optional<size_t> LengthOf(uint32_t header) const override {
    if (header == kMagic) return 0;
    return header <= kBlockBytes + kBlockBytes / 128 ? std::optional(header) : std::nullopt;
  }

  std::optional<Bytes> Expand(uint32_t /*header*/, Bytes block) override {
    if (block.empty()) return block;
    expanded_.Resize(kBlockBytes);
    const int size =
        lz4_.block(block.data(), expanded_.data(), static_cast<int>(block.size()), kBlockBytes);
    return size < 0 ? std::nullopt : std::optional(Bytes(expanded_.data(), size));
  }

  const Lz4& lz4_ = Loaded<Lz4>();
};

// A header has the block's kind in its low byte, and its length above that.
class SnappyDecoder final : public BlockDecoder {
  enum Kind : uint8_t { kCompressed = 0, kStored = 1, kFirstToSkip = 0x80 };
  static constexpr size_t kBlockBytes = 65536;

  std::optional<size_t> LengthOf(uint32_t header) const override { return header >> 8; }

  std::optional<Bytes> Expand(uint32_t header, Bytes block) override {
    const auto kind = static_cast<uint8_t>(header);
    if (kind >= kFirstToSkip) return Bytes();
    if (kind > kStored || block.size() < sizeof(uint32_t)) return std::nullopt;
    Bytes data = block.subspan(sizeof(uint32_t));
    if (kind == kCompressed) {
      size_t size = kBlockBytes;
      expanded_.Resize(size);
      if (snappy_.block(data.data(), data.size(), expanded_.data(), &size) != 0)
        return std::nullopt;
      data = {expanded_.data(), size};
    }
    constexpr uint32_t kMask = 0xA282EAD8;
    const bool intact = std::rotr(Crc32c(data), 15) + kMask == Load<uint32_t>(block.data());
    return intact ? std::optional(data) : std::nullopt;
  }

  const Snappy& snappy_ = Loaded<Snappy>();
};

}  // namespace

Codec CodecByMagic(std::string_view head) {
  static constexpr std::pair<std::string_view, Codec> kMagics[] = {
      {"\x1F\x8B", Codec::kGzip},
      {"\x04\x22\x4D\x18", Codec::kLz4},
      {"\x02\x21\x4C\x18", Codec::kLegacyLz4},
      {"\x28\xB5\x2F\xFD", Codec::kZstd},
      // pzstd begins with a skippable frame.
      {"\x50\x2A\x4D\x18", Codec::kZstd},
      {"BZh", Codec::kBzip2},
      {"\xFD\x37zXZ", Codec::kXz},
      {"\x5D\0\0"sv, Codec::kLzma},
      {"\xFF\x06\0\0sNaP"sv, Codec::kSnappy},
  };
  for (const auto& [magic, codec] : kMagics) {
    if (head.starts_with(magic)) return codec;
  }
  return Codec::kNone;
}

std::unique_ptr<StreamDecoder> StreamDecoder::Make(Codec codec) {
  switch (codec) {
    case Codec::kZstd:
      return std::make_unique<ZstdDecoder>();
    case Codec::kLz4:
      return std::make_unique<Lz4Decoder>();
    case Codec::kLegacyLz4:
      return std::make_unique<LegacyLz4Decoder>();
    case Codec::kBzip2:
      return std::make_unique<Bzip2Decoder>();
    case Codec::kXz:
    case Codec::kLzma:
      return std::make_unique<LzmaDecoder>();
    case Codec::kBrotli:
      return std::make_unique<BrotliDecoder>();
    case Codec::kSnappy:
      return std::make_unique<SnappyDecoder>();
    default:
      return std::make_unique<GzipDecoder>();
  }
}

}  // namespace walahead
