#include "walahead/base/types.h"

#include <cstdio>

#include "walahead/base/text.h"

namespace walahead {

std::string FormatLsn(Lsn lsn) {
  return Hex(static_cast<uint32_t>(lsn >> 32)) + "/" + Hex(static_cast<uint32_t>(lsn));
}

std::optional<Lsn> ParseLsn(std::string_view text) {
  const size_t slash = text.find('/');
  if (slash == std::string_view::npos) return std::nullopt;
  const auto high = ParseInteger<uint32_t>(text.substr(0, slash), 16);
  const auto low = ParseInteger<uint32_t>(text.substr(slash + 1), 16);
  if (!high || !low) return std::nullopt;
  return (Lsn{*high} << 32) | *low;
}

std::string_view ForkName(Fork fork) {
  constexpr std::string_view kNames[] = {"main", "fsm", "vm", "init"};
  return kNames[static_cast<uint8_t>(fork)];
}

std::string FormatBytes(uint64_t bytes) {
  if (bytes < 1024) return Concat(bytes, " bytes");
  constexpr const char* kUnits[] = {"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  auto amount = static_cast<double>(bytes) / 1024;
  size_t unit = 0;
  for (; amount >= 1024; ++unit) amount /= 1024;
  char text[32];
  std::snprintf(text, sizeof text, "%.1f %s", amount, kUnits[unit]);
  return text;
}

}  // namespace walahead
