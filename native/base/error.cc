#include "walahead/base/error.h"

#include <system_error>

namespace walahead {

std::string_view ErrorCodeName(ErrorCode code) {
  switch (code) {
    case ErrorCode::kAborted:
      return "ABORTED";
    case ErrorCode::kBadInput:
      return "BAD_INPUT";
    case ErrorCode::kClosed:
      return "CLOSED";
    case ErrorCode::kFileUsedUp:
      return "FILE_USED_UP";
    case ErrorCode::kIo:
      return "IO";
    case ErrorCode::kMissingCodec:
      return "MISSING_CODEC";
    case ErrorCode::kMissingPackage:
      return "MISSING_PACKAGE";
    case ErrorCode::kMixedClusters:
      return "MIXED_CLUSTERS";
    case ErrorCode::kNoSpace:
      return "NO_SPACE";
    case ErrorCode::kNotFound:
      return "NOT_FOUND";
    case ErrorCode::kRefused:
      return "REFUSED";
    case ErrorCode::kRestoreFailed:
      return "RESTORE_FAILED";
    case ErrorCode::kServer:
      return "SERVER";
    case ErrorCode::kUnsupported:
      return "UNSUPPORTED";
    case ErrorCode::kWalDamaged:
      return "WAL_DAMAGED";
    case ErrorCode::kWalMissing:
      return "WAL_MISSING";
    case ErrorCode::kWillNotOpen:
      return "WILL_NOT_OPEN";
  }
  return "IO";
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
