// The syntax of postgresql.conf: settings, includes and values.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace walahead {

struct Setting {
  std::string value;
  // The file and the line, for messages.
  std::string source;
  // The server applies a file's settings in this order.
  uint64_t order = 0;
};

// By lower-case name.
using Settings = std::map<std::string, Setting, std::less<>>;

// Later lines, and later files, replace what `settings` has. Throws where the server would.
void ReadConfigFile(const std::string& path, Settings& settings,
                    const std::vector<uint32_t>& skipped_lines = {});

// Empty if it is not set.
std::string ValueOf(const Settings& settings, std::string_view name);

// These give nothing for a value that the server refuses.
std::optional<bool> ParseBool(std::string_view value);

// What a setting counts: things, so many bytes, or milliseconds.
struct Unit {
  uint32_t bytes = 0;
  bool is_time = false;
};
std::optional<int> ParseInt(const std::string& value, Unit unit = {});

// For a setting that is on by default.
bool IsOn(const Settings& settings, std::string_view name);

// In bytes. The server keeps a size in whole `unit_bytes`. Throws unless it is one, above zero.
uint64_t SizeOf(const Settings& settings, std::string_view name, uint64_t fallback,
                uint32_t unit_bytes);

// A line that the server reads back as this value.
std::string SettingLine(std::string_view name, std::string_view value);

}  // namespace walahead
