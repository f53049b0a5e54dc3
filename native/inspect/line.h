// Putting text together at some tens of nanoseconds a line.
#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <string_view>

#include "walahead/base/bytes.h"
#include "walahead/base/types.h"

namespace walahead {

// A short text in room of a fixed size, which is quicker to copy whole than by its length.
struct Phrase {
  // The longest, a file in JSON with three numbers of ten digits, takes 91.
  static constexpr size_t kRoom = 96;

  template <typename... Parts>
  static Phrase Of(const Parts&... parts);

  std::array<char, kRoom> room{};
  size_t size = 0;
};

// Writes into room that has been made beforehand, and may scribble on Phrase::kRoom bytes more.
class Line {
 public:
  explicit Line(std::byte* at) : at_(reinterpret_cast<char*>(at)) {}

  const std::byte* end() const { return reinterpret_cast<const std::byte*>(at_); }

  template <typename... Parts>
  void Put(const Parts&... parts) {
    (PutOne(parts), ...);
  }

  void PutLsn(Lsn lsn) {
    PutHex(static_cast<uint32_t>(lsn >> 32));
    *at_++ = '/';
    PutHex(static_cast<uint32_t>(lsn));
  }

 private:
  template <size_t kSize>
  void PutOne(const char (&literal)[kSize]) {
    std::memcpy(at_, literal, kSize - 1);
    at_ += kSize - 1;
  }

  void PutOne(const Phrase& phrase) {
    std::memcpy(at_, phrase.room.data(), Phrase::kRoom);
    at_ += phrase.size;
  }

  void PutOne(std::string_view text) { at_ = std::ranges::copy(text, at_).out; }

  void PutOne(bool truth) {
    std::memcpy(at_, truth ? "true" : "false", 5);
    at_ += truth ? 4 : 5;
  }

  void PutOne(uint32_t number) { at_ = std::to_chars(at_, at_ + 10, number).ptr; }

  // All eight digits at once, each in a byte of its own.
  void PutHex(uint32_t number) {
    constexpr uint64_t kOnes = 0x0101010101010101;
    const int count = static_cast<int>(std::bit_width(number | 1) + 3) / 4;
    uint64_t digits = number << (32 - 4 * count);
    digits = (digits | digits << 16) & 0x0000FFFF0000FFFF;
    digits = (digits | digits << 8) & 0x00FF00FF00FF00FF;
    digits = (digits | digits << 4) & 0x0F * kOnes;
    const uint64_t letters = ((digits + 6 * kOnes) >> 4) & kOnes;
    digits += '0' * kOnes + ('A' - '9' - 1) * letters;
    Store(reinterpret_cast<std::byte*>(at_), __builtin_bswap64(digits));
    at_ += count;
  }

  char* at_;
};

template <typename... Parts>
Phrase Phrase::Of(const Parts&... parts) {
  Phrase phrase;
  auto* const start = reinterpret_cast<std::byte*>(phrase.room.data());
  Line line(start);
  line.Put(parts...);
  phrase.size = line.end() - start;
  return phrase;
}

}  // namespace walahead
