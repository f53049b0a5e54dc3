// The space accounting of the server's wal_decode_buffer_size ring, which limits its look-ahead on
// WAL with many page images. It holds no bytes.
#pragma once

#include <cstdint>
#include <optional>

#include "walahead/wal/record.h"

namespace walahead {

class DecodeBuffer {
 public:
  // The least that a decoded record takes.
  static constexpr uint32_t kMinRecordBytes = 88;

  explicit DecodeBuffer(uint32_t size) : size_(size) {}

  // Where the record is put, or nothing if it does not fit now.
  std::optional<uint32_t> Admit(const Record& record) {
    // The server sets room aside before it knows how many blocks the record names.
    constexpr uint64_t kWorstCaseOverhead = 2445;
    const uint64_t need = record.length + kWorstCaseOverhead;
    uint32_t offset = tail_;
    if (tail_ < head_) {
      if (need >= head_ - tail_) return std::nullopt;
    } else if (tail_ + need > size_) {
      if (need >= head_) return std::nullopt;
      offset = 0;
    }
    tail_ = offset + record.decoded_size;
    return offset;
  }

  // The oldest record left is at this offset.
  void ReleaseUpTo(uint32_t offset) { head_ = offset; }
  void ReleaseAll() { head_ = tail_ = 0; }

 private:
  const uint32_t size_;
  uint32_t head_ = 0;
  uint32_t tail_ = 0;
};

}  // namespace walahead
