#include "server/config_file.h"

#include <cmath>
#include <cstring>
#include <filesystem>
#include <set>
#include <sstream>
#include <vector>

#include "base/error.h"
#include "base/file.h"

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
    return word.empty() ? std::nullopt : std::optional(std::move(word));
  }
  std::string value;
  for (rest.remove_prefix(1); !rest.empty();) {
    const char c = rest.front();
    rest.remove_prefix(1);
    if (c == '\'' && !rest.starts_with('\'')) return value;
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

void ReadInto(const fs::path& path, Settings& settings, int depth) {
  const uint64_t size = File::Open(path).Size();
  if (size > kMaxConfigBytes)
    throw Error(ErrorCode::kBadInput, path.string(), " is over 16 MB, so it holds no settings.");
  std::istringstream lines(ReadSmallFile(path, size).value_or(""));
  int number = 0;
  for (std::string line; std::getline(lines, line);) {
    ++number;
    std::string_view rest = line;
    if (AtEndOfLine(rest)) continue;
    const std::string source = Concat(path.string(), ", line ", number);
    const std::string name = LowerCase(TakeWord(rest));
    SkipBlanks(rest);
    if (rest.starts_with('=')) rest.remove_prefix(1);
    SkipBlanks(rest);
    const std::optional<std::string> value = TakeValue(rest);
    if (name.empty() || !value || !AtEndOfLine(rest))
      throw BadConfig(source, "this is not of the form name = value");

    const auto included =
        IncludedFiles(name, (path.parent_path() / *value).lexically_normal(), source);
    if (!included) settings[name] = {*value, source};
    for (const fs::path& file : included.value_or(std::set<fs::path>())) {
      if (depth == kMaxIncludeDepth) throw BadConfig(source, "includes are nested too deeply");
      ReadInto(file, settings, depth + 1);
    }
  }
}

}  // namespace

void ReadConfigFile(const std::string& path, Settings& settings) { ReadInto(path, settings, 0); }

std::string ValueOf(const Settings& settings, std::string_view name) {
  const auto found = settings.find(name);
  return found == settings.end() ? "" : found->second.value;
}

// Any unambiguous prefix of a word will do.
bool IsOn(const Settings& settings, std::string_view name) {
  const std::string value = LowerCase(ValueOf(settings, name));
  return !value.starts_with("of") && value.find_first_of("fn0") != 0;
}

uint64_t SizeOf(const Settings& settings, std::string_view name, uint64_t fallback,
                uint64_t unit_bytes) {
  constexpr std::string_view kUnits[] = {"B", "kB", "MB", "GB", "TB"};
  const auto found = settings.find(name);
  if (found == settings.end()) return fallback;
  const std::string& value = found->second.value;
  // Like the server, this reads integers as C does: 010 is eight.
  char* after = nullptr;
  auto amount = static_cast<double>(std::strtoll(value.c_str(), &after, 0));
  if (*after == '.' || *after == 'e' || *after == 'E') amount = std::strtod(value.c_str(), &after);
  std::string_view rest = after;
  SkipBlanks(rest);
  if (const std::string unit = TakeWord(rest); !unit.empty()) {
    const auto* known = std::ranges::find(kUnits, unit);
    amount *= known == std::end(kUnits) ? 0 : std::pow(1024, known - kUnits) / unit_bytes;
  }
  SkipBlanks(rest);
  const double units = std::rint(amount);
  if (rest.empty() && units > 0 && units <= INT32_MAX)
    return static_cast<uint64_t>(units) * unit_bytes;
  throw BadConfig(found->second.source, "\"", value, "\" is not a valid ", name);
}

std::string SettingLine(std::string_view name, std::string_view value) {
  const auto is_plain = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  if (!value.empty() && std::ranges::all_of(value, is_plain)) return Concat(name, " = ", value);
  const std::string escaped = Replaced(Replaced(value, "\\", "\\\\"), "'", "''");
  return Concat(name, " = '", Replaced(escaped, "\n", "\\n"), "'");
}

}  // namespace walahead
