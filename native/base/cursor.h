// Reads unaligned fields one after the other.
#pragma once

#include <string>

#include "walahead/base/bytes.h"

namespace walahead {

// Reading past the end gives zeros, so that it can be checked once, at the end.
class Cursor {
 public:
  explicit Cursor(Bytes bytes) : at_(bytes.data()), end_(bytes.data() + bytes.size()) {}

  template <typename T>
  T Take() {
    if (left() < sizeof(T)) [[unlikely]] {
      overran_ = true;
      at_ = end_;
      return T{};
    }
    at_ += sizeof(T);
    return Load<T>(at_ - sizeof(T));
  }

  Cursor& Skip(uint64_t count) {
    overran_ |= count > left();
    at_ += std::min<uint64_t>(count, left());
    return *this;
  }

  // A field of the server's type `name`: 64 bytes, padded with zeros.
  std::string TakeName() {
    constexpr size_t kNameBytes = 64;
    const std::string_view field(reinterpret_cast<const char*>(at_), std::min(kNameBytes, left()));
    Skip(kNameBytes);
    return std::string(field.substr(0, field.find('\0')));
  }

  const std::byte* at() const { return at_; }
  size_t left() const { return end_ - at_; }
  Bytes rest() const { return {at_, end_}; }
  bool overran() const { return overran_; }

 private:
  const std::byte* at_;
  const std::byte* const end_;
  bool overran_ = false;
};

}  // namespace walahead
