#include "walahead/base/types.h"

#include <algorithm>
#include <chrono>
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

// A dump has one for each commit, and strftime takes longer than all the rest of the line.
std::string FormatMoment(int64_t microseconds) {
  namespace chrono = std::chrono;
  constexpr int64_t kEndOfYear9999 = 253'402'300'799'999'999;
  const chrono::sys_time<chrono::microseconds> moment{
      chrono::microseconds(std::clamp<int64_t>(microseconds, 0, kEndOfYear9999))};
  const auto midnight = chrono::floor<chrono::days>(moment);
  const chrono::year_month_day date(midnight);
  const chrono::hh_mm_ss time(moment - midnight);
  std::string text = "0000-00-00T00:00:00.000000Z";
  const auto put = [&text](size_t end, int64_t number) {
    for (; number > 0; number /= 10) text[--end] = static_cast<char>('0' + number % 10);
  };
  put(4, int{date.year()});
  put(7, unsigned{date.month()});
  put(10, unsigned{date.day()});
  put(13, time.hours().count());
  put(16, time.minutes().count());
  put(19, time.seconds().count());
  put(26, time.subseconds().count());
  return text;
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
