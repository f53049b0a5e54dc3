#include "fetch/restore_command.h"

#include <algorithm>
#include <cctype>

namespace walahead {

bool RestoreCommand::has_placeholders() const {
  const std::string bare = Expand("", "");
  return Expand("f", "") != bare && Expand("", "p") != bare;
}

std::string RestoreCommand::Expand(std::string_view name, std::string_view path,
                                   std::string_view restart_point) const {
  constexpr std::string_view kCodes = "fpr%";
  const std::string_view values[] = {name, path, restart_point, "%"};
  std::string script;
  for (size_t i = 0; i < text_.size(); ++i) {
    const size_t code = text_[i] == '%' ? kCodes.find(text_[i + 1]) : kCodes.npos;
    if (code == kCodes.npos) {
      script += text_[i];
    } else {
      script += values[code];
      ++i;
    }
  }
  return script;
}

bool MeansNothingToShell(std::string_view path) {
  return std::ranges::all_of(path, [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '/' || c == '.' || c == '_' || c == '-';
  });
}

}  // namespace walahead
