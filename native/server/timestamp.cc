#include "server/timestamp.h"

#include <chrono>
#include <cmath>
#include <ctime>

#include "server/time_zone.h"
#include "walahead/base/text.h"

namespace walahead {
namespace {

// To the server each is so many hours ahead of UTC, whatever the date.
constexpr std::pair<std::string_view, double> kAbbreviations[] = {
    {"z", 0},     {"utc", 0},    {"gmt", 0},   {"wet", 0},   {"bst", 1},   {"cet", 1},  {"cest", 2},
    {"met", 1},   {"mest", 2},   {"eet", 2},   {"eest", 3},  {"ast", -4},  {"adt", -3}, {"est", -5},
    {"edt", -4},  {"cst", -6},   {"cdt", -5},  {"mst", -7},  {"mdt", -6},  {"pst", -8}, {"pdt", -7},
    {"akst", -9}, {"akdt", -8},  {"hst", -10}, {"sast", 2},  {"hkt", 8},   {"jst", 9},  {"kst", 9},
    {"awst", 8},  {"acst", 9.5}, {"aest", 10}, {"aedt", 11}, {"nzst", 12}, {"nzdt", 13}};

// These zones have a CST or a PST of their own, which some versions prefer.
bool HasOwnMeaning(const std::string& abbreviation, const std::string& zone) {
  return (abbreviation == "cst" || abbreviation == "cdt" || abbreviation == "pst") &&
         (zone.starts_with("Asia/") || zone == "PRC" || zone == "ROC" || zone == "Cuba" ||
          zone == "America/Havana");
}

class TimeText {
 public:
  explicit TimeText(std::string_view text)
      : rest_(text.substr(0, text.find_last_not_of(' ') + 1)) {}

  std::string_view rest() const { return rest_; }

  std::string_view Take(std::string_view any_of, size_t most = std::string_view::npos) {
    const std::string_view taken = rest_.substr(0, std::min(rest_.find_first_not_of(any_of), most));
    rest_.remove_prefix(taken.size());
    return taken;
  }

  bool Skip(std::string_view one_of) { return !Take(one_of, 1).empty(); }

  // -1 if there is none.
  int Number(size_t most_digits = 2) {
    return ParseInteger<int>(Take(kDigits, most_digits)).value_or(-1);
  }

  static constexpr std::string_view kDigits = "0123456789";

