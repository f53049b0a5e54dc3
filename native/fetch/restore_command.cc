#include "fetch/restore_command.h"

#include <algorithm>
#include <cctype>

#include "base/text.h"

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

std::string RestoreCommand::Censored(std::string output) const {
  constexpr char kSeparators[] = " \t\n\"'`;|&()<>=:@?,%";
  constexpr size_t kShortestValue = 4;
  constexpr size_t kShortestWord = 6;
  for (size_t at = 0; (at = text_.find_first_not_of(kSeparators, at)) != text_.npos;) {
    const std::string piece = text_.substr(at, text_.find_first_of(kSeparators, at) - at);
    const size_t before = at == 0 ? text_.npos : text_.find_last_not_of("\"'", at - 1);
    const char mark = before == text_.npos ? ' ' : text_[before];
    const bool is_path = piece.starts_with('/') || piece.starts_with('.') || mark == '%';
    const bool is_value = (mark == '=' || mark == ':') && piece.size() >= kShortestValue;
    const bool is_word =
        piece.size() >= kShortestWord && piece.find_first_of("0123456789") != piece.npos;
    if (!is_path && (is_value || is_word)) output = Replaced(output, piece, "***");
    at += piece.size();
  }
  return output;
}

bool MeansNothingToShell(std::string_view path) {
  return std::ranges::all_of(path, [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '/' || c == '.' || c == '_' || c == '-';
  });
}

}  // namespace walahead
