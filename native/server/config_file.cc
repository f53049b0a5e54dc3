#include "server/config_file.h"

#include <cmath>
#include <cstring>
#include <filesystem>
#include <set>
#include <span>
#include <sstream>
#include <vector>

#include "walahead/base/error.h"
#include "walahead/base/file.h"

namespace walahead {
namespace {

namespace fs = std::filesystem;

// The server's own limit, which is also what ends a file that includes itself.
constexpr int kMaxIncludeDepth = 10;
constexpr uint64_t kMaxConfigBytes = uint64_t{16} << 20;
constexpr std::string_view kBlanks = " \t\r";

template <typename... Parts>
Error BadConfig(const std::string& source, const Parts&... complaint) {
  return Error(ErrorCode::kBadInput, source, ": ", complaint...,
               ". Correct it; the server would not start with it either.");
}

void SkipBlanks(std::string_view& rest) {
  rest.remove_prefix(std::min(rest.find_first_not_of(kBlanks), rest.size()));
}

bool AtEndOfLine(std::string_view& rest) {
  SkipBlanks(rest);
  return rest.empty() || rest.starts_with('#');
}

std::string TakeWord(std::string_view& rest) {
  const std::string_view word = rest.substr(0, rest.find_first_of(" \t\r=#'"));
  rest.remove_prefix(word.size());
  return std::string(word);
}

bool IsLetter(unsigned char c) { return c >= 0x80 || c == '_' || std::isalpha(c) != 0; }

// Removes the characters at the front that pass the test, and says whether there were any.
template <typename Test>
bool Skip(std::string_view& rest, Test test) {
  const size_t count =
      std::ranges::find_if_not(rest, [&](unsigned char c) { return test(c); }) - rest.begin();
  rest.remove_prefix(count);
  return count > 0;
}

bool SkipOneOf(std::string_view& rest, std::string_view choices) {
  const bool found = !rest.empty() && choices.find(rest.front()) != choices.npos;
  rest.remove_prefix(found ? 1 : 0);
  return found;
}

bool SkipIdentifier(std::string_view& rest) {
  return !rest.empty() && IsLetter(rest.front()) &&
         Skip(rest, [](int c) { return IsLetter(c) || isdigit(c) != 0; });
}

// "work_mem", "auto_explain.log_format"
bool IsName(std::string_view word) {
  return SkipIdentifier(word) && (!SkipOneOf(word, ".") || SkipIdentifier(word)) && word.empty();
}

// Only a number, a whole number with a unit, or a simple word may go without quotes.
bool NeedsNoQuotes(std::string_view word) {
  if (IsName(word)) return word.find('.') == word.npos;
  if (SkipIdentifier(word)) {
    while (SkipOneOf(word, "-.:/") || SkipIdentifier(word) || Skip(word, isdigit)) continue;
    return word.empty();
  }
  SkipOneOf(word, "+-");
  if (word.size() > 2 && word.starts_with("0x") &&
      isxdigit(static_cast<unsigned char>(word[2])) != 0) {
    word.remove_prefix(2);
    Skip(word, isxdigit);
  } else if (const bool has_digits = Skip(word, isdigit); SkipOneOf(word, ".")) {
    Skip(word, isdigit);
    if (!SkipOneOf(word, "eE")) return word.empty();
    SkipOneOf(word, "+-");
    return Skip(word, isdigit) && word.empty();
  } else if (!has_digits) {
    return false;
  }
  Skip(word, [](int c) { return c < 0x80 && isalpha(c) != 0; });
  return word.empty();
}

// What follows a backslash.
char TakeEscape(std::string_view& rest) {
  constexpr std::string_view kLetters = "bfnrt";
  const std::string_view octal = rest.substr(0, 3).substr(0, rest.find_first_not_of("01234567"));
  const char first = rest.front();
  rest.remove_prefix(std::max<size_t>(octal.size(), 1));
  if (const auto code = ParseInteger<int>(octal, 8)) return static_cast<char>(*code);
  const size_t letter = kLetters.find(first);
  return letter == kLetters.npos ? first : "\b\f\n\r\t"[letter];
}

std::optional<std::string> TakeValue(std::string_view& rest) {
  if (!rest.starts_with('\'')) {
    std::string word = TakeWord(rest);
    return NeedsNoQuotes(word) ? std::optional(std::move(word)) : std::nullopt;
  }
  std::string value;
  for (rest.remove_prefix(1); !rest.empty();) {
    const char c = rest.front();
    rest.remove_prefix(1);
    if (c == '\'' && !rest.starts_with('\'')) return value.substr(0, value.find('\0'));
    if (c == '\'') rest.remove_prefix(1);
    value += c == '\\' && !rest.empty() ? TakeEscape(rest) : c;
  }
  return std::nullopt;
}

// The files that a line brings in. Nothing if it is an ordinary setting.
std::optional<std::set<fs::path>> IncludedFiles(const std::string& name, const fs::path& target,
                                                const std::string& source) {
  if (name != "include" && name != "include_if_exists" && name != "include_dir")
    return std::nullopt;
  std::set<fs::path> files;
  std::error_code error;
  if (!fs::exists(target, error)) {
    if (name == "include_if_exists") return files;
    throw BadConfig(source, target.string(), " does not exist");
  }
  if (name != "include_dir") return {{target}};
  for (fs::directory_iterator entry(target, error), end; entry != end; entry.increment(error)) {
    const std::string file = entry->path().filename();
    if (file.ends_with(".conf") && !file.starts_with('.') && !entry->is_directory(error))
      files.insert(entry->path());
  }
  if (error) throw SystemError("list", target.string(), error.value());
  return files;
}

void ReadInto(const fs::path& path, Settings& settings, int depth, uint64_t& order,
              const std::vector<uint32_t>& skipped = {}) {
  const uint64_t size = File::Open(path).Size();
  if (size > kMaxConfigBytes)
    throw Error(ErrorCode::kBadInput, path.string(), " is over 16 MB, so it holds no settings.");
  std::istringstream lines(ReadSmallFile(path, size).value_or(""));
  uint32_t number = 0;
  for (std::string line; std::getline(lines, line);) {
    ++number;
    std::string_view rest = line;
    if (AtEndOfLine(rest) || std::ranges::count(skipped, number) > 0) continue;
    const std::string source = Concat(path.string(), ", line ", number);
    const std::string name = LowerCase(TakeWord(rest));
    SkipBlanks(rest);
    if (rest.starts_with('=')) rest.remove_prefix(1);
    SkipBlanks(rest);
    const std::optional<std::string> value = TakeValue(rest);
    if (!IsName(name) || !value || !AtEndOfLine(rest))
      throw BadConfig(source, "this is not of the form name = 'value'");
    if (name.starts_with("include") && value->find_first_not_of(kBlanks) == value->npos)
      throw BadConfig(source, "this names no file");

    const auto included =
        IncludedFiles(name, (path.parent_path() / *value).lexically_normal(), source);
    if (!included) settings[name] = {*value, source, ++order};
    for (const fs::path& file : included.value_or(std::set<fs::path>())) {
      if (depth == kMaxIncludeDepth) throw BadConfig(source, "includes are nested too deeply");
      ReadInto(file, settings, depth + 1, order);
    }
  }
}

}  // namespace

void ReadConfigFile(const std::string& path, Settings& settings,
                    const std::vector<uint32_t>& skipped_lines) {
  uint64_t order = 0;
  for (const auto& [name, setting] : settings) order = std::max(order, setting.order);
  ReadInto(path, settings, 0, order, skipped_lines);
}

std::string ValueOf(const Settings& settings, std::string_view name) {
  const auto found = settings.find(name);
  return found == settings.end() ? "" : found->second.value;
}

// Any unambiguous prefix of a word will do.
std::optional<bool> ParseBool(std::string_view value) {
  const std::string prefix = LowerCase(value);
  if (prefix.empty() || prefix == "o") return std::nullopt;
  for (const std::string_view word : {"true", "yes", "on", "1"}) {
    if (word.starts_with(prefix)) return true;
  }
  for (const std::string_view word : {"false", "no", "off", "0"}) {
    if (word.starts_with(prefix)) return false;
  }
  return std::nullopt;
}

std::optional<int> ParseInt(const std::string& value, Unit unit) {
  using Scale = std::pair<std::string_view, double>;
  constexpr Scale kSizes[] = {
      {"B", 1}, {"kB", 0x1p10}, {"MB", 0x1p20}, {"GB", 0x1p30}, {"TB", 0x1p40}};
  constexpr Scale kTimes[] = {{"us", 1e-3}, {"ms", 1},   {"s", 1e3},
                              {"min", 6e4}, {"h", 36e5}, {"d", 864e5}};
  // Like the server, this reads integers as C does: 010 is eight.
  char* after = nullptr;
  auto amount = static_cast<double>(std::strtoll(value.c_str(), &after, 0));
  if (*after == '.' || *after == 'e' || *after == 'E') amount = std::strtod(value.c_str(), &after);
  if (after == value.c_str()) return std::nullopt;
  std::string_view rest = after;
  Skip(rest, isspace);
  if (!rest.empty()) {
    const std::span<const Scale> scales = unit.is_time ? std::span<const Scale>(kTimes) : kSizes;
    const auto scale = std::ranges::find(
        scales, rest.substr(0, rest.find_last_not_of(" \t\n\r") + 1), &Scale::first);
    if (scale == scales.end() || (!unit.is_time && unit.bytes == 0)) return std::nullopt;
    // A fraction is rounded to the next smaller unit.
    const double step = scale == scales.begin() ? 0 : std::prev(scale)->second;
    amount = step == 0 ? amount * scale->second : std::rint(amount * scale->second / step) * step;
    amount /= std::max(unit.bytes, 1U);
  }
  amount = std::rint(amount);
  return amount >= INT32_MIN && amount <= INT32_MAX ? std::optional<int>(amount) : std::nullopt;
}

bool IsOn(const Settings& settings, std::string_view name) {
  return ParseBool(ValueOf(settings, name)).value_or(true);
}

uint64_t SizeOf(const Settings& settings, std::string_view name, uint64_t fallback,
                uint32_t unit_bytes) {
  const auto found = settings.find(name);
  if (found == settings.end()) return fallback;
  const int units = ParseInt(found->second.value, {unit_bytes}).value_or(0);
  if (units > 0) return static_cast<uint64_t>(units) * unit_bytes;
  throw BadConfig(found->second.source, "\"", found->second.value, "\" is not a valid ", name);
}

std::string SettingLine(std::string_view name, std::string_view value) {
  const auto is_plain = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  if (NeedsNoQuotes(value) && std::ranges::all_of(value, is_plain))
    return Concat(name, " = ", value);
  const std::string escaped = Replaced(Replaced(value, "\\", "\\\\"), "'", "''");
  return Concat(name, " = '", Replaced(escaped, "\n", "\\n"), "'");
}

}  // namespace walahead
