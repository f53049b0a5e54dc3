#include "walahead/base/error.h"

#include <atomic>
#include <cctype>
#include <system_error>

namespace walahead {
namespace {

std::atomic<bool> names_options = false;

std::string OptionOf(std::string_view flag) {
  if (flag == "watch") return "onStatus";
  if (flag.starts_with("no-")) return OptionOf(flag.substr(3)) + ": false";
  std::string option;
  for (size_t i = 0; i < flag.size(); ++i) {
    const bool starts_word = flag[i] == '-' && i + 1 < flag.size();
    option += starts_word ? static_cast<char>(std::toupper(flag[++i])) : flag[i];
  }
  return option;
}

}  // namespace

void NameOptions() { names_options = true; }

std::string Spelled(std::string_view text) {
  std::string spelled;
  for (size_t at = 0; names_options && (at = text.find("--")) != text.npos;) {
    const size_t end =
        std::min(text.find_first_not_of("abcdefghijklmnopqrstuvwxyz-", at), text.size());
    spelled += Concat(text.substr(0, at), "`", OptionOf(text.substr(at + 2, end - at - 2)), "`");
    text.remove_prefix(end);
  }
  return spelled.append(text);
}

std::string_view ErrorCodeName(ErrorCode code) {
  constexpr std::string_view kNames[] = {
      "ABORTED",       "BAD_INPUT",       "CLOSED",         "FILE_USED_UP", "IO",
      "MISSING_CODEC", "MISSING_PACKAGE", "MIXED_CLUSTERS", "NO_SPACE",     "NOT_FOUND",
      "REFUSED",       "RESTORE_FAILED",  "SERVER",         "UNSUPPORTED",  "WAL_DAMAGED",
      "WAL_MISSING",   "WILL_NOT_OPEN"};
  static_assert(std::size(kNames) == static_cast<size_t>(ErrorCode::kWillNotOpen) + 1);
  return kNames[static_cast<size_t>(code)];
}

Error SystemError(std::string_view action, std::string_view path, int error_number) {
  const auto error = [&](ErrorCode code, std::string_view remedy) {
    return Error(code, "could not ", action, " ", path, ": ",
                 std::generic_category().message(error_number), ".", remedy);
  };
  switch (error_number) {
    case ENOENT:
    case ENOTDIR:
      return error(ErrorCode::kNotFound, " Check the path.");
    case ENOSPC:
    case EDQUOT:
      return error(ErrorCode::kNoSpace, " Free some space, or use another disk.");
    case EACCES:
    case EPERM:
      return error(ErrorCode::kIo, " Run as a user with access to it, such as its owner.");
    case EMFILE:
    case ENFILE:
      return error(ErrorCode::kIo, " Raise the limit on open files (ulimit -n).");
    default:
      return error(ErrorCode::kIo, "");
  }
}

}  // namespace walahead
