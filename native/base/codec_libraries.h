// The libraries that are opened on first use, so that installing needs only a compiler, and a
// missing one fails only the input that needs it. These parts of their binary interfaces are
// frozen.
#pragma once

#include <cstdint>
#include <memory>

#include "base/shared_library.h"

namespace walahead::libraries {

struct CodecLibrary : SharedLibrary {
  CodecLibrary(const char* file, const char* packages)
      : SharedLibrary(file, RTLD_LOCAL,
                      Error(ErrorCode::kMissingCodec, "this input needs ", file,
                            ", which is missing or too old. Install ", packages, ".")) {}
};

// For the life of the process. Throws if the library is missing.
template <typename Library>
const Library& Loaded() {
  static const auto* const library = new Library;
  return *library;
}

using Context = std::unique_ptr<void, size_t (*)(void*)>;

struct Zstd : CodecLibrary {
  // ZSTD_inBuffer and ZSTD_outBuffer.
  struct Buffer {
    const void* data;
    size_t size;
    size_t position;
  };

  Zstd() : CodecLibrary("libzstd.so.1", "libzstd1 (Debian, Ubuntu) or libzstd (RHEL, SUSE)") {}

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
  size_t (*set)(void*, int, int) = Find<size_t(void*, int, int)>("ZSTD_DCtx_setParameter");
};

struct Lz4 : CodecLibrary {
  Lz4() : CodecLibrary("liblz4.so.1", "liblz4-1 (Debian, Ubuntu, SUSE) or lz4-libs (RHEL)") {}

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

struct Bzip2 : CodecLibrary {
  // bz_stream
  struct Stream {
    const std::byte* in;
    unsigned in_left;
    unsigned in_total[2];
    std::byte* out;
    unsigned out_left;
    unsigned out_total[2];
    void* own[4];
  };
  static constexpr int kEnd = 4;

  Bzip2() : CodecLibrary("libbz2.so.1", "libbz2-1.0 (Debian, Ubuntu) or bzip2-libs (RHEL)") {}

  int (*begin)(Stream*, int, int) = Find<int(Stream*, int, int)>("BZ2_bzDecompressInit");
  int (*decode)(Stream*) = Find<int(Stream*)>("BZ2_bzDecompress");
  int (*end)(Stream*) = Find<int(Stream*)>("BZ2_bzDecompressEnd");
};

struct Lzma : CodecLibrary {
  // lzma_stream, with room to spare.
  struct Stream {
    const std::byte* in;
    size_t in_left;
    uint64_t in_total;
    std::byte* out;
    size_t out_left;
    uint64_t out_total;
    uint64_t own[16];
  };
  enum Result { kOk = 0, kEnd = 1, kNoMemory = 5, kNoProgress = 10 };

  Lzma() : CodecLibrary("liblzma.so.5", "liblzma5 (Debian, Ubuntu, SUSE) or xz-libs (RHEL)") {}

  using Begin = int(Stream*, uint64_t, uint32_t);
  Begin* begin = Find<Begin>("lzma_auto_decoder");
  int (*decode)(Stream*, int) = Find<int(Stream*, int)>("lzma_code");
  void (*end)(Stream*) = Find<void(Stream*)>("lzma_end");
};

struct Brotli : CodecLibrary {
  enum Result { kDamaged = 0, kEnd = 1 };

  Brotli() : CodecLibrary("libbrotlidec.so.1", "libbrotli1 (Debian, Ubuntu) or brotli (RHEL)") {}

  using Create = void*(void*, void*, void*);
  Create* create = Find<Create>("BrotliDecoderCreateInstance");
  void (*destroy)(void*) = Find<void(void*)>("BrotliDecoderDestroyInstance");
  using Stream = int(void*, size_t*, const std::byte**, size_t*, std::byte**, size_t*);
  Stream* stream = Find<Stream>("BrotliDecoderDecompressStream");
};

struct Snappy : CodecLibrary {
  Snappy() : CodecLibrary("libsnappy.so.1", "libsnappy1v5 (Debian, Ubuntu) or snappy (RHEL)") {}

  using Block = int(const void*, size_t, void*, size_t*);
  Block* block = Find<Block>("snappy_uncompress");
};

}  // namespace walahead::libraries
