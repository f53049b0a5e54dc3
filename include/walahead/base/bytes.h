// Unaligned access to on-disk integers, and a byte buffer that does not zero itself.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <new>
#include <span>

namespace walahead {

static_assert(std::endian::native == std::endian::little,
              "PostgreSQL's files are in host byte order, and only little-endian is supported");

using Bytes = std::span<const std::byte>;

template <typename T>
T Load(const std::byte* at) {
  T value;
  std::memcpy(&value, at, sizeof value);
  return value;
}

template <typename T>
void Store(std::byte* at, const T& value) {
  std::memcpy(at, &value, sizeof value);
}

// `alignment` is a power of two.
constexpr uint64_t AlignDown(uint64_t value, uint64_t alignment) {
  return value & ~(alignment - 1);
}

constexpr uint64_t AlignUp(uint64_t value, uint64_t alignment) {
  return AlignDown(value + alignment - 1, alignment);
}

// Grows with realloc, which moves a large block by remapping it, so that assembling a 1 GB record
// never needs room for two.
class ByteBuffer {
 public:
  std::byte* data() { return data_.get(); }
  const std::byte* data() const { return data_.get(); }
  size_t size() const { return size_; }
  size_t capacity() const { return capacity_; }

  // New bytes are not initialised.
  void Resize(size_t size) {
    if (size > capacity_) {
      const size_t capacity = std::max(size, capacity_ + capacity_ / 2);
      void* grown = std::realloc(data_.get(), capacity);
      if (grown == nullptr) throw std::bad_alloc();
      static_cast<void>(data_.release());
      data_.reset(static_cast<std::byte*>(grown));
      capacity_ = capacity;
    }
    size_ = size;
  }

  void Append(Bytes bytes) {
    if (bytes.empty()) return;
    Resize(size_ + bytes.size());
    std::memcpy(data() + size_ - bytes.size(), bytes.data(), bytes.size());
  }

 private:
  struct Free {
    void operator()(std::byte* block) const { std::free(block); }
  };

  std::unique_ptr<std::byte, Free> data_;
  size_t size_ = 0;
  size_t capacity_ = 0;
};

}  // namespace walahead
