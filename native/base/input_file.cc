#include "base/input_file.h"

#include <array>

#include "base/error.h"

namespace walahead {
namespace {

using namespace std::string_view_literals;

constexpr size_t kCompressedReadBytes = size_t{64} << 10;

Codec DetectCodec(const File& file) {
  std::array<char, 8> head{};
  const std::string_view magic(head.data(),
                               file.ReadAt(0, std::as_writable_bytes(std::span(head))));
  if (magic.starts_with("\x1F\x8B")) return Codec::kGzip;
  if (magic.starts_with("\x04\x22\x4D\x18")) return Codec::kLz4;
  // pzstd begins with a skippable frame.
  if (magic.starts_with("\x28\xB5\x2F\xFD") || magic.starts_with("\x50\x2A\x4D\x18")) {
    return Codec::kZstd;
  }

  constexpr std::pair<std::string_view, std::string_view> kOthers[] = {
      {"BZh", "compressed with bzip2"},
      {"\xFD\x37zXZ", "compressed with xz"},
      {"\x5D\0\0"sv, "compressed with lzma"},
      {"\x89LZO", "compressed with lzop"},
      {"\xFF\x06\0\0sNaP"sv, "compressed with snappy"},
      {"PK\x03\x04", "a zip archive"},
      {"Salted__", "encrypted"},
  };
  for (const auto& [prefix, what] : kOthers) {
    if (!magic.starts_with(prefix)) continue;
    throw Error(ErrorCode::kMissingCodec, file.path(), " is ", what,
                "; only gzip, zstd and lz4 are built in. Unpack it first, or give a "
                "--restore-command that does.");
  }
  return Codec::kNone;
}

}  // namespace

InputFile::InputFile(File file) : file_(std::move(file)), codec_(DetectCodec(file_)) {
  if (codec_ != Codec::kNone) Rewind();
}

void InputFile::Rewind() {
  try {
    decoder_ = StreamDecoder::Make(codec_);
  } catch (const Error& error) {
    throw Error(error.code(), path(), ": ", error.what());
  }
  compressed_.Resize(kCompressedReadBytes);
  unconsumed_ = {};
  file_offset_ = expanded_offset_ = 0;
  damaged_ = false;
}

size_t InputFile::Expand(std::span<std::byte> out) {
  const size_t wanted = out.size();
  while (!out.empty() && !damaged_) {
    if (unconsumed_.empty()) {
      const std::span buffer(compressed_.data(), compressed_.size());
      unconsumed_ = buffer.first(file_.ReadAt(file_offset_, buffer));
      file_offset_ += unconsumed_.size();
    }
    const size_t before = unconsumed_.size() + out.size();
    damaged_ = !decoder_->Decode(unconsumed_, out);
    if (unconsumed_.size() + out.size() == before) break;
  }
  expanded_offset_ += wanted - out.size();
  return wanted - out.size();
}

size_t InputFile::ReadAt(uint64_t offset, std::span<iovec> parts) {
  if (codec_ == Codec::kNone) return file_.ReadAt(offset, parts);
  if (offset < expanded_offset_) Rewind();
  while (expanded_offset_ < offset) {
    std::array<std::byte, 32768> skipped;
    const size_t step = std::min<uint64_t>(skipped.size(), offset - expanded_offset_);
    if (Expand(std::span(skipped).first(step)) < step) return 0;
  }
  for (const iovec& part : parts) {
    if (Expand({static_cast<std::byte*>(part.iov_base), part.iov_len}) < part.iov_len) break;
  }
  return expanded_offset_ - offset;
}

size_t InputFile::ReadAt(uint64_t offset, std::span<std::byte> out) {
  iovec whole{out.data(), out.size()};
  return ReadAt(offset, std::span(&whole, 1));
}

}  // namespace walahead
