#include "base/input_file.h"

#include <algorithm>

#include "walahead/base/error.h"

namespace walahead {
namespace {

constexpr size_t kCompressedReadBytes = size_t{64} << 10;

Codec DetectCodec(const File& file) {
  std::array<char, 8> head{};
  const size_t got = file.ReadAt(0, std::as_writable_bytes(std::span(head)));
  const Codec codec = CodecByMagic({head.data(), got});
  return codec == Codec::kNone && file.path().ends_with(".br") ? Codec::kBrotli : codec;
}

}  // namespace

InputFile::InputFile(File file) : file_(std::move(file)), codec_(DetectCodec(file_)) {
  if (codec_ != Codec::kNone) Rewind();
}

InputFile::InputFile(File file, Codec codec) : file_(std::move(file)), codec_(codec) {
  if (codec_ != Codec::kNone) Rewind();
}

void InputFile::Rewind() {
  try {
    decoder_ = StreamDecoder::Make(codec_);
  } catch (const Error& error) {
    throw Error(error.code(), path(), " is compressed with ", CodecName(codec_), ": ",
                error.what());
  }
  compressed_.Resize(kCompressedReadBytes);
  unconsumed_ = {};
  file_offset_ = expanded_offset_ = 0;
  damaged_ = false;
}

size_t InputFile::Expand(std::span<std::byte> out) {
  std::span<std::byte> room = out;
  while (!room.empty() && !damaged_) {
    if (unconsumed_.empty()) {
      const std::span buffer(compressed_.data(), compressed_.size());
      unconsumed_ = buffer.first(file_.ReadAt(file_offset_, buffer));
      file_offset_ += unconsumed_.size();
    }
    const size_t before = unconsumed_.size() + room.size();
    damaged_ = !decoder_->Decode(unconsumed_, room);
    if (unconsumed_.size() + room.size() == before) break;
  }
  const size_t got = out.size() - room.size();
  const size_t fresh = std::min(got, kPeekBytes);
  std::shift_left(recent_.begin(), recent_.end(), static_cast<ptrdiff_t>(fresh));
  std::ranges::copy(out.first(got).last(fresh), std::span(recent_).last(fresh).begin());
  expanded_offset_ += got;
  return got;
}

size_t InputFile::ReadExpanded(uint64_t offset, std::span<std::byte> out) {
  if (offset + kPeekBytes < expanded_offset_) Rewind();
  while (expanded_offset_ < offset) {
    std::array<std::byte, 32768> skipped;
    const size_t step = std::min<uint64_t>(skipped.size(), offset - expanded_offset_);
    if (Expand(std::span(skipped).first(step)) < step) return 0;
  }
  const Bytes seen = std::span(recent_).last(expanded_offset_ - offset);
  const size_t again = std::min(seen.size(), out.size());
  std::copy_n(seen.begin(), again, out.begin());
  return again + Expand(out.subspan(again));
}

size_t InputFile::ReadAt(uint64_t offset, std::span<iovec> parts) {
  if (codec_ == Codec::kNone) return file_.ReadAt(offset, parts);
  size_t total = 0;
  for (const iovec& part : parts) {
    const size_t got =
        ReadExpanded(offset + total, {static_cast<std::byte*>(part.iov_base), part.iov_len});
    total += got;
    if (got < part.iov_len) break;
  }
  return total;
}

size_t InputFile::ReadAt(uint64_t offset, std::span<std::byte> out) {
  iovec whole{out.data(), out.size()};
  return ReadAt(offset, std::span(&whole, 1));
}

}  // namespace walahead
