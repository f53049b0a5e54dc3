#include "walahead/base/error.h"

#include <system_error>

namespace walahead {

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
