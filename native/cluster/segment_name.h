// The names of WAL files, and the positions that they stand for.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "walahead/base/text.h"
#include "walahead/base/types.h"

namespace walahead {

// The three fields of a segment's name.
struct SegmentId {
  static constexpr size_t kNameLength = 24;

  Timeline timeline = 0;
  uint32_t high = 0;
  uint32_t low = 0;

  static SegmentId At(Timeline timeline, Lsn lsn, uint32_t segment_size) {
    return {timeline, static_cast<uint32_t>(lsn >> 32), static_cast<uint32_t>(lsn) / segment_size};
  }

  // Nothing unless `name` is 24 hex digits.
  static std::optional<SegmentId> Parse(std::string_view name) {
    if (name.size() != kNameLength) return std::nullopt;
    const auto field = [name](size_t i) {
      return ParseInteger<uint32_t>(name.substr(8 * i, 8), 16);
    };
    if (!field(0) || !field(1) || !field(2)) return std::nullopt;
    return SegmentId{*field(0), *field(1), *field(2)};
  }

  std::string Name() const { return Hex(timeline, 8) + Hex(high, 8) + Hex(low, 8); }
  Lsn Start(uint32_t segment_size) const { return (Lsn{high} << 32) + Lsn{low} * segment_size; }

  friend auto operator<=>(const SegmentId&, const SegmentId&) = default;
};

// "00000002.history"
inline std::string HistoryFileName(Timeline timeline) { return Hex(timeline, 8) + ".history"; }

}  // namespace walahead
