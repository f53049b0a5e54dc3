#include "fetch/restore_command.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "walahead/base/file.h"
#include "walahead/base/text.h"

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
  constexpr char kSeparators[] = " \t\n\"'`;|&()<>=:@?,";
  constexpr size_t kShortestValue = 4;
  constexpr size_t kShortestWord = 6;
  const std::string text = " " + Expand(" ", " ", " ");
  std::string before;
  for (size_t at = 0; (at = text.find_first_not_of(kSeparators, at)) != text.npos;) {
    const std::string piece = text.substr(at, text.find_first_of(kSeparators, at) - at);
    const char mark = text[text.find_last_not_of("\"'", at - 1)];
    const bool follows_its_name =
        std::ranges::any_of(std::array{"pass", "key", "secret", "token"}, [&](const char* word) {
          return before.starts_with('-') && before.find(word) != before.npos;
        });
    const bool is_value =
        (mark == '=' || mark == ':' || follows_its_name) && piece.size() >= kShortestValue;
    const bool is_word =
        piece.size() >= kShortestWord && piece.find_first_of("0123456789") != piece.npos;
    const bool is_path =
        piece.find('/') != piece.npos && Exists(piece.substr(0, piece.find('/', 1)));
    if (!is_path && (is_value || is_word)) output = Replaced(output, piece, "***");
    at += piece.size();
    before = LowerCase(piece);
  }
  return output;
}

bool MeansNothingToShell(std::string_view path) {
  return std::ranges::all_of(path, [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '/' || c == '.' || c == '_' || c == '-';
  });
}

}  // namespace walahead
