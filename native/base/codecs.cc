#include "walahead/base/codecs.h"

#include "base/codec_libraries.h"
#include "base/pglz.h"

namespace walahead {

std::string_view CodecName(Codec codec) {
  constexpr std::string_view kNames[] = {"none",  "pglz", "lz4",  "zstd",   "gzip",  "lz4",
                                         "bzip2", "xz",   "lzma", "Brotli", "Snappy"};
  return kNames[static_cast<uint8_t>(codec)];
}

bool DecompressBlock(Codec codec, Bytes in, std::span<std::byte> out) {
  using namespace libraries;
  if (codec == Codec::kLz4) {
    const auto size = static_cast<int>(out.size());
    return Loaded<Lz4>().block(in.data(), out.data(), static_cast<int>(in.size()), size) == size;
  }
  if (codec == Codec::kZstd) {
    const auto& zstd = Loaded<Zstd>();
    // Making a context costs more than expanding a page.
    thread_local const Context context = zstd.NewContext();
    return zstd.block(context.get(), out.data(), out.size(), in.data(), in.size()) == out.size();
  }
  return DecompressPglz(in, out);
}

}  // namespace walahead
