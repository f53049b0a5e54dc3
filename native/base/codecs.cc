#include "base/codecs.h"

#include <dlfcn.h>
#include <zlib.h>

#include "base/error.h"
#include "base/pglz.h"

namespace walahead {
namespace {

// Stays loaded for the life of the process.
class SharedLibrary {
 public:
  SharedLibrary(const char* file, const char* packages)
      : handle_(dlopen(file, RTLD_NOW | RTLD_LOCAL)),
        missing_(ErrorCode::kMissingCodec, "this input needs ", file,
                 ", which is missing or too old. Install ", packages, ".") {}

  template <typename Signature>
  Signature* Find(const char* name) const {
    void* symbol = handle_ == nullptr ? nullptr : dlsym(handle_, name);
    if (symbol == nullptr) throw Error(missing_);
    return reinterpret_cast<Signature*>(symbol);
  }

 private:
  void* handle_;
  Error missing_;
};

using Context = std::unique_ptr<void, size_t (*)(void*)>;

struct Zstd : SharedLibrary {
  // ZSTD_inBuffer and ZSTD_outBuffer.
  struct Buffer {
    const void* data;
    size_t size;
    size_t position;
  };

  Zstd() : SharedLibrary("libzstd.so.1", "libzstd1 (Debian, Ubuntu) or libzstd (RHEL, SUSE)") {}

  static const Zstd& Get() {
    static const auto* const library = new Zstd;
    return *library;
  }

  Context NewContext() const {
    Context context(create(), destroy);
    if (!context) throw std::bad_alloc();
    return context;
  }

  void* (*create)() = Find<void*()>("ZSTD_createDCtx");
  size_t (*destroy)(void*) = Find<size_t(void*)>("ZSTD_freeDCtx");
  unsigned (*is_error)(size_t) = Find<unsigned(size_t)>("ZSTD_isError");
  using Block = size_t(void*, void*, size_t, const void*, size_t);
  Block* block = Find<Block>("ZSTD_decompressDCtx");
  using Stream = size_t(void*, Buffer*, Buffer*);
  Stream* stream = Find<Stream>("ZSTD_decompressStream");
};

struct Lz4 : SharedLibrary {
  Lz4() : SharedLibrary("liblz4.so.1", "liblz4-1 (Debian, Ubuntu, SUSE) or lz4-libs (RHEL)") {}

  static const Lz4& Get() {
    static const auto* const library = new Lz4;
    return *library;
  }

  Context NewContext() const {
    constexpr unsigned kApiVersion = 100;
    void* context = nullptr;
    if (is_error(create(&context, kApiVersion)) != 0) throw std::bad_alloc();
    return {context, destroy};
  }

  using Create = size_t(void**, unsigned);
  Create* create = Find<Create>("LZ4F_createDecompressionContext");
  size_t (*destroy)(void*) = Find<size_t(void*)>("LZ4F_freeDecompressionContext");
  unsigned (*is_error)(size_t) = Find<unsigned(size_t)>("LZ4F_isError");
  using Block = int(const void*, void*, int, int);
  Block* block = Find<Block>("LZ4_decompress_safe");
  using Stream = size_t(void*, void*, size_t*, const void*, size_t*, const void*);
  Stream* stream = Find<Stream>("LZ4F_decompress");
};

class ZstdDecoder final : public StreamDecoder {
 public:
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
  const Zstd& zstd_ = Zstd::Get();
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
  const Lz4& lz4_ = Lz4::Get();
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

}  // namespace

std::string_view CodecName(Codec codec) {
  constexpr std::string_view kNames[] = {"none", "pglz", "lz4", "zstd", "gzip"};
  return kNames[static_cast<uint8_t>(codec)];
}

bool DecompressBlock(Codec codec, Bytes in, std::span<std::byte> out) {
  if (codec == Codec::kLz4) {
    const auto size = static_cast<int>(out.size());
    return Lz4::Get().block(in.data(), out.data(), static_cast<int>(in.size()), size) == size;
  }
  if (codec == Codec::kZstd) {
    // Making a context costs more than expanding a page.
    thread_local const Context context = Zstd::Get().NewContext();
    return Zstd::Get().block(context.get(), out.data(), out.size(), in.data(), in.size()) ==
           out.size();
  }
  return DecompressPglz(in, out);
}

std::unique_ptr<StreamDecoder> StreamDecoder::Make(Codec codec) {
  if (codec == Codec::kZstd) return std::make_unique<ZstdDecoder>();
  if (codec == Codec::kLz4) return std::make_unique<Lz4Decoder>();
  return std::make_unique<GzipDecoder>();
}

}  // namespace walahead
