#include "server/time_zone.h"

#include <chrono>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <fstream>

#include "walahead/base/file.h"
#include "walahead/base/text.h"

namespace walahead {
namespace {

constexpr size_t kZoneHeaderBytes = 44;
constexpr int kHourSeconds = 3600;

int64_t BigEndianAt(const std::string& file, size_t at, size_t bytes) {
  auto value = static_cast<uint64_t>(static_cast<int8_t>(file.at(at)));
  for (size_t i = 1; i < bytes; ++i) value = value << 8 | static_cast<uint8_t>(file.at(at + i));
  return static_cast<int64_t>(value);
}

// A file has two such blocks: with times of four bytes, and then of eight.
struct ZoneBlock {
  ZoneBlock(const std::string& file, size_t at, size_t time_bytes) {
    const auto count = [&](size_t i) -> size_t {
      return static_cast<uint32_t>(BigEndianAt(file, at + 20 + 4 * i, 4));
    };
    changes = count(3);
    times = at + kZoneHeaderBytes;
    kinds = times + changes * time_bytes;
    offsets = kinds + changes;
    end = offsets + 6 * count(4) + count(5) + count(2) * (time_bytes + 4) + count(1) + count(0);
  }

  size_t changes, times, kinds, offsets, end;
};

// "2", "-3:30"
int TakeClockTime(const char*& rest) {
  const int sign = *rest == '-' ? -1 : 1;
  int seconds = 0;
  for (int unit = kHourSeconds; unit > 0; unit /= 60, ++rest) {
    seconds +=
        unit * (std::abs(static_cast<int16_t>(std::strtol(rest, const_cast<char**>(&rest), 10))));
    if (*rest != ':') break;
  }
  return sign * seconds;
}

// "CET", "<+0330>"
bool SkipZoneName(const char*& rest) {
  const char* const begin = rest;
  const char* const bracket = *rest == '<' ? std::strchr(rest, '>') : nullptr;
  if (bracket != nullptr) rest = bracket + 1;
  while (bracket == nullptr && std::isalpha(static_cast<unsigned char>(*rest)) != 0) ++rest;
  return rest != begin;
}

// ",M3.5.0/3" is the last Sunday of March at three. The result is on the local clock.
std::optional<int64_t> TakeChange(const char*& rest, std::chrono::year year) {
  using namespace std::chrono;
  unsigned in_month = 0, week = 0, day = 0;
  int length = 0;
  if (std::sscanf(rest, ",M%2u.%1u.%1u%n", &in_month, &week, &day, &length) != 3)
    return std::nullopt;
  rest += length;
  const sys_days date = week == 5 ? sys_days(year / month(in_month) / weekday(day)[last])
                                  : sys_days(year / month(in_month) / weekday(day)[week]);
  const int time = *rest == '/' ? TakeClockTime(++rest) : 2 * kHourSeconds;
  return sys_seconds(date).time_since_epoch().count() + time;
}

// After its last listed change a zone has a rule, such as "CET-1CEST,M3.5.0,M10.5.0/3".
std::optional<int> OffsetByRule(const char* rule, int64_t moment) {
  using namespace std::chrono;
  if (!SkipZoneName(rule)) return std::nullopt;
  const int standard = -TakeClockTime(rule);
  if (!SkipZoneName(rule)) return standard;
  const int summer = *rule == ',' ? standard + kHourSeconds : -TakeClockTime(rule);
  const year_month_day date(floor<days>(sys_seconds(seconds(moment + standard))));
  const auto begins = TakeChange(rule, date.year());
  const auto ends = TakeChange(rule, date.year());
  if (!begins || !ends) return std::nullopt;
  const bool has_begun = moment + standard >= *begins;
  const bool has_ended = moment + summer >= *ends;
  return (*begins < *ends ? has_begun && !has_ended : has_begun || !has_ended) ? summer : standard;
}

}  // namespace

// The list has old names too, whose files some systems leave out.
std::optional<bool> IsTimeZone(const std::string& name) {
  std::ifstream list("/usr/share/zoneinfo/tzdata.zi");
  if (!list) return std::nullopt;
  const std::string lower = LowerCase(name);
  for (std::string line; std::getline(list, line);) {
    const bool is_link = line.starts_with("L ");
    if (!is_link && !line.starts_with("Z ")) continue;
    if (is_link ? LowerCase(line).ends_with(" " + lower)
                : LowerCase(line).starts_with("z " + lower + " "))
      return true;
  }
  return false;
}

bool MayHaveAbbreviation(const std::string& zone, const std::string& abbreviation) {
  const std::string path = "/usr/share/zoneinfo/" + zone;
  if (std::error_code ignored; !std::filesystem::is_regular_file(path, ignored)) return true;
  const std::string file = LowerCase(ReadSmallFile(path).value_or(""));
  return abbreviation.size() > 2 && file.find(LowerCase(abbreviation) + '\0') != file.npos;
}

std::optional<int> UtcOffset(const std::string& zone, int64_t moment) {
  if (zone == "UTC" || zone == "GMT" || zone == "Etc/UTC") return 0;
  try {
    const std::string file = ReadSmallFile("/usr/share/zoneinfo/" + zone).value_or("");
    if (!file.starts_with("TZif")) return std::nullopt;
    const ZoneBlock block(file, ZoneBlock(file, 0, 4).end, 8);
    size_t passed = 0;
    while (passed < block.changes && BigEndianAt(file, block.times + 8 * passed, 8) <= moment)
      ++passed;
    if (passed == block.changes) return OffsetByRule(&file.at(block.end + 1), moment);
    const size_t kind = passed == 0 ? 0 : static_cast<uint8_t>(file.at(block.kinds + passed - 1));
    return BigEndianAt(file, block.offsets + 6 * kind, 4);
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

}  // namespace walahead