 private:
  std::string_view rest_;
};

// In seconds since 1970, as if the zone were UTC.
std::optional<int64_t> TakeDate(TimeText& text) {
  using namespace std::chrono;
  const int in_year = text.Number(4);
  const int in_month = text.Skip("-/") ? text.Number() : 0;
  const int on_day = text.Skip("-/") ? text.Number() : 0;
  const year_month_day date = year(in_year) / in_month / on_day;
  if (in_year < 1970 || !date.ok()) return std::nullopt;
  return sys_seconds(sys_days(date)).time_since_epoch().count();
}

// Midnight if there is none.
std::optional<double> TakeTimeOfDay(TimeText& text) {
  TimeText ahead = text;
  const int hour = ahead.Take(" T").empty() ? -1 : ahead.Number();
  if (hour < 0) return 0;
  text = ahead;
  const int minute = text.Skip(":") ? text.Number() : -1;
  const bool has_seconds = text.Skip(":");
  const int second = has_seconds ? text.Number() : 0;
  if (hour > 23 || minute < 0 || minute > 59 || second < 0 || second > 59) return std::nullopt;
  double seconds = (hour * 60 + minute) * 60 + second;
  double place = 1;
  for (const char digit : has_seconds&& text.Skip(".") ? text.Take(TimeText::kDigits) : "")
    seconds += (digit - '0') * (place /= 10);
  return seconds;
}

// Where a change of the clocks skips or repeats a time, the server takes the smaller offset.
std::optional<int> OffsetOfLocalTime(const std::string& zone, int64_t local) {
  constexpr int kDaySeconds = 86400;
  const auto before = UtcOffset(zone, local - kDaySeconds);
  const auto after = UtcOffset(zone, local + kDaySeconds);
  if (!before || !after) return std::nullopt;
  return UtcOffset(zone, local - *after) == after ? after : before;
}

std::optional<int> TakeOffset(TimeText& text, const std::string& zone, int64_t local) {
  text.Take(" ");
  if (const std::string_view sign = text.Take("+-", 1); !sign.empty()) {
    // "+530" is five and a half hours.
    const int hours = text.Number(text.rest().size() == 3 ? 1 : 2);
    text.Skip(":");
    const int minutes = text.rest().empty() ? 0 : text.Number();
    if (hours < 0 || minutes < 0 || !text.rest().empty()) return std::nullopt;
    return (sign == "-" ? -60 : 60) * (hours * 60 + minutes);
  }
  const std::string name(text.rest());
  if (name.empty()) return OffsetOfLocalTime(zone, local);
  if (name.find('/') != name.npos) return OffsetOfLocalTime(name, local);
  for (const auto& [abbreviation, hours] : kAbbreviations) {
    if (abbreviation == LowerCase(name) && !HasOwnMeaning(LowerCase(name), zone))
      return static_cast<int>(hours * 3600);
  }
  return std::nullopt;
}

// The words that a date may have, other than a zone. A month or a day may be cut short.
bool IsWordOfDates(const std::string& word) {
  constexpr std::string_view kNames =
      " january february march april may june july august september october november december "
      "monday tuesday wednesday weds thursday friday saturday sunday ";
  constexpr std::string_view kOthers =
      " am pm ad bc at on t j jd julian dst now today tomorrow yesterday allballs y m d h mm s ";
  return (word.size() >= 3 && kNames.find(" " + word) != kNames.npos) ||
         kOthers.find(" " + word + " ") != kOthers.npos;
}

bool HasUnknownWord(const std::string& text, const std::string& own_zone) {
  constexpr std::string_view kLetters = "abcdefghijklmnopqrstuvwxyz";
  const std::string lower = LowerCase(text);
  for (size_t at = 0; (at = lower.find_first_of(kLetters, at)) != lower.npos;) {
    const std::string letters = lower.substr(at, lower.find_first_not_of(kLetters, at) - at);
    const std::string word =
        IsWordOfDates(letters) ? letters : lower.substr(at, lower.find(' ', at) - at);
    // With digits, it may be a rule such as "EST5EDT".
    const bool is_name = word.find_first_of("0123456789,") == word.npos;
    if (is_name && !IsWordOfDates(word) && IsTimeZone(word) == false &&
        !MayHaveAbbreviation(own_zone, word))
      return true;
    at += word.size();
  }
  return false;
}

// Only for text that begins as "2031-07-01" does.
bool HasBadField(TimeText text) {
  TimeText year = text;
  if (year.Number(4) < 1970 || !year.Skip("-") || year.Number() < 0 || !year.Skip("-") ||
      year.Number() < 0)
    return false;
  if (!TakeDate(text)) return true;
  if (text.Take(" T").empty()) return false;
  const std::string_view hour = text.Take(TimeText::kDigits);
  if (hour.empty() || hour.size() > 2) return false;
  if (!text.Skip(":")) return text.rest().empty() || text.Skip(".");
  const int minute = text.Number();
  const int second = text.Skip(":") ? text.Number() : 0;
  if (ParseInteger<int>(hour) > (minute > 0 || second > 0 ? 23 : 24) || minute > 59 || second > 60)
    return true;
  text.Take(".0123456789");
  text.Take(" ");
  if (!text.Skip("+-")) return false;
  const std::string_view offset = text.Take(TimeText::kDigits);
  text.Take(":0123456789");
  text.Take(" ");
  // A zone after an offset is one too many.
  return (offset.size() % 2 == 0 && ParseInteger<int>(offset.substr(0, 2)) > 15) ||
         IsTimeZone(std::string(text.rest())) == true;
}

}  // namespace

bool IsRefusedAsTarget(const std::string& text, const std::string& own_zone) {
  const bool is_relative =
      text == "now" || text == "today" || text == "tomorrow" || text == "yesterday";
  // Seconds since 1970, or a time with no date.
  const bool lacks_date = text.find_first_not_of("0123456789:") == text.npos &&
                          (text.size() == 10 || text.find(':') != text.npos);
  return is_relative || lacks_date || HasUnknownWord(text, own_zone) || HasBadField(TimeText(text));
}

std::string FormatTimestamp(int64_t microseconds) {
  return Replaced(Replaced(FormatMoment(microseconds), "T", " "), "Z", "+00");
}

std::optional<uint64_t> ParseTimestamp(const std::string& text, const std::string& zone) {
  TimeText time(text);
  time.Take(" ");
  const auto date = TakeDate(time);
  const auto seconds = TakeTimeOfDay(time);
  if (!date || !seconds) return std::nullopt;
  const auto offset = TakeOffset(time, zone, *date + static_cast<int>(*seconds));
  if (!offset || *date < *offset) return std::nullopt;
  return (*date - *offset) * 1'000'000 + std::llround(*seconds * 1e6);
}

}  // namespace walahead
